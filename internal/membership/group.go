package membership

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// A Group is one machine's members, at most one of each cluster. They leave
// together (rule 11). The machine itself may be gone or unknown.
type Group struct {
	Machine *Machine
	Members []*MemberState
}

// groupMembers puts every member in a group. Members without a machine belong
// together if their names say so, or failing that their hosts.
func (v *View) groupMembers() {
	var groups []*Group
	for _, c := range v.Clusters {
		for _, m := range c.Members {
			m.Group = seq.Find(groups, func(g *Group) bool { return g.takes(m, sameMachine) })
			if m.Group == nil {
				m.Group = seq.Find(groups, func(g *Group) bool { return g.takes(m, sameHost) })
			}
			if m.Group == nil {
				m.Group = &Group{Machine: m.Machine}
				groups = append(groups, m.Group)
			}
			m.Group.Members = append(m.Group.Members, m)
		}
	}
}

func (g *Group) takes(m *MemberState, related func(a, b *MemberState) bool) bool {
	first, last := g.Members[0], g.Members[len(g.Members)-1]
	return last.Cluster != m.Cluster && m.Ambiguity == "" && first.Ambiguity == "" && related(first, m)
}

func sameMachine(a, b *MemberState) bool {
	if a.Machine != nil || b.Machine != nil {
		return a.Machine == b.Machine
	}
	return sameUnique(a, b, (*MemberState).stem)
}

// sameHost does not pair a dead member with a live one, since addresses are reused,
// unless the address is all that there is to go by.
func sameHost(a, b *MemberState) bool {
	alike := a.ProvedDown == b.ProvedDown || a.Cluster.Spec.Naming.ByAddress
	return a.Machine == nil && b.Machine == nil && alike && sameUnique(a, b, (*MemberState).PeerHost)
}

// sameUnique reports whether a and b share a key that no other member of their
// clusters has.
func sameUnique(a, b *MemberState, key func(*MemberState) string) bool {
	k := key(a)
	has := func(m *MemberState) bool { return key(m) == k }
	return k != "" && has(b) && seq.Count(a.Cluster.Members, has) == 1 && seq.Count(b.Cluster.Members, has) == 1
}

// stem is the machine name that the member's name stands for, if any.
func (m *MemberState) stem() string { return m.Cluster.Spec.Naming.MachineName(m.Name) }

// PeerHost is the host of the member's first peer URL.
func (m *MemberState) PeerHost() string {
	if len(m.PeerURLs) == 0 {
		return ""
	}
	return ParseAddress(m.PeerURLs[0]).Host
}

// Name is what to call the machine, the same whichever of its members are left.
func (g *Group) Name() string {
	if g.Machine != nil {
		return g.Machine.Name
	}
	return cmp.Or(g.Members[0].stem(), g.Members[0].Label())
}

// Live reports whether the machine is a healthy voter anywhere.
func (g *Group) Live() bool { return slices.ContainsFunc(g.Members, (*MemberState).HealthyVoter) }

// Leads reports whether the machine leads any cluster.
func (g *Group) Leads() bool { return slices.ContainsFunc(g.Members, (*MemberState).Leads) }
