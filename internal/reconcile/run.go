package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// run is the state of one call of [Loop.Run].
type run struct {
	observer
	req   planner.Request
	locks locks
	view  *membership.View
	plan  planner.Plan

	taken []Record
	// current is the step in hand, which may take many rounds.
	current attempt
	// removed are the removals that have yet to be reported.
	removed []*removal
	// lastRemoval is when a removal was last recorded.
	lastRemoval time.Time
	// prepared is set once BeforeVoterRemoval has been called.
	prepared bool
	// looked is when the view was complete, if this run took it.
	looked time.Time
	// tooOld is the age of the last round that was repeated for being old.
	tooOld time.Duration
	// justLocked is set while the view is older than the lock.
	justLocked bool

	waitingFor   string
	waitingSince time.Time
	// hookErr holds the failures of stop hooks, which do not end the run.
	hookErr error
}

// An ending is why a run is over.
type ending struct {
	// outcome may be left out where the refusals, or their absence, say it.
	outcome  advice.Outcome
	err      error
	refusals []*planner.Refusal
}

// Run carries out a request, starting from the view in which it was confirmed.
// It removes no member that req.Confirmed does not, or if that is nil, that the
// plan for this view does not. When ctx ends it stops between two steps.
func (l *Loop) Run(ctx context.Context, view *membership.View, req planner.Request) Result {
	if req.Confirmed == nil {
		plan, _ := next(view, req)
		req.Confirmed = &plan
	}
	r := l.newRun(view, req)
	r.question = r.concern
	return r.repeat(ctx, r.round)
}

func (l *Loop) newRun(view *membership.View, req planner.Request) *run {
	return &run{observer: observer{Loop: l, scope: membership.HealthOnly, reports: view.Inventory.Hosts}, req: req, locks: locks{loop: l}, view: view}
}

// repeat takes rounds, each with a view of its own, until one ends the run.
func (r *run) repeat(ctx context.Context, round func(context.Context) *ending) Result {
	r.pauses = watchPauses()
	defer r.pauses.close()
	var end *ending
	for end == nil {
		if end = round(ctx); end == nil {
			end = r.observeAgain(ctx)
		}
	}
	return r.finish(ctx, end)
}

// next is the plan for one round of a run, and the concern of its first steps.
func next(view *membership.View, req planner.Request) (planner.Plan, membership.Concern) {
	if req.Unattended {
		return deletion.Next(view, req)
	}
	plan := planner.Make(view, req)
	return plan, plan.FirstConcern(view)
}

// concern is that of the step that the run would take next in a view.
func (r *run) concern(view *membership.View) membership.Concern {
	req := r.req
	req.Absences = req.Absences.After(view)
	plan, concern := next(view, req)
	if r.current.unclear != nil {
		return plan.Concern() // the step to repeat may be any of them
	}
	return concern
}

// round does the one thing that the current view allows.
func (r *run) round(ctx context.Context) *ending {
	if end := r.confirmSent(ctx); end != nil {
		return end
	}
	r.forgetOvertakenStarts()
	r.plan, _ = next(r.view, r.req)
	r.locks.route(r.plan.Routes)

	switch {
	case r.current.unclear != nil:
		step, safe := planner.Verify(r.view, r.plan, r.current.step, r.req.Policy)
		if spec, _ := step.Action.Spec(); !safe || !spec.Resend {
			return r.wait(ctx, r.current.step, "the last step to settle")
		}
		return r.guard(ctx, step)
	case len(r.plan.Steps) > 0:
		return r.pursue(ctx, r.plan.Steps[0])
	case len(r.plan.Refusals) == 0 && len(r.removed) > 0:
		return r.wait(ctx, r.removed[0].Step, "the removal to be written to disk")
	}
	return &ending{refusals: r.plan.Refusals}
}

// pursue makes a step the one in hand, and takes it once it can be taken.
func (r *run) pursue(ctx context.Context, step planner.Step) *ending {
	if !step.Same(r.current.step) {
		r.current = attempt{step: step}
	}
	switch {
	case len(step.Hosts) > 0 && len(r.removed) > 0:
		return r.wait(ctx, r.removed[0].Step, "the removal to be written to disk") // rule 17
	case !step.Waits():
		return r.guard(ctx, step)
	case step.Action == planner.Await:
		r.reports.Forget(step.Machine) // its etcd may end again
	case step.Action == planner.Promote && step.Awaits != planner.ForProcess && !r.NoWait:
		return r.awaitLearner(ctx, step)
	}
	if step.Yields() {
		r.locks.release(ctx, r.plan.Routes)
	}
	return r.waitForOthers(ctx, step, advice.Awaited(step))
}

// waitForOthers waits for something that may take any time.
func (r *run) waitForOthers(ctx context.Context, step planner.Step, what string) *ending {
	if r.NoWait && r.current.unclear == nil {
		return &ending{outcome: advice.Waiting, err: errors.New("waiting for " + what)}
	}
	return r.wait(ctx, step, what)
}

func (r *run) wait(ctx context.Context, step planner.Step, what string) *ending {
	if r.waitingFor == "" {
		r.waitingSince = time.Now()
	}
	r.waitingFor = what
	r.notify(Event{Kind: Waiting, Step: step, For: what})
	pause(ctx, r.waitingSince)
	return nil
}

func (r *run) observeAgain(ctx context.Context) *ending {
	// A check that is only being renewed will want the peer ports, so they go with the probes.
	r.scope = membership.HealthOnly
	if (r.justLocked || r.tooOld > 0) && r.question != nil && len(r.question(r.view).Losing) > 0 {
		r.scope = membership.PeerPorts
	}
	view, err := r.look(ctx, r.view)
	switch {
	case err == nil:
		r.view, r.req.Earlier, r.req.Absences, r.looked = view, r.view, r.req.Absences.After(view), time.Now()
		r.req.Streaks = r.req.Streaks.After(view)
		if r.justLocked {
			r.req.Earlier, r.justLocked = nil, false
		}
		return nil
	case ctx.Err() != nil:
		return r.stopped(ctx)
	}
	return &ending{outcome: advice.Failed, err: err}
}

// stopped is the ending of a run that was interrupted or ran out of time.
func (r *run) stopped(ctx context.Context) *ending {
	err := context.Cause(ctx)
	if r.waitingFor != "" {
		err = fmt.Errorf("%w while waiting for %s", err, r.waitingFor)
	}
	return &ending{outcome: advice.Waiting, err: err, refusals: r.plan.Refusals}
}

func (r *run) finish(ctx context.Context, end *ending) Result {
	if r.current.unclear != nil || len(r.removed) > 0 {
		// One more look often settles what an interrupt left open.
		last, cancel := detach(ctx)
		if view, err := r.observe(last, r.view); err == nil {
			r.view = view
			if failed := r.confirmSent(ctx); failed != nil {
				end = failed
			}
		}
		cancel()
	}
	routes := r.plan.Routes
	refusals := advice.ExplainAll(r.view, end.refusals)
	outcome := advice.Worst(end.outcome, refusals.Outcome())
	if err := r.closeRemovals(); err != nil {
		outcome, end.err = advice.Worst(outcome, advice.Unsettled), errors.Join(end.err, err)
	}
	if cause := r.current.unclear; cause != nil {
		// The lock is left to expire, which gives the call that long to land.
		routes, outcome = nil, advice.Unsettled
		end.err = fmt.Errorf("it is not known whether etcd will %s (%w): %w", r.current.step, cause, end.err)
		r.record(r.current.step, Failed)
	} else if r.hookErr != nil {
		outcome = advice.Worst(outcome, advice.Failed)
	}
	r.locks.release(ctx, routes)

	result := Result{Outcome: outcome, Err: errors.Join(r.hookErr, end.err), Refusals: refusals, Steps: r.taken, View: r.view, Absences: r.req.Absences}
	left := r.plan.Steps
	if outcome != advice.OK && (len(left) == 0 || left[0].Action == planner.Await) {
		left = r.req.Confirmed.Steps // a refusal has overtaken these, or a wait hides them
	}
	for _, step := range left {
		if !slices.ContainsFunc(r.taken, func(t Record) bool { return t.Same(step) }) && !step.DoneIn(r.view) {
			result.Steps = append(result.Steps, Record{step, Planned})
		}
	}
	return result
}
