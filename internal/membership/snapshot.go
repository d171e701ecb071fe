package membership

import (
	"cmp"
	"fmt"
	"slices"
)

// SnapshotSource returns the answer of the member whose database is the best to
// keep: the one that has applied the most, and is not known to be corrupt. It
// needs neither quorum nor a member list, so a lone learner will do.
func (c *Cluster) SnapshotSource() (Answer, error) {
	own := filter(c.obs.Answers, func(a Answer) bool { return a.Reach == Answered && a.ClusterID == c.ID })
	sound := filter(own, func(a Answer) bool { return !slices.Contains(c.Alarms, Alarm{Corruption, a.MemberID}) })
	switch {
	case len(sound) > 0:
		return slices.MinFunc(sound, func(a, b Answer) int {
			return cmp.Or(trueFirst(a.Linearizable, b.Linearizable), cmp.Compare(b.Status.AppliedIndex, a.Status.AppliedIndex))
		}), nil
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
