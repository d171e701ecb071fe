package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file hands a new cluster that serves to the ordinary planner.

// Target is the inventory to which the new clusters converge: they alone, on the
// machines that were reached. Here quorate adds the members on every platform.
func (p *RebuildPlan) Target() membership.Inventory {
	known := &p.Survey.Inventory
	inv := membership.Inventory{Source: membership.Declared, Platform: known.Platform, Invocation: known.Invocation}
	inv.Platform.QuorateAdds = true
	for _, c := range p.Clusters {
		spec := c.Spec
		spec.ID = c.Record.ClusterID
		inv.Clusters = append(inv.Clusters, spec)
	}
	for i, machine := range known.Machines {
		machine.Members = map[string]membership.MemberSpec{}
		wanted := false
		for _, c := range p.Clusters {
			s := c.Sites[i]
			seat := s.Machine.Members[c.Spec.Name]
			if urls := c.PeerURLs(s); len(urls) > 0 {
				seat.PeerURL = urls[0]
			}
			machine.Members[c.Spec.Name] = seat
			wanted = wanted || s == c.Source || s.Problem == "" && stays(s)
		}
		if wanted {
			inv.Machines = append(inv.Machines, machine)
		}
	}
	return inv
}

// Unfinished returns a machine of a [RebuildPlan.Target] that should have a healthy
// voter and has none, or nil.
func Unfinished(v *membership.View) *membership.Machine {
	return seq.Find(v.Machines(), func(machine *membership.Machine) bool {
		return machine.State != membership.Leaving && slices.ContainsFunc(v.Clusters, func(c *membership.Cluster) bool {
			m := c.MemberOn(machine)
			return m == nil || !m.HealthyVoter()
		})
	})
}
