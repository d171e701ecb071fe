package advice

import "slices"

// Outcome is how a command ended.
type Outcome string

const (
	// OK means done, nothing to do, healthy, or safe.
	OK Outcome = "ok"
	// Failed means bad input, no connection, or a step that failed.
	Failed Outcome = "error"
	// Attention means that there is a finding or a pending step to look at.
	Attention Outcome = "attention"
	// Refused means that what was asked is unsafe.
	Refused Outcome = "refused"
	// QuorumLost means that a member gave evidence that quorum is lost.
	QuorumLost Outcome = "no-quorum"
	// Waiting means that time ran out on a machine or on the lock.
	Waiting Outcome = "waiting"
	// Unsettled means that a change was sent and may or may not take effect.
	Unsettled Outcome = "unknown"
)

// Worst returns the outcome that speaks for several.
func Worst(outcomes ...Outcome) Outcome {
	for _, o := range []Outcome{QuorumLost, Refused, Failed, Unsettled, Waiting, Attention} {
		if slices.Contains(outcomes, o) {
			return o
		}
	}
	return OK
}
