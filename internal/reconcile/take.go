package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// admissionPatience is how long etcd may turn down a step for a reason that is
// known to pass: four times its settling rule.
const admissionPatience = 20 * time.Second

// An attempt is the history of the step in hand.
type attempt struct {
	step      planner.Step
	announced bool
	// described is set once the step's machine has been asked again.
	described bool
	sends     int
	// declinedSince is when etcd first turned the step down.
	declinedSince time.Time
	// nudged is when a log entry was last made for its learner, or the wait for that began.
	nudged time.Time
	// unclear is the reply that left the outcome open. Until a view shows the
	// step done, nothing else is sent (rule 9).
	unclear error
}

// take sends the step, or runs its hook.
func (r *run) take(ctx context.Context, step planner.Step, spec planner.ActionSpec) *ending {
	a := &r.current
	a.step, r.tooOld = step, 0
	if spec.OnMachine {
		return r.takeOnMachine(ctx, step, spec.Grace)
	}

	// Each member judges the step by its own connections, so each gets a turn.
	via := r.view.Cluster(step.Cluster).Member(step.Via[a.sends%len(step.Via)])
	a.sends++
	var abandoned bool
	var err error
	if spec.Long {
		abandoned, err = r.sendLong(ctx, step, via.URL, spec.Grace)
	} else {
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), spec.Timeout)
		err = r.Clusters[step.Cluster].Send(call, step, via.URL)
		cancel()
	}

	switch {
	case abandoned:
		r.record(step, Failed)
		return &ending{outcome: advice.Unsettled, err: err}
	case spec.Flush && (err == nil || errors.Is(err, planner.ErrNotFound)):
		rm := &removal{step, errNotFlushed}
		r.removed, r.current = append(r.removed, rm), attempt{}
		r.flush(ctx, rm, via.URL)
	case err == nil:
		r.record(step, Done)
	case errors.Is(err, planner.ErrUnclear):
		a.unclear = err
		return r.wait(ctx, step, fmt.Sprintf("the last step to settle (%v)", err))
	case a.unclear != nil:
		// This call did nothing, but the earlier one still may.
		return r.wait(ctx, step, "the last step to settle")
	case errors.Is(err, planner.ErrSettling), errors.Is(err, planner.ErrTransient):
		return r.declined(ctx, step, err)
	default:
		return r.fail(step, fmt.Errorf("could not %s: %w", step, err))
	}
	return nil
}

// declined handles a step that etcd turned down for a reason known to pass.
func (r *run) declined(ctx context.Context, step planner.Step, err error) *ending {
	a, settling := &r.current, errors.Is(err, planner.ErrSettling)
	if a.declinedSince.IsZero() {
		a.declinedSince = time.Now()
	}
	switch overdue := time.Since(a.declinedSince) > admissionPatience; {
	case overdue && settling:
		r.record(step, Failed)
		c := r.view.Cluster(step.Cluster)
		return &ending{refusals: []*planner.Refusal{{Cause: planner.NotAdmitted, Cluster: c, Member: c.Member(step.Member), Step: &step}}}
	case overdue:
		return r.fail(step, fmt.Errorf("could not %s in %s: %w", step, admissionPatience, err))
	case settling && a.sends < len(step.Via):
		return nil // another member may admit it at once
	case settling:
		return r.wait(ctx, step, fmt.Sprintf("%s to settle (%v)", step.Cluster, err))
	}
	return r.wait(ctx, step, fmt.Sprintf("etcd (%v)", err))
}

func (r *run) takeOnMachine(ctx context.Context, step planner.Step, grace time.Duration) *ending {
	// An interrupt lets a step that is nearly done finish; a deadline does not.
	hookCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			grace = 0
		}
		time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
	})()

	var err error
	if act := func() error { return r.act(hookCtx, &step) }; step.Resting != nil && !step.Downtime {
		_, err = r.watchLock(ctx, act) // the next step's check fails if it was lost
	} else {
		err = act()
	}
	switch {
	case err == nil:
		r.record(step, Done)
		return nil
	case hookCtx.Err() != nil:
		r.record(step, Failed)
		return &ending{outcome: advice.Waiting, err: err}
	case step.Reason == planner.MachineEmpty:
		// The machine is out of etcd and may be dead; it holds nothing else up.
		r.hookErr = errors.Join(r.hookErr, err)
		r.record(step, Failed)
		return nil
	}
	return r.fail(step, err)
}

func (r *run) fail(step planner.Step, err error) *ending {
	r.record(step, Failed)
	return &ending{outcome: advice.Failed, err: err}
}

// record closes the books on a step.
func (r *run) record(step planner.Step, state State) {
	r.taken = append(r.taken, Record{step, state})
	r.req.Done, r.req.Streaks = append(r.req.Done, step), nil
	if step.Action == planner.Remove {
		r.lastRemoval = time.Now()
	}
	if step.Same(r.current.step) { // else it is an earlier removal, confirmed late
		r.current = attempt{}
	}
	r.waitingFor = ""
	kind := StepDone
	if state == Failed {
		kind = StepFailed
	}
	r.notify(Event{Kind: kind, Step: step})
}
