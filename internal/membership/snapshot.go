package membership

import (
	"cmp"
	"fmt"
	"slices"
)

// emptyRevision is that of a cluster to which nothing was ever written.
const emptyRevision = 1

// SnapshotSource returns the answer of the member whose database is the best to
// keep: the one that has applied the most, and is not known to be corrupt. It
// needs neither quorum nor a member list, so a lone learner will do. Where it is
// not clear which data is the cluster's, the error is a [*Refusal].
func (c *Cluster) SnapshotSource() (Answer, error) {
	own := filter(c.obs.Answers, func(a Answer) bool { return a.Reach == Answered && a.ClusterID == c.ID })
	sound := filter(own, func(a Answer) bool { return !slices.Contains(c.Alarms, Alarm{Corruption, a.MemberID}) })
	switch {
	case len(sound) > 0:
		source := slices.MinFunc(sound, func(a, b Answer) int {
			return cmp.Or(trueFirst(a.Linearizable, b.Linearizable), cmp.Compare(b.Status.AppliedIndex, a.Status.AppliedIndex))
		})
		if refusal := c.view.admitSnapshot(c, source); refusal != nil {
			return Answer{}, refusal
		}
		return source, nil
	case len(own) > 0:
		return Answer{}, fmt.Errorf("a CORRUPT alarm names every member of %s that answers", c.Spec.Name)
	case c.Standing == WrongCluster:
		return Answer{}, fmt.Errorf("%s should be cluster %s, but %s", c.Spec.Name, c.ID, c.Strangers[0].describe())
	case c.Standing == NoQuorum:
		return Answer{}, fmt.Errorf("no member of %s can send a snapshot: without quorum, etcd cannot once it has restarted, or if it must check a password. "+
			"Stop it and keep its data directory, which holds all that a snapshot would", c.Spec.Name)
	}
	return Answer{}, fmt.Errorf("no member of %s answers: %s", c.Spec.Name, c.Problem)
}

// admitSnapshot refuses to save what may not be the cluster's data (rule 19).
func (v *View) admitSnapshot(c *Cluster, source Answer) *Refusal {
	pinned := c.Spec.ID != 0
	switch {
	case c.Standing != HasQuorum && source.Linearizable:
		return v.unproved(c) // it is split, or its members give different lists
	case !pinned && slices.ContainsFunc(c.Strangers, func(s Stranger) bool { return len(c.Members) < 2 || len(s.Members) >= len(c.Members) }):
		return v.twoClusters(c).mend(v.chooseCluster(c))
	case source.Status.Revision == emptyRevision && len(c.Members) == 1 && len(v.vacant(c)) > 0:
		return c.refuse(CodeEmptyCluster, c.Members[0], "the cluster at %s is empty, and may not be %s", source.URL, c.Spec.Name).
			because("It has one member and has never had a key, as when a member loses its data and starts afresh. It has no member on %s", machineNames(v.vacant(c))).
			mend(Remedy{Text: "Look for the data on those machines. If the empty cluster is the one that you mean, give its --endpoints and no inventory"})
	}
	return v.diverged(c)
}
