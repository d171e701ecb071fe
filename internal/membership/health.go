package membership

import (
	"cmp"
	"fmt"
	"slices"
)

// Health is what a round proved of one member. Only Healthy counts towards
// quorum (rule 1).
type Health string

const (
	// Healthy voters served a linearizable read; healthy learners know a leader.
	Healthy Health = "healthy"
	// Down members gave no sign of life on any port.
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

// assessMember judges one member by the answers of its own cluster, best first.
// The reply's IDs say whose answer it is; the URL that was dialled does not.
func (c *Cluster) assessMember(member Member, own []Answer, hasQuorum bool) *MemberState {
	m := &MemberState{Member: member, cluster: c}
	if i := slices.IndexFunc(own, func(a Answer) bool { return a.MemberID == m.ID }); i >= 0 {
		m.judgeAnswer(own[i])
	} else {
		m.judgeSilence(hasQuorum)
	}
	if !m.Silent && slices.Contains(c.Alarms, Alarm{Corruption, m.ID}) {
		m.Health, m.Detail = Corrupt, "a CORRUPT alarm names it"
	}
	return m
}

func (m *MemberState) judgeAnswer(a Answer) {
	m.URL, m.Status, m.Certificate = a.URL, a.Status, a.Certificate
	switch {
	case m.Learner && a.Status.Leader != 0, !m.Learner && a.Linearizable:
		m.Health = Healthy
	case a.Status.Leader == 0:
		m.Health, m.Detail = Isolated, "it has no leader"
	default:
		m.Health, m.Detail = Isolated, cmp.Or(a.Detail, "it served no linearizable read")
	}
}

// judgeSilence judges a member that gave no answer under its own ID.
func (m *MemberState) judgeSilence(hasQuorum bool) {
	c := m.cluster
	m.Health = Unverified
	var last Answer
	for _, a := range c.obs.Answers {
		if !slices.Contains(a.For, m.ID) {
			continue
		}
		switch {
		case a.Reach == Answered && a.ClusterID != c.ID:
			m.Health, m.Detail = Foreign, fmt.Sprintf("%s answers for cluster %s", a.URL, a.ClusterID)
			return
		case a.Reach == Answered:
			m.Health, m.Detail = Foreign, fmt.Sprintf("%s answers as member %s", a.URL, a.MemberID)
			return
		case a.Reach == Leaderless:
			m.Health, m.Detail = Isolated, "it has no leader"
			return
		case !c.provesSilence(a.Reach):
			m.Detail, m.Certificate = a.Detail, a.Certificate
			return
		}
		last = a
	}

	started := m.Name != ""
	for _, url := range m.PeerURLs {
		var p PeerAnswer
		if i := slices.IndexFunc(c.obs.PeerAnswers, func(p PeerAnswer) bool { return hasSocket([]string{p.URL}, url) }); i >= 0 {
			p = c.obs.PeerAnswers[i]
		}
		switch {
		case c.provesSilence(p.Reach):
			m.Detail = cmp.Or(last.Detail, p.Detail)
			continue
		case p.Reach != Answered:
			m.Detail = "its peer port could not be checked: " + cmp.Or(p.Detail, "it was not tried")
		case p.ClusterID != 0 && p.ClusterID != c.ID:
			m.Health, m.Detail = Foreign, fmt.Sprintf("%s answers for cluster %s, as etcd does when it is started on old data", url, p.ClusterID)
		case !started:
			m.Health, m.Detail = Unstarted, "its peer port replies, so it is starting"
		case last.Reach == Mute && !hasQuorum:
			m.Health, m.Detail = Isolated, "it accepts connections but answers no gRPC, as etcd does after a restart without quorum"
		default:
			m.peerOnly, m.Detail = true, "its peer port replies, but its client port does not: "+cmp.Or(last.Detail, "it was not tried")
		}
		return
	}

	switch {
	case !started:
		m.Health, m.Detail, m.Silent = Unstarted, "it has never started", true
	case last.Reach == "":
		m.Detail = "it has no client URL to try"
	default:
		m.Health, m.Silent = Down, true
	}
}

// provesSilence reports whether a probe that ended so is evidence of death. A
// name that does not resolve is, but only where other members' names do:
// elsewhere it is this host that cannot see them.
func (c *Cluster) provesSilence(reach Reach) bool {
	if reach == Unresolved {
		return slices.ContainsFunc(c.obs.Answers, func(a Answer) bool {
			host := parseAddress(a.URL).host
			return a.Reach == Answered && len(a.For) > 0 && !isIP(host) && host != "localhost"
		})
	}
	return reach == Unreachable || reach == Mute || reach == Slow || reach == HungUp
}

// onOldData reports whether another cluster's etcd runs where a learner should start.
func (m *MemberState) onOldData() bool { return m.Learner && m.Name == "" && m.Health == Foreign }

// caughtUp reports whether a learner may be promoted (rule 6).
func (m *MemberState) caughtUp() bool {
	return m.healthy() && m.Lag <= maxLearnerLag && m.Lag*9 <= m.Status.AppliedIndex
}

// condition is a clause such as "cp-3 is down: connection refused".
func (m *MemberState) condition() string { return m.located() + " " + m.predicate() }

func (m *MemberState) predicate() string {
	switch {
	case m.healthy():
		return "is healthy"
	case m.Health == Unstarted && m.Silent:
		return "has never started"
	}
	return fmt.Sprintf("is %s: %s", m.Health, m.Detail)
}
