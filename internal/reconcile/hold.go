package reconcile

import (
	"context"
	"fmt"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Hold takes the lock, makes the check under it, and only if the check passes
// runs do, still under it.
func (l *Loop) Hold(ctx context.Context, view *membership.View, check func(*membership.View) membership.Verdict, do func(membership.Verdict) error) Result {
	r := &run{Loop: l, req: membership.Request{Confirmed: &membership.Plan{}}, locks: locks{loop: l}, view: view}
	var end *ending
	for end == nil {
		if end = r.holdRound(ctx, check, do); end == nil {
			end = r.observeAgain(ctx)
		}
	}
	return r.finish(ctx, end)
}

func (r *run) holdRound(ctx context.Context, check func(*membership.View) membership.Verdict, do func(membership.Verdict) error) *ending {
	verdict := check(r.view)
	if refusal := r.view.Unlockable(); refusal != nil && len(verdict.Refusals) == 0 {
		verdict.Refusals = membership.Refusals{refusal}
	}
	if len(verdict.Refusals) > 0 {
		return &ending{outcome: verdict.Refusals.Outcome(), refusals: verdict.Refusals}
	}
	r.plan.Routes = verdict.Routes
	r.locks.route(verdict.Routes)
	if fresh, err := r.locks.take(ctx, verdict.Routes); err != nil {
		return r.lockTrouble(ctx, membership.Step{}, err)
	} else if fresh {
		return nil
	}
	return r.onFreshEvidence(ctx, membership.Step{}, func() *ending { return r.doHolding(ctx, verdict, do) })
}

func (r *run) doHolding(ctx context.Context, verdict membership.Verdict, do func(membership.Verdict) error) *ending {
	if err := do(verdict); err != nil && ctx.Err() != nil {
		return &ending{outcome: membership.Waiting, err: err}
	} else if err != nil {
		return &ending{outcome: membership.Failed, err: err}
	}
	if err := r.locks.verify(context.WithoutCancel(ctx), verdict.Routes); err != nil {
		return &ending{outcome: membership.Failed, err: fmt.Errorf("the command ran, but perhaps not alone: %w", err)}
	}
	return &ending{outcome: membership.OK}
}
