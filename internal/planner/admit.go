package planner

import (
	"slices"

	"github.com/coreos/go-semver/semver"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file holds the arithmetic that every change must pass. etcd has checks of
// its own, but it counts a frozen member as alive and promotes a dead learner.

// admitAny requires a proved majority before any change (rule 2).
func (p *planner) admitAny(r membership.Roster) *Refusal {
	if r.Tally().HasMajority() {
		return nil
	}
	return &Refusal{Cause: NoMajority, Cluster: r.Cluster, Before: r}
}

// admitRemoval checks taking m out of r (rules 2, 8, 18 and 19).
func (p *planner) admitRemoval(r membership.Roster, m *membership.MemberState) *Refusal {
	if refusal := p.admitAny(r); refusal != nil {
		return refusal
	}
	if refusal := Diverged(m.Cluster); refusal != nil && m.Healthy() && !m.Odd {
		return refusal
	}
	rest := r.Without(m)
	before, after := r.Tally(), rest.Tally()
	var cause Cause
	switch {
	case after.Voters == 0:
		cause = LastVoter
	case !after.HasMajority():
		cause = RemovalLosesQuorum
	case after.Tolerance() < before.Tolerance() && after.Tolerance() < p.req.MinTolerance:
		cause = RemovalBelowTolerance
	case m.HealthyVoter() && !rest.Survivors().CanElect():
		cause = RemovalCannotElect
	default:
		return nil
	}
	return &Refusal{Cause: cause, Cluster: r.Cluster, Member: m, Before: r, After: rest, Limit: p.req.MinTolerance}
}

// admitPromotion checks making a voter of m. With a majority before, one more that is
// available keeps it after; one that is reserved may not (rules 2 and 16).
func (p *planner) admitPromotion(r membership.Roster, m *membership.MemberState) *Refusal {
	if refusal := p.admitAny(r); refusal != nil {
		return refusal
	}
	if after := r.Promoted(m); !after.Tally().HasMajority() {
		return &Refusal{Cause: PromotesReserved, Cluster: r.Cluster, Member: m, Before: r, After: after}
	}
	return nil
}

// admitLearner checks adding a learner at peerURL to r, and returns the members
// through which etcd would accept it (rules 6 and 18).
func (p *planner) admitLearner(r membership.Roster, machine *membership.Machine, peerURL string) ([]*membership.MemberState, *Refusal) {
	refuse := func(cause Cause, m *membership.MemberState) ([]*membership.MemberState, *Refusal) {
		return nil, &Refusal{Cause: cause, Cluster: r.Cluster, Member: m, Machine: machine, Before: r, URLs: []string{peerURL}}
	}
	holder := seq.Find(r.Members, func(m *membership.MemberState) bool { return membership.HasSocket(m.PeerURLs, peerURL) })
	learner := seq.Find(r.Members, func(m *membership.MemberState) bool { return m.Learner })
	dialable := func(m *membership.MemberState) bool {
		return !m.UnreachableByPeers() && (!membership.IsLocalHost(m.PeerHost()) || membership.IsLocal(peerURL))
	}
	up := r.Survivors().Up
	via := seq.Filter(helpers(r, p.goes), func(m *membership.MemberState) bool { return admitsLearner(m.Status.Version, r.Tally()) })
	switch {
	case peerURL == "":
		return refuse(NoPeerURL, nil)
	case holder != nil:
		return refuse(PeerURLTaken, holder)
	case len(up) > 0 && !slices.ContainsFunc(up, dialable):
		return refuse(NoRouteToVoters, up[0])
	case p.admitAny(r) != nil:
		return nil, p.admitAny(r)
	case len(via) == 0:
		return refuse(VoterDown, r.Unavailable()[0])
	case learner != nil && p.req.Kind != Join:
		return refuse(LearnerInTheWay, learner)
	}
	return via, nil
}

// admitsLearner is etcd's rule for an addition. Releases before 3.5.30 and
// 3.6.11 want every voter connected; later ones a majority of the grown cluster.
func admitsLearner(version string, t membership.Tally) bool {
	if t.Healthy == t.Voters {
		return true
	}
	v, err := semver.NewVersion(version)
	if err != nil {
		return false
	}
	v.PreRelease = ""
	atLeast := func(minor, patch int64) bool {
		return !v.LessThan(semver.Version{Major: 3, Minor: minor, Patch: patch})
	}
	relaxed := atLeast(6, 11) || atLeast(5, 30) && !atLeast(6, 0)
	return relaxed && t.Healthy >= membership.Tally{Voters: t.Voters + 1}.Quorum()
}

// gaps says what a yes for these survivors, and for the return of those that stop,
// could not check (rules 16 and 18).
func gaps(c *membership.Cluster, s membership.Survivors, stopped ...*membership.MemberState) []Gap {
	var unread []Gap
	if c.ReservationsUnread != "" {
		unread = []Gap{{Kind: ReservationGap, Cluster: c}}
	}
	if s.Quorum == 1 {
		return unread
	}
	voters := seq.Filter(s.Up, func(m *membership.MemberState) bool { return !m.Planned })
	blind := seq.Filter(slices.Concat(voters, stopped), func(m *membership.MemberState) bool { return m.Listener.Reach != membership.Answered })
	slices.SortFunc(blind, membership.ByLabel)
	mute := seq.Filter(voters, func(m *membership.MemberState) bool {
		_, given := m.LinkReport()
		return !given && !slices.Contains(s.Up, c.Leader)
	})
	return append(seq.Filter([]Gap{{PeerPortGap, c, blind}, {LinkGap, c, mute}}, func(g Gap) bool { return len(g.Members) > 0 }), unread...)
}
