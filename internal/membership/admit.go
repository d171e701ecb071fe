package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// This file holds the arithmetic that every change must pass. etcd has checks of
// its own, but it counts a frozen member as alive and promotes a dead learner.

// admitAny requires a proved majority before any change (rule 2).
func (p *planner) admitAny(r roster) *Refusal {
	t := r.tally()
	if t.HasMajority() {
		return nil
	}
	return r.cluster.refuse(CodeUnprovedQuorum, nil, "too few voters of %s are proved healthy to change it", r.cluster.Spec.Name).
		because("It has %s and needs %s, but %s", Plural(t.Voters, "voter"), t.need(), conditions(r.sick())).
		mend(Remedy{Text: "Mend those members, or run quorate where it can reach them, with credentials that they accept"})
}

// admitRemoval checks taking m out of r (rules 2, 8, 18 and 19).
func (p *planner) admitRemoval(r roster, m *MemberState) *Refusal {
	if refusal := cmp.Or(p.admitAny(r), p.view.admitDrop(m)); refusal != nil {
		return refusal
	}
	c, rest := r.cluster, r.without(m)
	before, after := r.tally(), rest.tally()
	switch {
	case after.Voters == 0:
		is := "is"
		if c.Tally().Voters > 1 {
			is = "would be"
		}
		return c.refuse(CodeLastVoter, m, "%s %s the last voter of %s", m.Label(), is, c.Spec.Name).
			because("Without it the cluster and its data would be gone").
			mend(Remedy{Text: "Add another member first. To tear the control plane down, stop etcd instead"})
	case !after.HasMajority():
		return c.refuse(CodeWouldLoseQuorum, m, "removing %s would leave %s without quorum", m.Label(), c.Spec.Name).
			because("It would have %s (%s) and need %s, but %s",
				Plural(after.Voters, "voter"), labels(rest.voters()), after.need(), conditions(rest.sick())).
			mend(p.view.revive(rest.sick()))
	case after.Tolerance() < before.Tolerance() && after.Tolerance() < p.req.MinTolerance:
		return c.refuse(CodeMinTolerance, m, "removing %s would lower the fault tolerance of %s from %d to %d",
			m.Label(), c.Spec.Name, before.Tolerance(), after.Tolerance()).
			because("It would have %s, %d healthy, and --min-tolerance is %d", Plural(after.Voters, "voter"), after.Healthy, p.req.MinTolerance).
			mend(Remedy{Text: "Add or mend a member first, or lower --min-tolerance"})
	case m.healthyVoter():
		return p.view.admitRemainder(rest.remainder(), "removing "+m.Label(), m)
	}
	return nil
}

// admitPeerURLs refuses a newcomer that could dial no voter, and so would never
// start (rule 18).
func (p *planner) admitPeerURLs(r roster, newcomer *MemberState, peerURL string) *Refusal {
	up := r.remainder().up
	if len(up) == 0 || slices.ContainsFunc(up, func(m *MemberState) bool {
		return !m.unreachableByPeers() && (!isLocalHost(m.peerHost()) || isLocal(peerURL))
	}) {
		return nil
	}
	return r.cluster.refuse(CodePeerAddressDrift, up[0], "%s could not reach %s", newcomer.Label(), r.cluster.Spec.Name).
		because("%s is listed with the peer URL %s, which does not lead to it from another machine", up[0].Label(), strings.Join(up[0].PeerURLs, ",")).
		mend(p.view.mendPeerURL(up[0]))
}

// admitLearner checks adding a learner to r, and returns the members through
// which etcd would accept it (rule 6).
func (p *planner) admitLearner(r roster, newcomer *MemberState) ([]*MemberState, *Refusal) {
	if refusal := p.admitAny(r); refusal != nil {
		return nil, refusal
	}
	via := filter(r.helpers(p.goes), func(m *MemberState) bool { return admitsLearner(m.Status.Version, r.tally()) })
	if len(via) > 0 {
		return via, nil
	}
	c, sick := r.cluster, r.sick()
	return nil, c.refuse(CodeVoterDown, sick[0], "etcd will not add %s to %s without %s", newcomer.Label(), c.Spec.Name, labels(sick)).
		because("It has %s, but %s", Plural(r.tally().Voters, "voter"), conditions(sick)).
		mend(p.view.revive(sick))
}

// admitsLearner is etcd's rule for an addition. Releases before 3.5.30 and
// 3.6.11 want every voter connected; later ones a majority of the grown cluster.
func admitsLearner(version string, t Tally) bool {
	if t.Healthy == t.Voters {
		return true
	}
	var v [3]int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &v[0], &v[1], &v[2]); err != nil {
		return false
	}
	atLeast := func(release ...int) bool { return slices.Compare(v[:], release) >= 0 }
	relaxed := atLeast(3, 6, 11) || atLeast(3, 5, 30) && !atLeast(3, 6, 0)
	return relaxed && t.Healthy >= Tally{Voters: t.Voters + 1}.Quorum()
}
