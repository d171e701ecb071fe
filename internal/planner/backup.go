package planner

import (
	"cmp"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// BackupSource returns the answer of a voter that is proved current: it served a
// linearizable read, and nothing says that the copies differ. This asks more than
// [SnapshotSource], because a backup is trusted unseen, and older ones make way for it.
func BackupSource(c *membership.Cluster) (membership.Answer, *Refusal) {
	// The alarm names whoever differs from the leader, and the leader may be the odd one.
	if refusal := cmp.Or(Unproved(c), refuseIf(c.Alarmed(membership.Corruption), CorruptAlarm, c)); refusal != nil {
		return membership.Answer{}, refusal
	}
	return SnapshotSource(c)
}
