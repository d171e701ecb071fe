package membership

import (
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// An Inquiry is what a round must still ask of one cluster, beyond its probes.
// Each question costs time, so it is put only where the answer can matter.
type Inquiry struct {
	// Since is when the round began.
	Since time.Time
	// Leader is asked whether it hears from the Silent members (rule 14).
	Leader Respondent
	Silent []MemberID
	// Unstarted are those of them that have never run.
	Unstarted []MemberID
	// PeerURLs are tried with more patience than the probes had (rule 18).
	PeerURLs []string
	// Links are asked which of the others they are connected to (rule 18).
	Links []Respondent
	// Copies are compared with each other (rule 19).
	Copies []Respondent
	// Thorough is set if the Copies are hashed even though their revisions agree.
	Thorough bool
	// Quotas are asked for theirs, which older releases give only in their metrics.
	Quotas []Respondent
	// Processes are asked when they started (rule 15).
	Processes []Respondent
	// Lock is the URL through which to read who holds the lock.
	Lock string
}

// Respondent is a member that has answered in this round.
type Respondent struct {
	ID  MemberID
	URL string
	// Term is the raft term in which it answered.
	Term uint64
}

// Empty reports whether there is nothing to ask.
func (q Inquiry) Empty() bool {
	return len(q.Silent)+len(q.PeerURLs)+len(q.Links)+len(q.Copies)+len(q.Quotas)+len(q.Processes) == 0 && q.Lock == ""
}

// Testimony answers an [Inquiry]. Whatever was asked has an answer, if only the
// reason why there is none; whatever was not asked is nil.
type Testimony struct {
	Hearing    *Hearing
	Listeners  []Listener
	Links      []LinkReport
	Comparison *Comparison
	Lock       *LockState
	Quotas     []Quota
	Processes  []ProcessReport
}

// Add takes in the answers to a further inquiry.
func (t *Testimony) Add(more Testimony) {
	t.Listeners, t.Links = append(t.Listeners, more.Listeners...), append(t.Links, more.Links...)
	t.Quotas, t.Processes = append(t.Quotas, more.Quotas...), append(t.Processes, more.Processes...)
	if more.Hearing != nil {
		t.Hearing = more.Hearing
	}
	if more.Comparison != nil {
		t.Comparison = more.Comparison
	}
	if more.Lock != nil {
		t.Lock = more.Lock
	}
}

// Hearing is the leader's word on the members that quorate gets no reply from.
type Hearing struct {
	// Unheard are those that have sent the leader nothing for several heartbeats.
	Unheard []MemberID
	// Problem says why the leader could not be asked.
	Problem string
	// Inconclusive is set if it was too slow, no longer leads, or has no quorum.
	Inconclusive bool
}

// LinkReport is one member's word on its connections to the others.
type LinkReport struct {
	Member    MemberID
	Connected []MemberID
	// Problem says why the member could not be asked.
	Problem string
}

// Comparison is the result of comparing the voters' copies of the data.
type Comparison struct {
	// Revision is the one at which Copies were hashed. There are no Copies if
	// every voter turned out to have reached the same revision.
	Revision int64
	Copies   []Copy
	// Thorough is set if it was asked for, and so has Copies unless it has a Problem.
	Thorough bool
	// Problem says why the comparison could not be finished.
	Problem string
}

// Copy is one voter's data.
type Copy struct {
	Member MemberID
	// Revision is its latest.
	Revision int64
	// Digest is zero if it has not reached the comparison's revision.
	Digest Digest
}

// Digest is etcd's hash of the history between two revisions.
type Digest struct {
	Hash      uint32
	Compacted int64
}

// Quota is the size at which a member raises NOSPACE. Bytes is zero if it could not be read.
type Quota struct {
	Member MemberID
	Bytes  int64
}

// LockState says who holds a cluster's lock.
type LockState struct {
	// Holder is empty if nobody does.
	Holder string
	// Problem says why the lock could not be read. Inconclusive is set unless
	// that is for want of permission.
	Problem      string
	Inconclusive bool
}

// A Concern is what a decision puts at stake, and so what evidence it needs.
type Concern struct {
	// Losing are the members that would be removed or stopped.
	Losing []MemberRef
	// Lock is set if the decision is made without the lock, and yields to its holder.
	Lock bool
	// Hashes is set if every voter's data must be hashed, and Quotas if every member's
	// quota must be known.
	Hashes, Quotas bool
	// Restarting are the members whose process must be told from their next one.
	Restarting []MemberRef
	// Hosts are asked about their etcd.
	Hosts []HostRef
	// Dialled are peer URLs, listed or not, at which the decision must know who listens.
	Dialled []PeerRef
}

// PeerRef is a peer URL of one cluster.
type PeerRef struct{ Cluster, URL string }

// A Question gives the concern of the decision that a look is taken for. It may be
// nil, for a look that only reports.
type Question func(*View) Concern

// Inquiries returns, for each cluster in order, what has yet to be asked before the
// question is decided, or nil once nothing has. One answer can raise the next.
func (v *View) Inquiries(question Question) []Inquiry {
	var concern Concern
	if question != nil {
		concern = question(v)
	}
	inquiries := make([]Inquiry, len(v.Clusters))
	for i, c := range v.Clusters {
		if c.QuorumState == HasQuorum && c.Leader != nil {
			inquiries[i] = c.inquiry(concern)
		}
	}
	if !slices.ContainsFunc(inquiries, func(q Inquiry) bool { return !q.Empty() }) {
		return nil
	}
	return inquiries
}

func (c *Cluster) inquiry(concern Concern) Inquiry {
	q, known := Inquiry{Since: c.Observation.At}, c.Observation.Testimony
	voters := seq.Filter(c.Members, (*MemberState).HealthyVoter)
	lost := func(m *MemberState) bool { return slices.Contains(concern.Losing, m.Ref()) }

	if silent := seq.Filter(c.Members, func(m *MemberState) bool { return m.awaitsWitness }); len(silent) > 0 {
		q.Leader, q.Silent = c.Leader.respondent(), IDs(silent)
		q.Unstarted = IDs(seq.Filter(silent, func(m *MemberState) bool { return m.Name == "" }))
	}
	switch {
	case known.Comparison != nil:
	case concern.Hashes:
		q.Copies, q.Thorough = respondents(seq.Filter(c.Members, (*MemberState).hashable)), true
	case copiesMayDiffer(voters):
		q.Copies = respondents(voters)
	}
	if known.Quotas == nil && concern.Quotas {
		q.Quotas = respondents(seq.Filter(c.Members, func(m *MemberState) bool { return m.URL != "" && m.Status.Quota == 0 }))
	}
	q.Processes = respondents(seq.Filter(c.Members, func(m *MemberState) bool {
		return m.URL != "" && m.ProcessReport().Member == 0 && (m.mayBeBack() || slices.Contains(concern.Restarting, m.Ref()))
	}))
	if known.Lock == nil && concern.Lock && len(voters) > 0 {
		q.Lock = voters[0].URL
	}
	if slices.ContainsFunc(voters, lost) {
		for _, m := range voters {
			if m.Listener.Reach != Answered && m.Listener.Reach != Unreachable {
				q.PeerURLs = append(q.PeerURLs, m.PeerURLs...)
			}
		}
	}
	for _, ref := range concern.Dialled {
		if ref.Cluster == c.Spec.Name {
			q.PeerURLs = append(q.PeerURLs, ref.URL)
		}
	}
	q.PeerURLs = seq.Filter(q.PeerURLs, func(url string) bool { return c.ListenerAt(url).Reach == "" })
	// A read through a follower proves its link to the leader, so the others matter
	// only once that leader is gone.
	succession := len(voters) > 1 && c.Tally().Voters > 2 && (lost(c.Leader) || slices.ContainsFunc(voters, lost) && (c.Leader.Reserved() || !c.Leader.CanReconnect()))
	if known.Links == nil && (succession || len(voters) > 1 && slices.ContainsFunc(voters, (*MemberState).mayNotListen)) {
		q.Links = respondents(voters)
	}
	return q
}

func (m *MemberState) respondent() Respondent { return Respondent{m.ID, m.URL, m.Status.Term} }

func respondents(members []*MemberState) []Respondent {
	all := make([]Respondent, len(members))
	for i, m := range members {
		all[i] = m.respondent()
	}
	return all
}
