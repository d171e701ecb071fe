package membership

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// Health is what a round proved of one member. Only Healthy counts towards
// quorum (rule 1).
type Health string

const (
	// Healthy voters served a linearizable read; healthy learners know a leader.
	Healthy Health = "healthy"
	// Down members gave no sign of life, on any port or to the leader.
	Down Health = "down"
	// Unstarted members were added and have not yet announced themselves.
	Unstarted Health = "unstarted"
	// Isolated members answer but cannot serve.
	Isolated Health = "isolated"
	// Corrupt members are named by a CORRUPT alarm.
	Corrupt Health = "corrupt"
	// Foreign members have an address at which somebody else answers.
	Foreign Health = "foreign"
	// Unverified members could be neither reached nor shown to be dead.
	Unverified Health = "unverified"
)

// maxLearnerLag is how many entries a learner may trail by and have caught up.
// etcd asks only for nine tenths of the log, which on a cluster that has run for
// a year allows millions.
const maxLearnerLag = 1000

// decideHealth is the one place where a member's health is decided. It goes by the
// answers of the member's own cluster, best first.
// The reply's IDs say whose answer it is; the URL that was dialled does not.
func (c *Cluster) decideHealth(member Member, own []Answer) *MemberState {
	m := &MemberState{Member: member, Cluster: c}
	if i := slices.IndexFunc(own, func(a Answer) bool { return a.MemberID == m.ID }); i >= 0 {
		m.judgeAnswer(own[i])
	} else if hasQuorum := len(own) > 0 && own[0].Linearizable; m.judgePorts(hasQuorum) {
		m.judgeSilence(own, hasQuorum)
	}
	if !m.ProvedDown && !m.awaitsWitness && slices.Contains(c.Alarms, Alarm{Corruption, m.ID}) {
		m.Health, m.Detail = Corrupt, "a CORRUPT alarm names it"
	}
	return m
}

func (m *MemberState) judgeAnswer(a Answer) {
	m.URL, m.Status, m.Certificate = a.URL, a.Status, a.Certificate
	switch {
	case len(a.Status.Errors) > 0 && (a.Linearizable || m.Learner):
		m.Health, m.Detail = Unverified, "it reports an error that quorate does not know: "+a.Status.Errors[0]
	case m.Learner && a.Status.Leader != 0, !m.Learner && a.Linearizable:
		m.Health = Healthy
	case a.Status.Leader == 0:
		m.Health, m.Detail = Isolated, "it has no leader"
	default:
		m.Health, m.Detail = Isolated, cmp.Or(a.Detail, "it served no linearizable read")
	}
}

// judgePorts judges a member that gave no answer under its own ID, and reports
// whether every one of its ports is silent.
func (m *MemberState) judgePorts(hasQuorum bool) (silent bool) {
	c := m.Cluster
	m.Health = Unverified
	var last Answer
	for _, a := range m.clientAnswers() {
		switch {
		case a.Reach == Answered && a.ClusterID != c.ID:
			m.Health, m.Detail = Foreign, fmt.Sprintf("%s answers for cluster %s", a.URL, a.ClusterID)
			return false
		case a.Reach == Answered && a.MemberID == m.ID:
			m.Health, m.Detail = Foreign, a.URL+" answers as a cluster of one, under the same IDs"
			return false
		case a.Reach == Answered:
			m.Health, m.Detail = Foreign, fmt.Sprintf("%s answers as member %s", a.URL, a.MemberID)
			return false
		case a.Reach == Leaderless:
			m.Health, m.Detail = Isolated, "it has no leader"
			return false
		case !a.Reach.silent():
			m.Detail, m.Certificate = a.Detail, a.Certificate
			return false
		}
		last = a
	}

	for _, url := range m.PeerURLs {
		p := c.Observation.PeerAnswer(url)
		switch {
		case p.Reach.silent():
			m.Detail = cmp.Or(last.Detail, p.Detail)
			continue
		case p.Reach != Answered:
			m.Detail = "its peer port could not be checked: " + cmp.Or(p.Detail, "it was not tried")
		case p.ClusterID != 0 && p.ClusterID != c.ID:
			m.Health, m.Detail = Foreign, fmt.Sprintf("%s answers for cluster %s, as etcd does when it is started on old data", url, p.ClusterID)
		case m.Name == "":
			m.Health, m.Detail = Unstarted, "its peer port replies, so it is starting"
		case last.Reach == Mute && !hasQuorum:
			m.Health, m.Detail = Isolated, "it accepts connections but answers no gRPC, as etcd does after a restart without quorum"
		default:
			m.PeerOnly, m.Detail = true, "its peer port replies, but its client port does not: "+cmp.Or(last.Detail, "it was not tried")
		}
		return false
	}
	return true
}

// clientAnswers returns what was found at the member's client URLs. The localhost
// of a member on another host is not here.
func (m *MemberState) clientAnswers() []Answer {
	return seq.Filter(m.Cluster.Observation.Answers, func(a Answer) bool {
		return slices.Contains(a.For, m.ID) && (!IsLocal(a.URL) || IsLocalHost(m.PeerHost()) || !HasSocket(m.ClientURLs, a.URL))
	})
}

// judgeSilence decides whether a member whose ports are silent is dead. A firewall
// or a slow link looks the same from here, so the leader must agree (rule 14).
func (m *MemberState) judgeSilence(own []Answer, hasQuorum bool) {
	hearing := m.Cluster.Observation.Testimony.Hearing
	var atLeader []Answer
	if hasQuorum && !slices.ContainsFunc(own, func(a Answer) bool { return a.MemberID == own[0].Status.Leader }) {
		atLeader = seq.Filter(m.Cluster.Observation.Answers, func(a Answer) bool { return slices.Contains(a.For, own[0].Status.Leader) })
		hearing = &Hearing{Problem: "the leader cannot be reached from here"}
	}
	doubt := func(why string) { m.Detail = fmt.Sprintf("it does not reply here (%s), but %s", m.Detail, why) }
	switch {
	case hasQuorum && m.ID == own[0].Status.Leader:
		doubt("the others follow it as their leader")
	case slices.ContainsFunc(atLeader, func(a Answer) bool { return a.Reach.silent() }):
		doubt("nor does the leader, which is alive")
	case hasQuorum && (hearing == nil || hearing.Inconclusive):
		m.awaitsWitness = hearing == nil
		doubt("the leader has not confirmed that it is dead")
	case hasQuorum && hearing.Problem == "" && !slices.Contains(hearing.Unheard, m.ID):
		if doubt("the leader hears from it"); m.Name == "" {
			m.Health, m.Detail = Unstarted, "the leader hears from it, so it is starting"
		}
	case hasQuorum && hearing.Problem == "":
		m.pronounceDead()
	case !m.plainlySilent():
		m.Detail += ", and the leader cannot confirm that it is dead"
	default:
		if m.pronounceDead(); hasQuorum {
			m.Unwitnessed = hearing.Problem
		}
	}
}

// plainlySilent reports whether the member's silence can stand without a second
// witness: every address that it has refused the connection, or sent nothing.
func (m *MemberState) plainlySilent() bool {
	answers := m.clientAnswers()
	return (len(answers) > 0 || m.Name == "") &&
		!slices.ContainsFunc(answers, func(a Answer) bool { return a.Reach == HungUp }) &&
		!slices.ContainsFunc(m.PeerURLs, func(url string) bool { return m.Cluster.Observation.PeerAnswer(url).Reach == HungUp })
}

func (m *MemberState) pronounceDead() {
	m.Health, m.ProvedDown = Down, true
	if m.Name == "" {
		m.Health, m.Detail = Unstarted, "it has never started"
	}
}

// silent reports whether a probe that ended so got to the far end, and nothing
// came back. A name that does not resolve says only that this host cannot see it
// (rule 13).
func (r Reach) silent() bool { return r == Unreachable || r == Mute || r == HungUp }

// PeerAnswer returns what was found at a peer URL. It is zero for a URL that was not tried.
func (o *Observation) PeerAnswer(url string) PeerAnswer {
	if i := slices.IndexFunc(o.PeerAnswers, func(p PeerAnswer) bool { return HasSocket([]string{p.URL}, url) }); i >= 0 {
		return o.PeerAnswers[i]
	}
	return PeerAnswer{}
}

// OnOldData reports whether another cluster's etcd runs where a learner should start.
func (m *MemberState) OnOldData() bool { return m.Learner && m.Name == "" && m.Health == Foreign }

// UpToDate reports whether a member is healthy and has caught up. A voter's linearizable
// read shows that it has applied all that was committed before.
func (m *MemberState) UpToDate() bool { return m.HealthyVoter() || m.CaughtUp() }

// CaughtUp reports whether a learner may be promoted (rule 6).
func (m *MemberState) CaughtUp() bool {
	return m.Healthy() && m.Lag <= maxLearnerLag && m.Lag*9 <= m.Status.AppliedIndex
}
