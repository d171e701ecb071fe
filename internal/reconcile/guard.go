package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// maxEvidenceAge is how old a round may be when it is acted on. A round that
// waited for a silent member is older, and the next is quick.
const maxEvidenceAge = 500 * time.Millisecond

// guard takes the step if the lock is held and the evidence is fresh, and
// otherwise does what is needed to get there.
func (r *run) guard(ctx context.Context, step planner.Step) *ending {
	spec, err := step.Action.Spec()
	if err != nil {
		return r.fail(step, err)
	}
	if spec.Passive {
		if r.record(step, Done); step.Downtime {
			r.locks.release(ctx, r.plan.Routes) // nobody could renew them, so they are taken anew
		}
		return nil
	}
	if held, end := r.holdLocks(ctx, step); !held {
		return end
	}
	if len(step.Hosts) > 0 && !r.current.described {
		r.current.described = true
		r.reports.Forget(step.Machine) // what it said may be older than the lock, or the last step
		return nil
	}
	step, ok := planner.Verify(r.view, r.plan, step, r.req.Policy)
	if !ok {
		return r.fail(r.current.step, fmt.Errorf("the plan was to %s, but that did not pass the last check", r.current.step))
	}
	if step.Action == planner.Remove && r.BeforeVoterRemoval != nil && !r.prepared && !r.view.Cluster(step.Cluster).Member(step.Member).Learner {
		r.prepared = true
		if err := r.BeforeVoterRemoval(ctx, r.view); err != nil {
			return &ending{outcome: advice.Failed, err: err}
		}
		return nil
	}
	// Telling of the step can block, so it comes before the last check (rule 20).
	if !r.current.announced {
		r.current.announced, r.waitingFor = true, ""
		r.notify(Event{Kind: StepBegan, Step: step})
	}
	if fresh, end := r.fresh(ctx, step); !fresh {
		return end
	}
	return r.take(ctx, step, spec)
}

// holdLocks takes the locks, and reports whether the view was taken under them. If
// it was not, the run must look again, or end.
func (r *run) holdLocks(ctx context.Context, step planner.Step) (held bool, end *ending) {
	if ctx.Err() != nil {
		return false, r.stopped(ctx)
	}
	// Waiting for one more lock may mean letting go of the unclear step's.
	if r.req.NoLock || r.current.unclear != nil {
		return true, nil
	}
	taken, err := r.locks.take(ctx, r.plan.Routes)
	if err != nil {
		return false, r.lockTrouble(ctx, step, err)
	}
	r.justLocked = taken
	return !taken, nil
}

// fresh reports whether the lock is still held and the view is still recent. If
// so, the caller must act before it does anything that can block (rule 20).
func (r *run) fresh(ctx context.Context, step planner.Step) (fresh bool, end *ending) {
	if err := r.locks.verify(ctx, r.plan.Routes); err != nil || ctx.Err() != nil {
		return false, r.lockTrouble(ctx, step, err)
	}
	if r.pauses.pausedSince(r.view.At) {
		return false, nil
	}
	// Over a slow link every round is old. One that took about as long as the last is
	// as good as they get, unless there has been a stall since.
	age, took := time.Since(r.view.At), r.looked.Sub(r.view.At)
	if age > max(maxEvidenceAge, min(r.tooOld*3/2, took*2)) {
		r.tooOld = age
		return false, nil
	}
	return true, nil
}

func (r *run) lockTrouble(ctx context.Context, step planner.Step, err error) *ending {
	switch what := awaited(err); {
	case ctx.Err() != nil:
		return r.stopped(ctx)
	case what != "":
		return r.waitForOthers(ctx, step, what)
	case errors.Is(err, planner.ErrLockLost):
		return &ending{outcome: advice.Waiting, err: err}
	}
	return &ending{outcome: advice.Failed, err: err}
}
