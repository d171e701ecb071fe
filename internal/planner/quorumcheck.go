package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Abandoned is a cluster that a recovery is about to replace, as its stored data has it.
type Abandoned struct {
	// ID is zero if the data is a snapshot, which does not record it.
	ID      membership.ClusterID
	Members []membership.Member
}

// A Sighting is a probe of one URL. Member is zero if no stored member has that URL.
type Sighting struct {
	Member membership.Member
	URL    string
	// Cluster is the one that answered, if one did. Detail says why none did.
	Cluster membership.ClusterID
	Detail  string
	// PeerPort is set if only the member's peer port replied.
	PeerPort bool
}

// QuorumCheck is what is left of an abandoned cluster. It may be replaced unless
// Quorum or Majority is set.
type QuorumCheck struct {
	// Quorum is a member that served a linearizable read.
	Quorum *Sighting
	// Majority is set if enough voters may be running, and one of them could not be
	// asked. It names them, by member name or by host.
	Majority []string
	// Unasked may have a leader. Running certainly run, and Foreign are other clusters.
	Unasked, Running, Foreign []Sighting
}

// Check looks for quorum at the cluster's addresses. What could not be asked may
// have it (rule 13).
func (old Abandoned) Check(obs membership.Observation) QuorumCheck {
	var found QuorumCheck
	var elsewhere []string // hosts that no stored member has
	alive, tried := map[membership.MemberID]bool{}, map[membership.MemberID]bool{}
	for _, a := range obs.Answers {
		seen := Sighting{Member: old.memberAt(a), URL: a.URL, Cluster: a.ClusterID, Detail: a.Detail}
		tried[seen.Member.ID] = true
		switch answered := a.Reach == membership.Answered; {
		case answered && !old.owns(a):
			found.Foreign = append(found.Foreign, seen)
			continue
		case a.Linearizable:
			seen.Member.ID = a.MemberID
			return QuorumCheck{Quorum: &seen}
		case a.Reach == membership.Unreachable:
			continue
		case a.Reach != membership.Leaderless && (!answered || a.Status.Leader != 0 && !a.Status.Learner):
			found.Unasked = append(found.Unasked, seen)
		}
		if alive[seen.Member.ID] = true; a.Reach != membership.Unresolved {
			found.Running = append(found.Running, seen)
		}
		if seen.Member.ID == 0 && a.Reach != membership.Answered && !membership.IsLocal(a.URL) && !slices.Contains(elsewhere, host(a.URL)) {
			elsewhere = append(elsewhere, host(a.URL))
		}
	}
	for _, m := range old.Members {
		for _, url := range m.PeerURLs {
			p := obs.PeerAnswer(url)
			seen := Sighting{Member: m, URL: url, Detail: p.Detail, PeerPort: p.Reach == membership.Answered}
			taken := !membership.IsLocal(url) && slices.ContainsFunc(found.Foreign, func(s Sighting) bool { return host(s.URL) == host(url) })
			switch {
			case alive[m.ID], taken:
			case seen.PeerPort && (p.ClusterID == 0 || old.ID == 0 || p.ClusterID == old.ID):
				found.Running, found.Unasked, alive[m.ID] = append(found.Running, seen), append(found.Unasked, seen), true
			case !tried[m.ID] && p.Reach != membership.Unreachable,
				slices.Contains([]membership.Reach{membership.Unresolved, membership.Slow, membership.Blocked}, p.Reach):
				found.Unasked, alive[m.ID] = append(found.Unasked, seen), true
			}
		}
	}

	voters := seq.Filter(old.Members, func(m membership.Member) bool { return !m.Learner })
	possible := seq.Map(seq.Filter(voters, func(m membership.Member) bool { return alive[m.ID] }), membership.Member.Label)
	if possible = append(possible, elsewhere...); len(found.Unasked) > 0 && len(possible) >= (membership.Tally{Voters: len(voters)}).Quorum() {
		found.Majority = possible
	}
	return found
}

func host(url string) string { return membership.ParseAddress(url).Host }

// owns reports whether an answer is from this cluster. Without a cluster ID to
// go by, one member in common is enough: a recovery gives every member a new ID.
func (old Abandoned) owns(a membership.Answer) bool {
	if old.ID != 0 {
		return a.ClusterID == old.ID
	}
	return slices.ContainsFunc(old.Members, func(m membership.Member) bool {
		return m.ID == a.MemberID || slices.ContainsFunc(a.Members, func(listed membership.Member) bool { return listed.ID == m.ID })
	})
}

// memberAt returns the member that gave an answer, or should have. A localhost that
// every member advertises is none of theirs.
func (old Abandoned) memberAt(a membership.Answer) membership.Member {
	owners := seq.Filter(old.Members, func(m membership.Member) bool {
		return m.ID == a.MemberID || a.Reach != membership.Answered && membership.HasSocket(m.ClientURLs, a.URL)
	})
	if len(owners) != 1 {
		return membership.Member{}
	}
	return owners[0]
}
