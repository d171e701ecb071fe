package plannertest

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// rebornCluster is the ID of the cluster that a [Reborn] member forms.
const rebornCluster = 0xbad

// Observe returns what probing every member and every machine would learn. The
// first member's client URL stands for the operator's endpoint.
func (e *Etcd) Observe(spec membership.ClusterSpec, machines []membership.Machine, scope membership.Scope) membership.Observation {
	obs := membership.Observation{Cluster: spec.Name}
	list := e.list()
	var urls []string
	for _, m := range list {
		urls = append(urls, m.ClientURLs...)
	}
	for i := range machines {
		urls = append(urls, spec.ClientURL(&machines[i]))
	}
	for i, url := range urls {
		if url == "" || slices.Contains(urls[:i], url) {
			continue
		}
		a := e.answer(url, list)
		a.Endpoint = i == 0
		for _, m := range list {
			if slices.Contains(m.ClientURLs, url) {
				a.For = append(a.For, m.ID)
			}
		}
		obs.Answers = append(obs.Answers, a)
	}
	// Peer ports are tried only for members that some list names.
	if !slices.ContainsFunc(e.Members, func(m Member) bool {
		return !m.Learner && (m.Condition == Up || m.Condition == Isolated || m.Condition == Restarted)
	}) {
		return obs
	}
	for _, m := range e.Members {
		if m.Condition != Up && m.Condition != Isolated {
			obs.PeerAnswers = append(obs.PeerAnswers, e.peerAnswer(m, list))
		} else if scope == membership.PeerPorts && m.PeerPort != Delayed {
			obs.Listeners = append(obs.Listeners, m.listener())
		}
	}
	return obs
}

func (e *Etcd) list() []membership.Member {
	list := make([]membership.Member, len(e.Members))
	for i, m := range e.Members {
		if list[i] = m.Member; !m.started() {
			list[i].Name, list[i].ClientURLs = "", nil
		}
	}
	return list
}

// At returns the member that a client URL reaches, or nil.
func (e *Etcd) At(url string) *Member {
	var found *Member
	for i := range e.Members {
		m := &e.Members[i]
		if slices.Contains(m.AlsoAt, url) || slices.Contains(m.ClientURLs, url) && (found == nil || found.Condition == Down) {
			found = m
		}
	}
	return found
}

func (e *Etcd) answer(url string, list []membership.Member) membership.Answer {
	a := membership.Answer{URL: url, Reach: membership.Unreachable, Detail: "connection refused"}
	m := e.At(url)
	if m == nil {
		return a
	}
	switch m.Condition {
	case Down, Unstarted, Walled:
	case Frozen, Starting, Restarted:
		a.Reach, a.Detail = membership.Mute, "no reply within 2s"
	case Hidden:
		a.Detail = "no connection within 2s"
	case Slow:
		a.Reach, a.Detail = membership.Slow, "no reply within 2s"
	case Unresolved:
		a.Reach, a.Detail = membership.Unresolved, "the name does not resolve"
	case BadTLS:
		a.Reach, a.Detail, a.Certificate = membership.Blocked, "TLS failed: bad certificate", m.Certificate
	case Reborn:
		self, cluster := m.Member, e.ID
		if !m.Founder {
			self.ID, cluster = rebornCluster, rebornCluster
		}
		return membership.Answer{
			URL: url, Reach: membership.Answered, ClusterID: cluster, MemberID: self.ID,
			Status: membership.Status{Version: e.Version, Leader: self.ID, Revision: 1 - m.Missing, AppliedIndex: uint64(1 - m.Missing)}, Members: []membership.Member{self}, Linearizable: true,
		}
	case Up, Isolated:
		index := e.Committed - min(m.Lag, e.Committed)
		a = membership.Answer{
			URL: url, Reach: membership.Answered, ClusterID: e.ID, MemberID: m.ID, Certificate: m.Certificate,
			Status: membership.Status{
				Version: e.Version, Learner: m.Learner, Term: 2, CommitIndex: index, AppliedIndex: index, Alarms: e.Alarms,
				Revision: int64(index) - m.Missing, DBSize: m.size(), DBSizeInUse: m.size() - m.Unused, Quota: e.Quota,
			},
		}
		if !m.Learner {
			a.Members, a.Linearizable = list, m.Working() && e.HasQuorum()
		}
		if a.Linearizable && e.Forbidden {
			a.ReservationsUnread = "permission denied"
		} else if a.Linearizable {
			a.Reservations = e.Reservations
		}
		// A learner never stands for election, so it never forgets its leader.
		if a.Linearizable || m.Learner && !m.Leaderless {
			a.Status.Leader = e.Leader
		}
	}
	return a
}

func (e *Etcd) peerAnswer(m Member, list []membership.Member) membership.PeerAnswer {
	p := membership.PeerAnswer{URL: m.PeerURLs[0], Reach: membership.Answered}
	switch m.Condition {
	case Down, Unstarted:
		p.Reach, p.Detail = membership.Unreachable, "connection refused"
	case Frozen:
		p.Reach, p.Detail = membership.Mute, "no reply within 2s"
	case Hidden, Slow:
		p.Reach, p.Detail = membership.Unreachable, "no connection within 2s"
	case Unresolved:
		p.Reach, p.Detail = membership.Unresolved, "the name does not resolve"
	case Restarted:
		p.ClusterID, p.Members = e.ID, list
	case Up, Isolated, Starting, BadTLS, Walled, Reborn:
	}
	return p
}
