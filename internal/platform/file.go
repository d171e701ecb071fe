package platform

import (
	"context"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// declareFile takes the machines and hooks from an inventory file. Nodes are
// still listed, since they route tunnels, but the inventory is whole without.
func (s *site) declareFile(cp *controlplane.ControlPlane, file *inventory.File) {
	cp.Hooks = file.Hooks
	cp.Inventory = func(ctx context.Context) (membership.Inventory, error) {
		inv, err := s.inventory(ctx)
		inv.Source, inv.Machines, inv.Unseen = membership.Declared, controlplane.Machines(file, inv.Clusters), nil
		p := &inv.Platform
		p.StartHook, p.StopHook = len(file.Hooks.Start) > 0, len(file.Hooks.Stop) > 0
		p.QuorateAdds = p.QuorateAdds || p.StartHook
		return inv, err
	}
	cp.Notes = s.dialer.Notes
}
