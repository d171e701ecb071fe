package membership

import (
	"cmp"
	"slices"
)

// A group is one machine's members, at most one of each cluster. They leave
// together (rule 11). The machine itself may be gone or unknown.
type group struct {
	machine *Machine
	members []*MemberState
}

// groupMembers puts every member in a group. Members without a machine belong
// together if their names say so, or failing that their hosts.
func (v *View) groupMembers() {
	var groups []*group
	for _, c := range v.Clusters {
		for _, m := range c.Members {
			m.group = find(groups, func(g *group) bool { return g.takes(m, sameMachine) })
			if m.group == nil {
				m.group = find(groups, func(g *group) bool { return g.takes(m, sameHost) })
			}
			if m.group == nil {
				m.group = &group{machine: m.Machine}
				groups = append(groups, m.group)
			}
			m.group.members = append(m.group.members, m)
		}
	}
}

func (g *group) takes(m *MemberState, related func(a, b *MemberState) bool) bool {
	first, last := g.members[0], g.members[len(g.members)-1]
	return last.cluster != m.cluster && m.Doubt == "" && first.Doubt == "" && related(first, m)
}

func sameMachine(a, b *MemberState) bool {
	if a.Machine != nil || b.Machine != nil {
		return a.Machine == b.Machine
	}
	return sameUnique(a, b, (*MemberState).stem)
}

// sameHost does not pair a dead member with a live one: addresses are reused.
func sameHost(a, b *MemberState) bool {
	return a.Machine == nil && b.Machine == nil && a.Silent == b.Silent && sameUnique(a, b, (*MemberState).peerHost)
}

// sameUnique reports whether a and b share a key that no other member of their
// clusters has.
func sameUnique(a, b *MemberState, key func(*MemberState) string) bool {
	k := key(a)
	has := func(m *MemberState) bool { return key(m) == k }
	return k != "" && has(b) && count(a.cluster.Members, has) == 1 && count(b.cluster.Members, has) == 1
}

// stem is the machine name that the member's name stands for, if any.
func (m *MemberState) stem() string { return m.cluster.Spec.Naming.MachineName(m.Name) }

func (m *MemberState) peerHost() string {
	if len(m.PeerURLs) == 0 {
		return ""
	}
	return parseAddress(m.PeerURLs[0]).host
}

// name is what to call the machine, the same whichever of its members are left.
func (g *group) name() string {
	if g.machine != nil {
		return g.machine.Name
	}
	return cmp.Or(g.members[0].stem(), g.members[0].Label())
}

// live reports whether the machine is a healthy voter anywhere.
func (g *group) live() bool { return slices.ContainsFunc(g.members, (*MemberState).healthyVoter) }

// leads reports whether the machine leads any cluster.
func (g *group) leads() bool { return slices.ContainsFunc(g.members, (*MemberState).leads) }
