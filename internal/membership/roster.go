package membership

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// A Roster is one cluster's membership at some point of a plan. It is a value:
// its methods return changed copies, so that orders can be tried and dropped.
type Roster struct {
	Cluster *Cluster
	Members []*MemberState
	Leader  *MemberState
}

// Roster returns the membership as it is.
func (c *Cluster) Roster() Roster { return Roster{c, c.Members, c.Leader} }

// With returns the roster with one more member.
func (r Roster) With(m *MemberState) Roster {
	r.Members = append(slices.Clip(r.Members), m)
	return r
}

// Without returns the roster without that member.
func (r Roster) Without(m *MemberState) Roster {
	r.Members = seq.Filter(r.Members, func(other *MemberState) bool { return other != m })
	return r
}

// Promoted returns the roster with the learner made a healthy voter, which it
// will be by the time that its promotion is sent.
func (r Roster) Promoted(learner *MemberState) Roster {
	voter := *learner
	voter.Learner, voter.Health, voter.ProvedDown, voter.Planned = false, Healthy, false, true
	return r.Without(learner).With(&voter)
}

// Voters returns the members that vote.
func (r Roster) Voters() []*MemberState {
	return seq.Filter(r.Members, func(m *MemberState) bool { return !m.Learner })
}

// Unavailable returns the voters that are reserved, or not proved healthy.
func (r Roster) Unavailable() []*MemberState {
	return seq.Filter(r.Members, func(m *MemberState) bool { return !m.Learner && !m.Available() })
}

// Tally counts the voters.
func (r Roster) Tally() Tally {
	return Tally{
		Voters:   seq.Count(r.Members, func(m *MemberState) bool { return !m.Learner }),
		Healthy:  seq.Count(r.Members, (*MemberState).HealthyVoter),
		Reserved: seq.Count(r.Members, func(m *MemberState) bool { return m.HealthyVoter() && m.Reserved() }),
	}
}

// FragileZones returns, in order, the zones whose loss would cost quorum.
func (r Roster) FragileZones() []string {
	t := r.Tally()
	var zones []string
	for _, m := range r.Members {
		zone := m.Zone()
		if zone == "" || !m.Available() || slices.Contains(zones, zone) {
			continue
		}
		lost := seq.Count(r.Members, func(other *MemberState) bool { return other.Available() && other.Zone() == zone })
		if t.Available()-lost < t.Quorum() {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return zones
}

// Survivors are what a cluster has left once healthy voters are removed or stopped.
// That it works now, with them, does not show that it will then (rule 18).
type Survivors struct {
	// Up are the available voters that are left, and Quorum is how many must work.
	Up     []*MemberState
	Quorum int
}

// Survivors returns the roster's available voters, less those that stop.
func (r Roster) Survivors(stopped ...*MemberState) Survivors {
	up := seq.Filter(r.Members, func(m *MemberState) bool { return m.Available() && !slices.Contains(stopped, m) })
	return Survivors{up, r.Tally().Quorum()}
}

// VotesFor counts the voters that would answer a candidate, itself included.
func (s Survivors) VotesFor(candidate *MemberState) int {
	if !candidate.CanReconnect() {
		return 0
	}
	return seq.Count(s.Up, func(m *MemberState) bool { return m.CanReconnect() && !m.CutFrom(candidate) })
}

// CanElect reports whether some voter could win an election. One that is a
// majority by itself needs no peer.
func (s Survivors) CanElect() bool {
	return s.Quorum == 1 || slices.ContainsFunc(s.Up, func(m *MemberState) bool { return s.VotesFor(m) >= s.Quorum })
}
