package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A remainder is what a cluster has left once healthy voters are removed or
// stopped. That it works now, with them, does not show that it will then (rule 18).
type remainder struct {
	cluster *Cluster
	// up are the healthy voters that are left, and quorum is how many must work.
	up     []*MemberState
	quorum int
}

// remainder returns the roster's healthy voters, less those that stop.
func (r roster) remainder(stopped ...*MemberState) remainder {
	up := filter(r.members, func(m *MemberState) bool { return m.healthyVoter() && !slices.Contains(stopped, m) })
	return remainder{r.cluster, up, r.tally().Quorum()}
}

// votesFor counts the voters that would answer a candidate, itself included.
func (r remainder) votesFor(candidate *MemberState) int {
	if candidate.flaw() != "" {
		return 0
	}
	return count(r.up, func(m *MemberState) bool { return m.flaw() == "" && !m.cutFrom(candidate) })
}

// canElect reports whether some voter could win an election. One that is a
// majority by itself needs no peer.
func (r remainder) canElect() bool {
	return r.quorum == 1 || slices.ContainsFunc(r.up, func(m *MemberState) bool { return r.votesFor(m) >= r.quorum })
}

// admitRemainder refuses an act, such as "stopping cp-1", after which the others
// could not elect a leader.
func (v *View) admitRemainder(r remainder, act string, m *MemberState) *Refusal {
	if r.canElect() {
		return nil
	}
	var causes []string
	for i, a := range r.up {
		if flaw := a.flaw(); flaw != "" {
			causes = append(causes, flaw)
			continue
		}
		for _, b := range r.up[i+1:] {
			if b.flaw() == "" && a.cutFrom(b) {
				causes = append(causes, fmt.Sprintf("%s and %s are not connected to each other", a.Label(), b.Label()))
			}
		}
	}
	return r.cluster.refuse(CodeCannotElect, m, "after %s, %s might not be able to elect a leader", act, r.cluster.Spec.Name).
		because("It would need %d of %s to work together, but %s", r.quorum, labels(r.up), strings.Join(causes, "; ")).
		mend(v.reconnect(r.up))
}

// admitReturn refuses to stop a member that could not come back.
func (v *View) admitReturn(stopped []*MemberState) *Refusal {
	m := find(stopped, func(m *MemberState) bool { return m.lapsed() != "" })
	if m == nil {
		return nil
	}
	return m.cluster.refuse(CodeCannotReturn, m, "once stopped, %s could not return to %s", m.Label(), m.Ref().Cluster).
		because("Its peer certificate (%s) %s. Only the connections that are open keep it working", m.listener.Certificate.Name, m.lapsed()).
		mend(renewPeerCertificates)
}

var renewPeerCertificates = Remedy{Text: "Renew the peer certificates first; etcd reads a replaced certificate file without a restart"}

// reconnect is the remedy for healthy voters that cannot rely on each other.
func (v *View) reconnect(up []*MemberState) Remedy {
	remedy := Remedy{Text: "If they have moved, tell their peers"}
	for _, m := range filter(up, (*MemberState).unreachableByPeers) {
		remedy.Commands = append(remedy.Commands, v.mendPeerURL(m).Commands...)
	}
	switch {
	case len(remedy.Commands) > 0:
		return remedy
	case slices.ContainsFunc(up, func(m *MemberState) bool { return m.lapsed() != "" }):
		return renewPeerCertificates
	}
	return Remedy{Text: "Mend the network between them first, at their peer ports. Their etcd logs say why the connections fail"}
}

// unchecked says what a yes for this remainder could not check.
func (r remainder) unchecked(stopped ...*MemberState) []string {
	if r.quorum == 1 {
		return nil
	}
	var gaps []string
	name, voters := r.cluster.Spec.Name, filter(r.up, func(m *MemberState) bool { return !m.planned })
	blind := filter(slices.Concat(voters, stopped), func(m *MemberState) bool { return m.listener.Reach != Answered })
	if len(blind) > 0 {
		slices.SortFunc(blind, byLabel)
		gaps = append(gaps, fmt.Sprintf("the peer URL and peer certificate of %s in %s (from here: %s)", labels(blind), name, cmp.Or(blind[0].listener.Detail, "not tried")))
	}
	mute := filter(voters, func(m *MemberState) bool { _, given := m.linkReport(); return !given })
	if len(mute) > 0 && !slices.Contains(r.up, r.cluster.Leader) {
		report, _ := mute[0].linkReport()
		gaps = append(gaps, fmt.Sprintf("the links from %s to the other voters of %s (%s)", labels(mute), name, cmp.Or(report.Problem, "not asked")))
	}
	return gaps
}

// successor picks the next leader: one with the cluster's data that could win an
// election, and if there is such a one, that stays (rule 7).
func (r remainder) successor(goes func(*MemberState) bool) *MemberState {
	return slices.MinFunc(r.up, func(a, b *MemberState) int {
		return cmp.Or(
			trueFirst(!a.odd, !b.odd),
			trueFirst(r.votesFor(a) >= r.quorum, r.votesFor(b) >= r.quorum),
			trueFirst(!goes(a), !goes(b)),
			cmp.Compare(r.votesFor(b), r.votesFor(a)))
	})
}
