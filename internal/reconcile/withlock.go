package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

const (
	// lockWatch is how often the lock is verified while an act is under way.
	lockWatch = 250 * time.Millisecond
	// returnPatience is how long stopped members are given to return after it.
	returnPatience = 5 * time.Second
)

// An Act is something that may be done only while a check says yes.
type Act struct {
	Check planner.Check
	// NoLock does without the lock.
	NoLock bool
	// Announce, if set, is called once before Do. It may block.
	Announce func(advice.Verdict)
	// Do must not block before it has begun (rule 20).
	Do func() error
	// Temporary is set if the members that the check was about should be back when Do
	// returns. Those that are not are in the result's Warnings.
	Temporary bool
}

// A holding is the state of one call of [Loop.WithLock].
type holding struct {
	*run
	Act
	warnings []advice.Finding
}

// WithLock takes the lock, makes the check under it, moves leadership off the members
// that the act will stop, checks again, and only then does the act, still under it.
func (l *Loop) WithLock(ctx context.Context, view *membership.View, act Act) Result {
	h := &holding{run: l.newRun(view, planner.Request{Policy: planner.Policy{NoLock: act.NoLock}, Progress: planner.Progress{Confirmed: &planner.Plan{}}}), Act: act}
	h.question = act.Check.Concern
	result := h.repeat(ctx, h.holdRound)
	result.Warnings = h.warnings
	return result
}

func (h *holding) holdRound(ctx context.Context) *ending {
	if end := h.confirmSent(ctx); end != nil {
		return end
	}
	verdict := h.Check(h.view)
	if refusal := planner.Unlockable(h.view); refusal != nil && len(verdict.Refusals) == 0 && !h.NoLock {
		verdict.Refusals = []*planner.Refusal{refusal}
	}
	if len(verdict.Refusals) > 0 {
		h.plan.Steps = nil
		return &ending{refusals: verdict.Refusals}
	}
	h.plan = planner.Plan{Steps: verdict.HandOvers, Routes: verdict.Routes}
	h.locks.route(verdict.Routes)
	if len(verdict.HandOvers) > 0 {
		return h.pursue(ctx, verdict.HandOvers[0])
	}
	if held, end := h.holdLocks(ctx, planner.Step{}); !held {
		return end
	}
	if fresh, end := h.fresh(ctx, planner.Step{}); fresh && h.Announce != nil {
		h.Announce(advice.ExplainStop(h.view, verdict))
		h.Announce = nil
	} else if !fresh {
		return end
	}
	if fresh, end := h.fresh(ctx, planner.Step{}); !fresh {
		return end
	}
	return h.do(ctx, verdict)
}

func (h *holding) do(ctx context.Context, verdict planner.Verdict) *ending {
	lost, err := h.watchLock(ctx, h.Do)
	if h.Temporary && h.Ended != nil {
		for _, step := range verdict.Stops() {
			h.Ended(Record{step, map[bool]State{true: Done, false: Failed}[err == nil]})
		}
	}
	if err != nil && ctx.Err() != nil {
		if h.Temporary {
			h.warnings = []advice.Finding{advice.ReturnUnknown(context.Cause(ctx))}
		}
		return &ending{outcome: advice.Waiting, err: err}
	}
	if lost == nil {
		lost = h.locks.verify(context.WithoutCancel(ctx), verdict.Routes)
	}
	if h.Temporary {
		h.awaitReturn(ctx, verdict.Concern.Losing)
	}
	if err == nil && lost != nil {
		err = fmt.Errorf("the command ran, but perhaps not alone: %w", lost)
	}
	if err != nil {
		return &ending{outcome: advice.Failed, err: err}
	}
	return &ending{outcome: advice.OK}
}

// watchLock does an act, and says at once if the lock is lost meanwhile. The act
// is left to finish: half a reboot or upgrade is worse than a whole one.
func (r *run) watchLock(ctx context.Context, act func() error) (lost, err error) {
	done, watched := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(watched)
		for verified := time.Now(); ; {
			select {
			case <-done:
				return
			case <-time.After(lockWatch):
			}
			switch err := r.locks.verify(ctx, r.plan.Routes); {
			case err == nil:
				verified = time.Now()
			case errors.Is(err, planner.ErrLockLost), time.Since(verified) > planner.LockTTL:
				r.notify(Event{Kind: LockLost})
				watched <- err
				return
			}
		}
	}()
	err = act()
	close(done)
	return <-watched, err
}

// awaitReturn gives the stopped members a moment, and warns of those still away.
func (h *holding) awaitReturn(ctx context.Context, stopped []membership.MemberRef) {
	h.question = nil
	for since := time.Now(); ; pause(ctx, since) {
		view, err := h.look(ctx, h.view)
		if err != nil {
			h.warnings = []advice.Finding{advice.ReturnUnknown(err)}
			return
		}
		h.view, h.warnings = view, advice.NotBack(view, stopped)
		if len(h.warnings) == 0 || time.Since(since) > returnPatience {
			return
		}
	}
}
