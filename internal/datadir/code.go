package datadir

import (
	"errors"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Codes of refusals and warnings. They are stable, and docs/recovery.md explains each.
const (
	codeSourceRunning    membership.Code = "source-running"
	codeSourceDamaged    membership.Code = "source-damaged"
	codeSourceMismatch   membership.Code = "source-mismatch"
	codeSourceUnverified membership.Code = "source-unverified"
	codeOutputExists     membership.Code = "output-exists"
	codeOutputNoSpace    membership.Code = "output-no-space"
	codeReplayMayDiffer  membership.Code = "replay-may-differ"
	codeSourceRemoved    membership.Code = "source-removed"
	codeSourceLearner    membership.Code = "source-learner"
	codeSourceBehind     membership.Code = "source-behind"
	codeLogLeftOut       membership.Code = "log-left-out"
	codeSourceCorrupt    membership.Code = "source-corrupt"
)

// Explain turns an error for which a source or an output is refused into a
// [membership.Refusal] with the way out. It returns any other as it is.
func Explain(err error) error {
	const elsewhere = "another member's data, or a snapshot. If only the log is bad, " +
		"--snapshot DATA-DIR/member/snap/db --skip-hash-check recovers the database, but loses the log's last writes"
	for _, known := range []struct {
		kind   error
		code   membership.Code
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
			return &membership.Refusal{Outcome: membership.Refused, Code: known.code, Summary: err.Error(), Remedy: membership.Remedy{Text: known.remedy}}
		}
	}
	return err
}
