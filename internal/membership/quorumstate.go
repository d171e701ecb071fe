package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// How long a cluster that is caught half way is given to settle.
const (
	// secondLook is for what one more round will decide.
	secondLook = 100 * time.Millisecond
	// electionPatience is several election timeouts at etcd's defaults.
	electionPatience = 5 * time.Second
	// deposalPatience is for members that still name a leader which has lost its
	// quorum. That lasts up to two election timeouts, which are 5 s on k3s and RKE2.
	deposalPatience = 15 * time.Second
)

// ForeignCluster is another cluster that answered at one of a cluster's addresses.
type ForeignCluster struct {
	ID   ClusterID
	URLs []string
	// Members is its member list, if it gave one.
	Members []Member
	// HasQuorum is set if it served a linearizable read, and so accepts writes.
	HasQuorum bool
	// Revision is zero if it showed only at a peer port.
	Revision int64
	// Seceded is set if it has the ID of the cluster that is meant.
	Seceded bool
}

// assess fills in everything that the observation alone tells.
func (c *Cluster) assess() {
	c.ID = c.identify()
	var own []Answer
	for _, a := range c.Observation.Answers {
		switch {
		case a.Reach != Answered:
		case a.ClusterID == c.ID && !c.seceded(a):
			own = append(own, a)
		default:
			c.addForeign(a)
		}
	}
	// The most trustworthy answer comes first.
	slices.SortStableFunc(own, func(a, b Answer) int {
		return cmp.Or(
			seq.TrueFirst(a.Linearizable, b.Linearizable),
			cmp.Compare(b.Status.Term, a.Status.Term),
			seq.TrueFirst(a.Status.Leader != 0, b.Status.Leader != 0),
			cmp.Compare(b.Status.AppliedIndex, a.Status.AppliedIndex))
	})
	proved := len(own) > 0 && own[0].Linearizable

	c.Alarms = alarmsOf(own)
	for _, m := range c.memberList(own) {
		c.Members = append(c.Members, c.decideHealth(m, own))
	}
	c.addForeignPeers()
	c.assessListeners()
	if twins := findSplit(own); twins != nil {
		c.QuorumState, c.Problem = Split, describeSplit(twins)
		return
	}
	if !proved {
		c.judgeWithoutQuorum(own)
		return
	}
	c.QuorumState = HasQuorum
	c.Leader = c.Member(own[0].Status.Leader)
	c.measureLag(own)
	c.assessCopies()
	c.assessQuotas()
	promoted := func(m *MemberState) bool { return !m.Learner && m.Status.Learner } // and about to hear of it
	switch hearing := c.Observation.Testimony.Hearing; {
	case c.Leader == nil, hearing != nil && hearing.Inconclusive, slices.ContainsFunc(c.Members, promoted):
		c.Patience = electionPatience
	case c.Leader.URL == "":
		c.Patience = secondLook // it is out of reach, or has died since the reads
	}
	for _, a := range own[1:] {
		if a.Linearizable && !sameConfiguration(a.Members, own[0].Members) {
			c.QuorumState, c.Patience = Unknown, electionPatience
			c.Problem = fmt.Sprintf("%s and %s give different member lists", own[0].URL, a.URL)
		}
	}
}

// seceded reports whether an answer is from a cluster of one under this cluster's IDs,
// as when the member that created the cluster loses its disk and starts afresh. Two
// others must prove that they have quorum without it.
func (c *Cluster) seceded(a Answer) bool {
	if len(a.Members) != 1 || !a.Linearizable {
		return false
	}
	others := map[MemberID]bool{}
	for _, b := range c.Observation.Answers {
		if b.Linearizable && b.ClusterID == c.ID && b.MemberID != a.MemberID && len(b.Members) > 1 {
			others[b.MemberID] = true
		}
	}
	return len(others) >= 2
}

// identify picks the cluster that is meant, among those that answered: the one
// that the inventory or an earlier round names, else the one at most addresses
// of those that an endpoint reaches.
func (c *Cluster) identify() ClusterID {
	if id := cmp.Or(c.Spec.ID, c.Observation.Pinned); id != 0 {
		return id
	}
	answers := seq.Filter(c.Observation.Answers, func(a Answer) bool { return a.Reach == Answered })
	if len(answers) == 0 {
		for _, p := range c.Observation.PeerAnswers {
			if p.ClusterID != 0 {
				return p.ClusterID
			}
		}
		return 0
	}
	responders := func(id ClusterID) int {
		seen := map[MemberID]bool{}
		for _, a := range answers {
			if a.ClusterID == id {
				seen[a.MemberID] = true
			}
		}
		return len(seen)
	}
	return slices.MinFunc(answers, func(a, b Answer) int {
		return cmp.Or(seq.TrueFirst(a.Endpoint, b.Endpoint), cmp.Compare(responders(b.ClusterID), responders(a.ClusterID)))
	}).ClusterID
}

func (c *Cluster) addForeign(a Answer) {
	i := slices.IndexFunc(c.ForeignClusters, func(s ForeignCluster) bool { return s.ID == a.ClusterID })
	if i < 0 {
		i = len(c.ForeignClusters)
		c.ForeignClusters = append(c.ForeignClusters, ForeignCluster{ID: a.ClusterID})
	}
	s := &c.ForeignClusters[i]
	s.URLs, s.Seceded = append(s.URLs, a.URL), a.ClusterID == c.ID
	s.HasQuorum, s.Revision = s.HasQuorum || a.Linearizable, max(s.Revision, a.Status.Revision)
	if s.Members == nil {
		s.Members = a.Members
	}
}

// addForeignPeers adds the clusters that show only at a peer port, as one does
// that has restarted without quorum. A learner on old data is a fault of its own.
func (c *Cluster) addForeignPeers() {
	for _, p := range c.Observation.PeerAnswers {
		known := slices.ContainsFunc(c.ForeignClusters, func(s ForeignCluster) bool { return s.ID == p.ClusterID })
		if m := c.MemberAt(p.URL); p.ClusterID != 0 && p.ClusterID != c.ID && !known && (m == nil || !m.OnOldData()) {
			c.addForeign(Answer{URL: p.URL, ClusterID: p.ClusterID, Members: p.Members})
		}
	}
}

// Rivalled reports whether another cluster has as good a claim to be the real cluster,
// as when the endpoint is a member that lost its data and started afresh.
func (c *Cluster) Rivalled() bool {
	return slices.ContainsFunc(c.ForeignClusters, func(s ForeignCluster) bool { return len(s.Members) >= max(2, len(c.Members)) })
}

// memberList takes the best list there is. A member restarted without quorum
// gives one only on its peer port.
func (c *Cluster) memberList(own []Answer) []Member {
	for _, a := range own {
		if len(a.Members) > 0 {
			return a.Members
		}
	}
	for _, p := range c.Observation.PeerAnswers {
		if p.ClusterID == c.ID && len(p.Members) > 0 {
			return p.Members
		}
	}
	return nil
}

// alarmsOf takes the answers, best first. A member that is behind may not have heard that
// NOSPACE was disarmed, but its word on corruption always counts.
func alarmsOf(answers []Answer) []Alarm {
	var alarms []Alarm
	for _, a := range answers {
		current := a.Linearizable || !answers[0].Linearizable
		alarms = append(alarms, seq.Filter(a.Status.Alarms, func(alarm Alarm) bool { return current || alarm.Type != NoSpace })...)
	}
	slices.SortFunc(alarms, func(a, b Alarm) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Member, b.Member))
	})
	return slices.Compact(alarms)
}

func sameConfiguration(a, b []Member) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x Member) bool {
		return !slices.ContainsFunc(b, func(y Member) bool { return x.ID == y.ID && x.Learner == y.Learner })
	})
}

func (c *Cluster) measureLag(own []Answer) {
	for _, a := range own {
		c.Committed = max(c.Committed, a.Status.CommitIndex)
	}
	for _, m := range c.Members {
		if m.URL != "" {
			m.Lag = c.Committed - min(c.Committed, m.Status.AppliedIndex)
		}
	}
}

// judgeWithoutQuorum tells lost quorum from a cluster that is merely out of
// reach. Only a member's own word that it has no leader counts.
func (c *Cluster) judgeWithoutQuorum(all []Answer) {
	// A learner never stands for election, so it names its last leader for ever.
	learner := slices.IndexFunc(all, func(a Answer) bool { return a.Status.Learner })
	own := seq.Filter(all, func(a Answer) bool { return !a.Status.Learner || a.Status.Leader == 0 })
	led := slices.IndexFunc(own, func(a Answer) bool { return a.Status.Leader != 0 })
	isolated := seq.Count(c.Members, func(m *MemberState) bool { return !m.Learner && m.Health == Isolated })
	unverified := seq.Count(c.Members, func(m *MemberState) bool { return !m.Learner && m.Health == Unverified })
	leaderless := len(own) > 0 || isolated > 0 ||
		slices.ContainsFunc(c.Observation.Answers, func(a Answer) bool { return a.Reach == Leaderless }) ||
		len(c.Members) == 0 && c.restartedBlind()
	quorum := c.Tally().Quorum()

	c.QuorumState = Unknown
	switch {
	case learner >= 0 && !leaderless:
		c.Problem = all[learner].URL + " is a learner, which cannot list the members; give a voter's endpoint"
	case led >= 0:
		c.Patience = deposalPatience
		c.Problem = own[led].URL + " names a leader but served no linearizable read: " + own[led].Detail
	case leaderless && unverified >= quorum:
		c.Problem = "The members that answer have no leader, and a majority could not be verified"
	case leaderless:
		c.QuorumState = NoQuorum
		if isolated >= quorum { // enough are up to hold an election
			c.Patience = electionPatience
		}
	case len(c.ForeignClusters) > 0:
		c.QuorumState = WrongCluster
	default:
		c.Problem = describeFailures(c.Observation.Answers)
	}
}

// restartedBlind recognises a member restarted without quorum whose peer port
// does not trust quorate, and so gives no member list.
func (c *Cluster) restartedBlind() bool {
	return slices.ContainsFunc(c.Observation.Answers, func(a Answer) bool {
		return a.Reach == Mute && slices.ContainsFunc(c.Observation.PeerAnswers, func(p PeerAnswer) bool {
			return p.Reach == Answered && ParseAddress(p.URL).Host == ParseAddress(a.URL).Host
		})
	})
}

func describeFailures(answers []Answer) string {
	if len(answers) == 0 {
		return "There is no endpoint to try"
	}
	var details []string
	urls := map[string][]string{}
	for _, a := range answers {
		if urls[a.Detail] == nil {
			details = append(details, a.Detail)
		}
		urls[a.Detail] = append(urls[a.Detail], a.URL)
	}
	for i, detail := range details {
		details[i] = strings.Join(urls[detail], ", ") + ": " + detail
	}
	return strings.Join(details, "; ")
}
