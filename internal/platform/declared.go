package platform

import (
	"slices"
	"sync/atomic"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// declareManifests makes kops manifests the inventory. Nodes are still listed, since they
// route tunnels and show which managers run, but the inventory is whole without.
func (s *site) declareManifests(cp *controlplane.ControlPlane) {
	var blind atomic.Bool
	cp.Amend(func(inv *membership.Inventory) (err error) {
		live := slices.Concat(inv.Machines, inv.Agents)
		blind.Store(len(live) == 0)
		inv.Source, inv.Agents, inv.Unseen = membership.Declared, nil, nil
		inv.Machines, err = s.opts.Manifests.Machines(s.layout, live)
		return err
	})
	cp.Notes = func() []string {
		notes := s.notes()
		if blind.Load() {
			notes = append(notes, "No Node or etcd-manager could be seen from here, so quorate cannot tell whether a new machine is already running")
		}
		return notes
	}
}

// declareFile takes the machines and hooks from an inventory file. Nodes are
// still listed, since they route tunnels, but the inventory is whole without.
func (s *site) declareFile(cp *controlplane.ControlPlane, file *inventory.File) {
	cp.Hooks, cp.SSH = file.Hooks, file.SSH
	cp.Amend(func(inv *membership.Inventory) error {
		inv.Source, inv.Machines, inv.Unseen = membership.Declared, controlplane.Machines(file, inv.Clusters), nil
		p := &inv.Platform
		file.Hooks.Announce(p)
		p.QuorateAdds = p.QuorateAdds || p.StartHook
		return nil
	})
	cp.Notes = func() []string { return slices.Concat(s.dialer.Notes(), s.layout.Notes) }
}
