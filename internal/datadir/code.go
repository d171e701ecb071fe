package datadir

import (
	"errors"

	"github.com/quorate-etcd/quorate/internal/advice"
)

// Codes of refusals and warnings. They are stable, and docs/recovery.md explains each.
const (
	codeSourceRunning    advice.Code = "source-running"
	codeSourceDamaged    advice.Code = "source-damaged"
	codeSourceMismatch   advice.Code = "source-mismatch"
	codeSourceUnverified advice.Code = "source-unverified"
	codeOutputExists     advice.Code = "output-exists"
	codeOutputNoSpace    advice.Code = "output-no-space"
	codeReplayMayDiffer  advice.Code = "replay-may-differ"
	codeSourceRemoved    advice.Code = "source-removed"
	codeSourceLearner    advice.Code = "source-learner"
	codeSourceBehind     advice.Code = "source-behind"
	codeLogLeftOut       advice.Code = "log-left-out"
	codeSourceCorrupt    advice.Code = "source-corrupt"
)

// Explain turns an error for which a source or an output is refused into a
// [advice.Refusal] with the way out. It returns any other as it is.
func Explain(err error) error {
	const elsewhere = "another member's data, or a snapshot. If only the log is bad, " +
		"--snapshot DATA-DIR/member/snap/db --skip-hash-check recovers the database, but loses the log's last writes"
	for _, known := range []struct {
		kind   error
		code   advice.Code
		remedy string
	}{
		{ErrRunning, codeSourceRunning, "Confirm with quorate status that quorum is lost. Then stop etcd. On kubeadm, move etcd.yaml out of /etc/kubernetes/manifests"},
		{ErrDamaged, codeSourceDamaged, "Use " + elsewhere},
		{ErrMismatch, codeSourceMismatch, "Check --wal-dir, or use " + elsewhere},
		{ErrNoChecksum, codeSourceUnverified, "If it was copied from a data directory, pass --skip-hash-check"},
		{ErrExists, codeOutputExists, "Choose another name. quorate never overwrites"},
		{ErrNoSpace, codeOutputNoSpace, "Free some space, or choose another disk"},
	} {
		if errors.Is(err, known.kind) {
			return &advice.Refusal{Outcome: advice.Refused, Code: known.code, Summary: err.Error(), Remedy: advice.Remedy{Text: known.remedy}}
		}
	}
	return err
}
