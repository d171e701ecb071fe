package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Readiness says what keeps some members from being healthy and caught up. They are if
// it is zero.
type Readiness struct {
	// Mistake is in the names, so that no wait will end it.
	Mistake *Refusal
	// Doubt is about a whole cluster.
	Doubt *Refusal
	// Member is not ready, or else Machine has none in Cluster.
	Member  *membership.MemberState
	Machine *membership.Machine
	Cluster *membership.Cluster
}

// Ready judges the members that the names stand for, or without names every member.
// earlier is the view before v, if there was one.
func Ready(v, earlier *membership.View, names []string) Readiness {
	for _, c := range v.Clusters {
		if doubt := cmp.Or(Unproved(c), refuseIf(c.Rivalled(), TwoClusters, c)); doubt != nil {
			return Readiness{Doubt: doubt}
		}
	}
	if mistake := (Outage{Machines: names}).admitNames(v); mistake != nil {
		return Readiness{Mistake: mistake}
	}
	for _, c := range v.Clusters {
		if vacant := c.Vacant(); len(names) == 0 && len(vacant) > 0 {
			return Readiness{Machine: vacant[0], Cluster: c}
		}
		for _, name := range names {
			if machine := v.Inventory.Machine(name); machine != nil && len(c.MaybeOn(machine)) == 0 {
				return Readiness{Machine: machine, Cluster: c}
			}
		}
	}
	named := v.AnyCalled(names...)
	members := v.Members(func(m *membership.MemberState) bool { return len(names) == 0 || slices.Contains(named, m) })
	return Readiness{Member: seq.Find(members, func(m *membership.MemberState) bool {
		return m.Odd || !m.UpToDate() || m.Learner && !inTouch(m, earlier)
	})}
}
