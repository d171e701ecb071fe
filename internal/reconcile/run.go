package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// maxEvidenceAge is how old a round may be when it is acted on. A round that
// waited for a silent member is older, and the next is quick.
const maxEvidenceAge = 500 * time.Millisecond

// run is the state of one call of [Loop.Run].
type run struct {
	*Loop
	req   membership.Request
	locks locks
	view  *membership.View
	plan  membership.Plan

	taken []Record
	// current is the step in hand, which may take many rounds.
	current attempt
	// removed are the removals that etcd acknowledged and no view has yet confirmed.
	removed []membership.Step
	// lastRemoval is when a removal was last recorded.
	lastRemoval time.Time
	// prepared is set once BeforeVoterRemoval has been called.
	prepared bool
	// tooOld is the age of the last round, if it was repeated for being old.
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
	outcome  membership.Outcome
	err      error
	refusals membership.Refusals
}

// Run carries out a request, starting from the view in which it was confirmed.
// It removes no member that req.Confirmed does not, or if that is nil, that the
// plan for this view does not. When ctx ends it stops between two steps.
func (l *Loop) Run(ctx context.Context, view *membership.View, req membership.Request) Result {
	r := &run{Loop: l, req: req, locks: locks{loop: l}, view: view}
	if req.Confirmed == nil {
		r.req.Confirmed = new(view.Plan(req))
	}
	var end *ending
	for end == nil {
		if end = r.round(ctx); end == nil {
			end = r.observeAgain(ctx)
		}
	}
	return r.finish(ctx, end)
}

// round does the one thing that the current view allows.
func (r *run) round(ctx context.Context) *ending {
	if end := r.reckon(); end != nil {
		return end
	}
	r.forgetOvertakenStarts()
	r.plan = r.view.Plan(r.req)
	r.locks.route(r.plan.Routes)

	if r.current.unclear != nil {
		step, safe := r.view.Repeat(r.current.step, r.req)
		if !safe {
			return r.wait(ctx, r.current.step, "the last step to settle")
		}
		return r.guard(ctx, step)
	}
	if len(r.plan.Steps) == 0 {
		return &ending{outcome: r.plan.Refusals.Outcome(), refusals: r.plan.Refusals}
	}

	step := r.plan.Steps[0]
	if !step.Same(r.current.step) {
		r.current = attempt{step: step}
	}
	if step.Awaits == "" {
		return r.guard(ctx, step)
	}
	if step.Yields {
		r.locks.release(ctx, r.plan.Routes)
	}
	return r.waitForOthers(ctx, step, step.Awaits)
}

// reckon brings the books up to date with the view.
func (r *run) reckon() *ending {
	for _, step := range slices.Clone(r.removed) {
		if r.view.Cluster(step.Cluster).Standing != membership.HasQuorum {
			continue
		}
		r.removed = slices.DeleteFunc(r.removed, step.Same)
		if !r.view.Shows(step) {
			return r.fail(step, fmt.Errorf("etcd says that %s (%s) is removed, but %s still lists it. "+
				"Its members disagree about the membership; compare `etcdctl member list` on each before going on", step.Name, step.Member, step.Cluster))
		}
		r.record(step, Done)
	}
	// Already done is success, whoever did it and whatever the reply was.
	if r.current.step.Action != "" && r.view.Shows(r.current.step) {
		r.record(r.current.step, Done)
	}
	return nil
}

// guard takes the step if the lock is held and the evidence is fresh, and
// otherwise does what is needed to get there.
func (r *run) guard(ctx context.Context, step membership.Step) *ending {
	if ctx.Err() != nil {
		return r.stopped(ctx)
	}
	// Waiting for one more lock may mean letting go of the unclear step's.
	if !r.req.NoLock && r.current.unclear == nil {
		if fresh, err := r.locks.take(ctx, r.plan.Routes); err != nil {
			return r.lockTrouble(ctx, step, err)
		} else if fresh {
			r.justLocked = true
			return nil
		}
	}
	if step.Action == membership.Remove && r.BeforeVoterRemoval != nil && !r.prepared && !r.view.Cluster(step.Cluster).Member(step.Member).Learner {
		r.prepared = true
		if err := r.BeforeVoterRemoval(ctx, r.view); err != nil {
			return &ending{outcome: membership.Failed, err: err}
		}
		return nil
	}
	return r.onFreshEvidence(ctx, step, func() *ending { return r.take(ctx, step) })
}

// onFreshEvidence acts if the lock is still held and the view is still recent.
func (r *run) onFreshEvidence(ctx context.Context, step membership.Step, act func() *ending) *ending {
	if err := r.locks.verify(ctx, r.plan.Routes); err != nil || ctx.Err() != nil {
		return r.lockTrouble(ctx, step, err)
	}
	// Over a slow link every round is old. One that is about as old as the last is
	// as good as they get; one that is much older has stalled.
	if age := time.Since(r.view.At); age > max(maxEvidenceAge, r.tooOld*3/2) {
		r.tooOld = age
		return nil
	}
	r.tooOld = 0
	return act()
}

func (r *run) lockTrouble(ctx context.Context, step membership.Step, err error) *ending {
	switch what := awaited(err); {
	case ctx.Err() != nil:
		return r.stopped(ctx)
	case what != "":
		return r.waitForOthers(ctx, step, what)
	case errors.Is(err, membership.ErrLockLost):
		return &ending{outcome: membership.Waiting, err: err}
	}
	return &ending{outcome: membership.Failed, err: err}
}

// waitForOthers waits for something that may take any time.
func (r *run) waitForOthers(ctx context.Context, step membership.Step, what string) *ending {
	if r.Impatient && r.current.unclear == nil {
		return &ending{outcome: membership.Waiting, err: errors.New("waiting for " + what)}
	}
	return r.wait(ctx, step, what)
}

func (r *run) wait(ctx context.Context, step membership.Step, what string) *ending {
	if r.waitingFor == "" {
		r.waitingSince = time.Now()
	}
	r.waitingFor = what
	r.notify(Event{Kind: Waiting, Step: step, For: what})
	pause(ctx, r.waitingSince)
	return nil
}

func (r *run) observeAgain(ctx context.Context) *ending {
	view, err := r.look(ctx, r.view)
	switch {
	case err == nil:
		r.view, r.req.Earlier = view, r.view
		if r.justLocked {
			r.req.Earlier, r.justLocked = nil, false
		}
		return nil
	case ctx.Err() != nil:
		return r.stopped(ctx)
	}
	return &ending{outcome: membership.Failed, err: err}
}

// stopped is the ending of a run that was interrupted or ran out of time.
func (r *run) stopped(ctx context.Context) *ending {
	err := context.Cause(ctx)
	if r.waitingFor != "" {
		err = fmt.Errorf("%w while waiting for %s", err, r.waitingFor)
	}
	return &ending{outcome: membership.Waiting, err: err, refusals: r.plan.Refusals}
}

func (r *run) finish(ctx context.Context, end *ending) Result {
	if r.current.unclear != nil || len(r.removed) > 0 {
		// One more look often settles what an interrupt left open.
		last, cancel := detach(ctx)
		if view, err := r.observe(last, r.view); err == nil {
			r.view = view
			if failed := r.reckon(); failed != nil {
				end = failed
			}
		}
		cancel()
	}
	for _, step := range r.removed {
		r.record(step, Done)
	}
	routes := r.plan.Routes
	outcome := membership.Worst(end.outcome, end.refusals.Outcome())
	if cause := r.current.unclear; cause != nil {
		// The lock is left to expire, which gives the call that long to land.
		routes, outcome = nil, membership.Unsettled
		end.err = fmt.Errorf("it is not known whether etcd will %s (%w): %w", r.current.step, cause, end.err)
		r.record(r.current.step, Failed)
	} else if r.hookErr != nil {
		outcome = membership.Worst(outcome, membership.Failed)
	}
	r.locks.release(ctx, routes)

	result := Result{Outcome: outcome, Err: errors.Join(r.hookErr, end.err), Refusals: end.refusals, Steps: r.taken, View: r.view}
	left := r.plan.Steps
	if len(left) == 0 && outcome != membership.OK {
		left = r.req.Confirmed.Steps // a refusal has overtaken these
	}
	for _, step := range left {
		if !slices.ContainsFunc(r.taken, func(t Record) bool { return t.Same(step) }) && !r.view.Shows(step) {
			result.Steps = append(result.Steps, Record{step, Planned})
		}
	}
	return result
}
