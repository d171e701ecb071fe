package reconcile

import (
	"github.com/quorate-etcd/quorate/internal/membership"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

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
	planner.Step
	State State
}

// Result is the account of a run.
type Result struct {
	Outcome advice.Outcome
	// Err says why the run failed or stopped short, if Refusals do not.
	Err      error
	Refusals advice.Refusals
	// Steps are those that were taken, then those that were still planned.
	Steps []Record
	// View is the last one that was complete.
	View *membership.View
	// Absences is the request's record, as of that view.
	Absences planner.Absences
	// Warnings are what an [Act] left amiss.
	Warnings []advice.Finding
}

// Preview returns the records of steps that are not carried out.
func Preview(plan planner.Plan) []Record {
	return seq.Map(plan.Steps, func(step planner.Step) Record { return Record{step, Planned} })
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
	Step planner.Step
	// For completes "waiting for".
	For string
}
