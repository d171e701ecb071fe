// Package deletion decides when a machine may go, for check destroy and for the
// controller alike. Like the planner, it does no I/O and has no words for people.
package deletion

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Clearance says which of the named machines may be destroyed.
type Clearance struct {
	Refusals []*planner.Refusal
	// Cleared are the names that hold no member. Not every one is a known machine's.
	Cleared []string
}

// Check says whether none of the machines holds a member any more.
func Check(v *membership.View, names []string) Clearance {
	clearance := Clearance{Refusals: preconditions(v)}
	if len(clearance.Refusals) > 0 {
		return clearance
	}
	for _, name := range names {
		if refusal := admitName(v, name); refusal != nil {
			clearance.Refusals = append(clearance.Refusals, refusal)
		} else {
			clearance.Cleared = append(clearance.Cleared, name)
		}
	}
	return clearance
}

func admitName(v *membership.View, name string) *planner.Refusal {
	machine, held := v.Inventory.Machine(name), v.AnyCalled(name)
	// An unknown name may be a typo, unless every member is accounted for.
	accounted := len(v.Members(func(m *membership.MemberState) bool { return m.Machine == nil })) == 0
	switch alike := v.Resembling(name); {
	case len(held) > 0:
		return stillMember(name, held)
	case machine != nil:
		return mayServe(v, machine)
	case !accounted:
		return &planner.Refusal{Cause: planner.PossibleTypo, Name: name}
	case alike != nil:
		return &planner.Refusal{Cause: planner.PossibleTypo, Name: name, Member: alike}
	case membership.IsAddress(name):
		// A machine can have more addresses than quorate knows of.
		return &planner.Refusal{Cause: planner.PossibleTypo, Name: name}
	}
	return nil
}

func stillMember(name string, held []*membership.MemberState) *planner.Refusal {
	return &planner.Refusal{Cause: planner.StillMember, Cluster: held[0].Cluster, Member: held[0], Name: name, Others: held}
}

// preconditions refuses to let any machine go while it is not known who the
// members are.
func preconditions(v *membership.View) []*planner.Refusal {
	refusals := seq.Map(v.Clusters, func(c *membership.Cluster) *planner.Refusal {
		return cmp.Or(planner.Unproved(c), planner.Misfit(c), planner.Rivalled(c))
	})
	return seq.Filter(refusals, func(r *planner.Refusal) bool { return r != nil })
}

// mayServe refuses if a member that is not known to be dead might be the
// machine's. A dead one holds nothing up: once the machine is gone it is an
// orphan, and rule 4 removes it.
func mayServe(v *membership.View, machine *membership.Machine) *planner.Refusal {
	nameless := machine.Deletion != nil && machine.Deletion.Nameless || v.Inventory.Source == membership.Observed && len(machine.Addresses) == 0
	for _, c := range v.Clusters {
		vacant := c.MemberOn(machine) == nil
		m := seq.Find(c.Members, func(m *membership.MemberState) bool {
			return !m.ProvedDown && (slices.Contains(m.Suspects, machine) || nameless && vacant && !m.Learner && m.Unmatched())
		})
		if m != nil {
			return &planner.Refusal{Cause: planner.Ambiguous, Cluster: c, Member: m, Machine: machine}
		}
		if vacant && c.RunsUnknownEtcd(machine) {
			return &planner.Refusal{Cause: planner.UnknownEtcd, Cluster: c, Machine: machine}
		}
	}
	return nil
}
