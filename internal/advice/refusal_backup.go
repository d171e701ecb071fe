package advice

import "github.com/quorate-etcd/quorate/internal/planner"

// BackupRefusal explains why no member is proved current enough for a backup.
func BackupRefusal(r *planner.Refusal) *Refusal {
	refusal := Explain(r.Cluster.View, r)
	if r.Cause == planner.CorruptAlarm {
		refusal.Details = nil // they are about removals
	}
	if r.Cause == planner.CorruptAlarm || r.Cause == planner.QuorumLost {
		refusal.Details = append(refusal.Details, "No member is proved current, so no backup was saved. quorate snapshot saves a copy without that proof")
	}
	return refusal
}

// WithoutBackup is the remedy when a change is refused its backup. The refusal's own
// remedy may be that very change.
func WithoutBackup() Remedy {
	return Remedy{Text: "No voter was removed. To go on without a new backup, run this again without --backup-to"}
}
