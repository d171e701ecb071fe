package backup

import "github.com/quorate-etcd/quorate/internal/advice"

// Codes of refusals and warnings. They are stable, and docs/backup.md explains each.
const (
	codeStale      advice.Code = "backup-stale"
	codeDamaged    advice.Code = "backup-damaged"
	codeUnfinished advice.Code = "backup-unfinished"
	codeNewHistory advice.Code = "backup-new-history"
	codeEmpty      advice.Code = "backup-empty"
	codeAmbiguous  advice.Code = "backup-ambiguous"
)
