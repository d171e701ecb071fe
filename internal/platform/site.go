package platform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// hangBackoff is how long an API server that hung is left alone. It often hangs
// because of the very change that is under way, and every round would wait for it.
const hangBackoff = 10 * time.Second

// unlisted begins what an inventory says of a listing that failed.
const unlisted = "Nodes could not be listed: "

// site is an open control plane.
type site struct {
	opts   Options
	name   Name
	root   layout.Root
	onHost bool
	layout layout.Layout
	specs  []membership.ClusterSpec
	api    *apiServers
	dialer *kube.Dialer

	// suspectAPI is set while the chosen kubeconfig may be another cluster's.
	suspectAPI bool
	// canStart is set once some address of etcd is known.
	canStart bool
	// failure is the answer to listings until retryAt.
	failure error
	retryAt time.Time

	mu sync.Mutex
	// known is the last listing that worked, by which tunnels are routed.
	known    []membership.Machine
	external bool
}

// inventory implements [controlplane.ControlPlane.Inventory].
func (s *site) inventory(ctx context.Context) (membership.Inventory, error) {
	inv := membership.Inventory{Clusters: s.specs, Platform: s.layout.Platform, HostFaults: seq.Map(s.layout.Findings, hostFault)}
	machines, err := s.machines(ctx)
	if s.layout.Agents != nil {
		inv.Agents = s.layout.Agents(ctx, machines)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.external = errors.Is(err, layout.ErrExternal)
	switch {
	case errors.Is(err, layout.ErrUncovered):
		return inv, err
	case err != nil && !s.canStart:
		return inv, withoutAPIServer(err)
	case s.external:
		return inv, nil
	case err != nil:
		inv.Unseen = []string{unlisted + err.Error()}
		return inv, nil
	case s.suspectAPI && !s.listsThisHost(machines):
		return inv, fmt.Errorf("the API server at %s is not this host's: it has another CA, and no Node at this host's address. "+
			"Leave out --kubeconfig and --context to work on this host's cluster, or run quorate elsewhere", s.api.host())
	}
	s.known, s.canStart, s.suspectAPI = machines, true, false
	s.api.addPeers(machines)
	inv.Source, inv.Machines = membership.Observed, machines
	return inv, nil
}

func (s *site) machines(ctx context.Context) ([]membership.Machine, error) {
	if s.layout.Machines == nil {
		return nil, layout.ErrExternal
	}
	if time.Now().Before(s.retryAt) {
		return nil, s.failure
	}
	began := time.Now()
	machines, err := s.layout.Machines(ctx, s.api)
	if err != nil && ctx.Err() == nil && time.Since(began) >= s.opts.apiTimeout() {
		s.failure, s.retryAt = err, time.Now().Add(hangBackoff)
	}
	return machines, err
}

func (s *site) listsThisHost(machines []membership.Machine) bool {
	own := s.ownHosts()
	return len(own) == 0 || slices.ContainsFunc(machines, func(m membership.Machine) bool {
		return slices.ContainsFunc(m.Addresses, func(address string) bool { return slices.Contains(own, address) })
	})
}

// podAt implements [kube.DialerConfig.Pod].
func (s *site) podAt(host string, port int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cluster := range s.layout.Clusters {
		if cluster.Pod == nil {
			continue
		}
		for _, m := range s.known {
			seat, _ := layout.ParseEndpoint(m.Members[cluster.Spec.Name].ClientURL)
			if strings.EqualFold(seat.Host, host) && seat.Port == port || port == cluster.Spec.ClientPort && slices.Contains(m.Addresses, host) {
				return cluster.Pod(m)
			}
		}
	}
	return ""
}

// notes implements [controlplane.ControlPlane.Notes].
func (s *site) notes() []string {
	notes := slices.Concat(s.dialer.Notes(), s.layout.Notes)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.external {
		notes = append(notes, "etcd is external: its hosts have no Nodes, so members are not compared with machines")
	}
	return notes
}

func hostFault(f advice.Finding) membership.HostFault {
	return membership.HostFault{Stray: f.Code == advice.CodeStrayManifest, Message: f.Message, Remedy: f.Remedy.Text, Commands: f.Remedy.Commands}
}
