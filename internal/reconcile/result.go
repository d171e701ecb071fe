package reconcile

import "github.com/quorate-etcd/quorate/internal/membership"

// State is how far a step has got.
type State string

// A step that was sent and never settled is Failed; the outcome tells it apart.
const (
	Planned State = "planned"
	Done    State = "done"
	Failed  State = "failed"
)

// Record is a step and how far it got.
type Record struct {
	membership.Step
	State State
}

// Result is the account of a run.
type Result struct {
	Outcome membership.Outcome
	// Err says why the run failed or stopped short, if Refusals do not.
	Err      error
	Refusals membership.Refusals
	// Steps are those that were taken, then those that were still planned.
	Steps []Record
	// View is the last one that was complete.
	View *membership.View
	// Absences is the request's record, as of that view.
	Absences membership.Absences
	// Warnings are what an [Act] left amiss.
	Warnings []membership.Finding
}

// Preview is the result of a plan that is not carried out.
func Preview(view *membership.View, plan membership.Plan) Result {
	result := Result{Outcome: plan.Refusals.Outcome(), Refusals: plan.Refusals, View: view}
	for _, step := range plan.Steps {
		result.Steps = append(result.Steps, Record{step, Planned})
	}
	return result
}

// EventKind says what an [Event] reports.
type EventKind string

const (
	// StepBegan is reported once for each step, before it is first tried.
	StepBegan EventKind = "began"
	// StepDone is reported once for each step that took effect.
	StepDone EventKind = "done"
	// StepFailed is reported for a step that is given up on.
	StepFailed EventKind = "failed"
	// Waiting is reported in every round in which the next step cannot be taken.
	Waiting EventKind = "waiting"
	// LockLost is reported if the lock is lost while an [Act] is under way.
	LockLost EventKind = "lock-lost"
)

// Event is one moment of a run.
type Event struct {
	Kind EventKind
	// Step is zero for a wait that comes before a check.
	Step membership.Step
	// For completes "waiting for".
	For string
}
