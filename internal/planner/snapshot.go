package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// emptyRevision is that of a cluster to which nothing was ever written.
const emptyRevision = 1

// SnapshotSource returns the answer of the member whose database is the best to
// keep: the one that has applied the most, and is not known to be corrupt. It
// needs neither quorum nor a member list, so a lone learner will do.
func SnapshotSource(c *membership.Cluster) (membership.Answer, *Refusal) {
	seceded := func(a membership.Answer) bool {
		return slices.ContainsFunc(c.ForeignClusters, func(other membership.ForeignCluster) bool { return slices.Contains(other.URLs, a.URL) })
	}
	sound := seq.Filter(c.Observation.Answers, func(a membership.Answer) bool {
		return a.Reach == membership.Answered && a.ClusterID == c.ID && !seceded(a) &&
			!slices.Contains(c.Alarms, membership.Alarm{Type: membership.Corruption, Member: a.MemberID})
	})
	if len(sound) == 0 {
		return membership.Answer{}, &Refusal{Cause: NoSnapshotSource, Cluster: c}
	}
	source := slices.MinFunc(sound, func(a, b membership.Answer) int {
		return cmp.Or(seq.TrueFirst(a.Linearizable, b.Linearizable), cmp.Compare(b.Status.AppliedIndex, a.Status.AppliedIndex))
	})
	return source, admitSnapshot(c, source)
}

// admitSnapshot refuses to save what may not be the cluster's data (rule 19).
func admitSnapshot(c *membership.Cluster, source membership.Answer) *Refusal {
	asGood := func(other membership.ForeignCluster) bool {
		return len(c.Members) < 2 || len(other.Members) >= len(c.Members)
	}
	switch {
	case c.QuorumState != membership.HasQuorum && source.Linearizable:
		return Unproved(c) // it is split, or its members give different lists
	case c.Spec.ID == 0 && slices.ContainsFunc(c.ForeignClusters, asGood):
		return &Refusal{Cause: UnclearSnapshotSource, Cluster: c}
	case source.Status.Revision == emptyRevision && len(c.Members) == 1 && len(c.Vacant()) > 0:
		return &Refusal{Cause: EmptyCluster, Cluster: c, Member: c.Members[0], URLs: []string{source.URL}}
	}
	return Diverged(c)
}
