package platform

import (
	"context"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// announceRemoval implements [controlplane.ControlPlane.AnnounceRemoval]. It leaves
// alone an API server that has never answered, or that may be another cluster's.
func (s *site) announceRemoval(ctx context.Context, machine *membership.Machine, message string) error {
	s.mu.Lock()
	reached := s.known != nil || s.external && !s.suspectAPI && s.api.host() != ""
	s.mu.Unlock()
	if !reached {
		return nil
	}
	object := kube.Home()
	if machine != nil {
		if nodes, _ := s.api.NodesNamed(ctx, machine.Name); len(nodes) > 0 { // else the Event is still worth trying
			object = kube.Reference("v1", "Node", &nodes[0])
		}
	}
	event := kube.RemovalEvent(object, message)
	_, err := ask(ctx, s.api, func(ctx context.Context, c *kube.Client) (struct{}, error) {
		return struct{}{}, c.CreateEvent(ctx, event)
	})
	return err
}
