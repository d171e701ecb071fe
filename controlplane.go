package quorate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

var (
	errClosed      = errors.New("the ControlPlane is closed")
	errCallersTurn = errors.New("nothing more can be done")
)

// ControlPlane is a connection to a control plane's etcd clusters. It is made by [New],
// and is safe for concurrent use.
type ControlPlane struct {
	plane        *controlplane.ControlPlane
	policy       planner.Policy
	actor        string
	probeTimeout time.Duration

	// observer holds the session of Observe while no call is using it. Each Apply has
	// its own, so that a long one holds nobody up.
	observer chan *controlplane.Session

	life context.Context //nolint:containedctx // it ends the calls that Close finds under way
	end  context.CancelCauseFunc
	// calls is held for reading by each call, and for writing by Close.
	calls sync.RWMutex
}

// New checks the configuration. It connects to nothing yet, so it is cheap.
func New(config Config) (*ControlPlane, error) {
	plane, err := config.controlPlane()
	if err != nil {
		return nil, err
	}
	cp := &ControlPlane{
		plane:        plane,
		policy:       planner.Policy{MinTolerance: config.MinTolerance, Exact: true},
		actor:        cmp.Or(config.Actor, program()),
		probeTimeout: config.ProbeTimeout,
		observer:     make(chan *controlplane.Session, 1),
	}
	cp.life, cp.end = context.WithCancelCause(context.Background())
	cp.observer <- plane.Open(cp.actor, cp.probeTimeout)
	return cp, nil
}

func program() string {
	path, _ := os.Executable() // the lock still names the host and the process
	return filepath.Base(path)
}

// Close cancels the calls that are under way, waits for them, and drops every
// connection. It may be called again.
func (cp *ControlPlane) Close() {
	if cp == nil || cp.life == nil {
		return
	}
	cp.end(errClosed)
	cp.calls.Lock()
	defer cp.calls.Unlock()
	select {
	case session := <-cp.observer:
		session.Close()
	default:
	}
}

// call runs body with a context that Close also ends.
func (cp *ControlPlane) call(ctx context.Context, body func(context.Context) error) error {
	if cp == nil || cp.life == nil {
		return errors.New("the ControlPlane was not made by New")
	}
	cp.calls.RLock()
	defer cp.calls.RUnlock()
	if cp.life.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(cp.life, func() { cancel(errClosed) })()
	return body(ctx)
}

// Observe probes every member of every cluster. It writes nothing.
//
// The error is nil only if each cluster's member list came from a linearizable read.
// If one did not, the error is a [*Refusal], which is [ErrNoQuorum] if a member says
// that quorum is lost. The state is then returned too, for its findings.
func (cp *ControlPlane) Observe(ctx context.Context) (state *State, err error) {
	err = cp.call(ctx, func(ctx context.Context) error {
		var session *controlplane.Session
		select {
		case session = <-cp.observer:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		defer func() { cp.observer <- session }()
		view, err := session.Look(ctx, cp.anyQuestion)
		if err != nil {
			return err
		}
		state = newState(cp, view)
		return state.unproved()
	})
	return state, err
}

// Apply carries out a plan, and returns nil once it is done.
//
// It takes the lock, and observes and plans again before every step, so an old plan is
// as safe as a new one. It adds, promotes, readdresses and removes no member that the
// plan does not. If the goal has come to need another addition or removal, it refuses
// with the code "not-confirmed". Only the order, and the moves of leadership, follow
// what it finds. Safe steps may have been taken before a refusal.
//
// It waits for the lock, and for a learner to catch up, until ctx ends, so give ctx a
// deadline. It then stops between two steps with [ErrWaiting]. A call that has been sent
// is first given some seconds to settle; if it does not, the error is [ErrUnknown].
//
// It does not wait for a new member's etcd to be started, since that is the caller's
// work. It returns [ErrWaiting] at once, and the next plan has an [ActionStart] step with
// the settings.
func (cp *ControlPlane) Apply(ctx context.Context, plan *Plan) error {
	if plan == nil || plan.state == nil || plan.state.owner != cp {
		return errors.New("the plan was not made from a State of this ControlPlane")
	}
	return cp.call(ctx, func(ctx context.Context) error {
		session := cp.plane.PinnedTo(plan.state.view).Open(cp.actor, cp.probeTimeout)
		defer session.Close()
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		session.Notify = func(e reconcile.Event) {
			if e.Kind == reconcile.Waiting && e.Step.Awaits == planner.ForManualStart {
				stop(errCallersTurn)
			}
		}
		req := plan.request
		req.Confirmed = &plan.confirmed
		view, err := session.Look(ctx, req.Concern)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrWaiting, err) // only the end of ctx fails a look at a fixed inventory
		}
		return resultError(session.Run(ctx, view, req))
	})
}

// resultError is nil only for a run that reached its goal.
func resultError(result reconcile.Result) error {
	err := reword(result.Err)
	switch {
	case result.Outcome == advice.OK:
		return nil
	case result.Outcome == advice.Unsettled:
		err = fmt.Errorf("%w: %w", ErrUnknown, err)
	case result.Outcome == advice.Waiting || errors.Is(result.Err, errCallersTurn):
		err = fmt.Errorf("%w: %w", ErrWaiting, err)
	}
	return join(refusalError(result.View, result.Refusals), err)
}
