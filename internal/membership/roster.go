package membership

import (
	"cmp"
	"slices"
)

// A roster is one cluster's membership at some point of a plan. It is a value:
// its methods return changed copies, so that orders can be tried and dropped.
type roster struct {
	cluster *Cluster
	members []*MemberState
	leader  *MemberState
}

func (c *Cluster) roster() roster { return roster{c, c.Members, c.Leader} }

func (r roster) with(m *MemberState) roster {
	r.members = append(slices.Clip(r.members), m)
	return r
}

func (r roster) without(m *MemberState) roster {
	r.members = filter(r.members, func(other *MemberState) bool { return other != m })
	return r
}

// promoted returns the roster with the learner made a healthy voter, which it
// will be by the time that its promotion is sent.
func (r roster) promoted(learner *MemberState) roster {
	voter := *learner
	voter.Learner, voter.Health, voter.Silent, voter.planned = false, Healthy, false, true
	return r.without(learner).with(&voter)
}

func (r roster) voters() []*MemberState {
	return filter(r.members, func(m *MemberState) bool { return !m.Learner })
}

// sick returns the voters that are not proved healthy.
func (r roster) sick() []*MemberState {
	return filter(r.members, func(m *MemberState) bool { return !m.Learner && !m.healthy() })
}

func (r roster) tally() Tally {
	return Tally{
		Voters:  count(r.members, func(m *MemberState) bool { return !m.Learner }),
		Healthy: count(r.members, (*MemberState).healthyVoter),
	}
}

// fragileZones returns, in order, the zones whose loss would cost quorum.
func (r roster) fragileZones() []string {
	t := r.tally()
	var zones []string
	for _, m := range r.members {
		zone := m.Zone()
		if zone == "" || !m.healthyVoter() || slices.Contains(zones, zone) {
			continue
		}
		lost := count(r.members, func(other *MemberState) bool { return other.healthyVoter() && other.Zone() == zone })
		if t.Healthy-lost < t.Quorum() {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return zones
}

// step describes an action on m that ends in this roster.
func (r roster) step(action Action, m *MemberState, reason string) Step {
	return Step{
		Action: action, Cluster: r.cluster.Spec.Name, Member: m.ID, Name: m.Label(), Machine: m.Machine,
		Reason: reason, After: r.tally(), FragileZones: r.fragileZones(),
	}
}

// helpers returns the healthy voters: first those that stay,
// and among them first the leader, which has been connected to the rest for
// longer than any newcomer.
func (r roster) helpers(goes func(*MemberState) bool) []*MemberState {
	helpers := filter(r.members, (*MemberState).healthyVoter)
	slices.SortStableFunc(helpers, func(a, b *MemberState) int {
		return cmp.Or(trueFirst(!goes(a), !goes(b)), trueFirst(a == r.leader, b == r.leader))
	})
	return helpers
}

func ids(members []*MemberState) []MemberID {
	ids := make([]MemberID, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}

// A position is every cluster's roster at some point of a plan.
type position []roster

func (at position) of(c *Cluster) *roster {
	return &at[slices.IndexFunc(at, func(r roster) bool { return r.cluster == c })]
}
