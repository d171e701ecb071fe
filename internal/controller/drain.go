package controller

import (
	"context"
	"errors"
	"slices"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// guardDrains lets at most one drain go ahead, and keeps the other Nodes guarded. It reports
// whether something has changed, and whether something is awaited.
func (w *worker) guardDrains(ctx context.Context, view *membership.View) (changed, pending bool) {
	if w.guards == nil {
		return false, false
	}
	if w.DryRun {
		w.reportDrains(ctx, view, planner.PlanDrains(view, nil, true), nil)
		return false, false
	}
	ctx, cancel := context.WithTimeout(ctx, actTimeout)
	defer cancel()
	pods, err := w.guards.list(ctx)
	if err != nil {
		w.reportGuardFailure(err)
		return false, true
	}
	drains := planner.PlanDrains(view, pods.states(), pods.budget != nil)
	w.reportDrains(ctx, view, drains, pods)

	if drains.Next != nil && w.clearDrain(ctx, view, *drains.Next) {
		changed = true
		drains.Guarded = slices.DeleteFunc(drains.Guarded, func(m *membership.Machine) bool { return m.Name == drains.Next.Machine })
	}
	err = pods.keep(ctx, drains.Guarded)
	changed = changed && err == nil // a guard that cannot be deleted must not make the loop spin
	for _, h := range drains.Renew {
		err = errors.Join(err, w.session.Renew(ctx, h))
	}
	for _, h := range drains.Release {
		failure := w.session.Release(ctx, h)
		if err = errors.Join(err, failure); failure == nil {
			changed = true
			w.report.announce(notice{
				object: w.objectOf(ctx, view.Inventory.Machine(h.Machine)), reason: reasonDrainOver,
				message: "The drain of " + h.Machine + " is over, and it is no longer reserved in " + h.In.Spec.Name,
			})
		}
	}
	if err != nil {
		w.reportGuardFailure(err)
	}
	return changed, drains.Pending || err != nil
}

// clearDrain reserves a cordoned machine, and reports whether its guard may go.
func (w *worker) clearDrain(ctx context.Context, view *membership.View, claim planner.Claim) bool {
	w.session.Notify = func(e reconcile.Event) { w.reportStep(ctx, e) }
	result := w.session.Reserve(ctx, view, claim)
	n := notice{object: w.objectOf(ctx, view.Inventory.Machine(claim.Machine)), reason: reasonDrainHeld, message: "The drain waits: "}
	switch {
	case result.Outcome == advice.OK:
		n.reason, n.message = reasonDrainAllowed, "The drain may go ahead. The machine is reserved, and counts as down until it is uncordoned and healthy"
		for _, gap := range result.Verdict.Unchecked {
			n.message += ". Not checked: " + gap
		}
		w.report.announce(n)
		return true
	case len(result.Refusals) > 0:
		n.message += result.Refusals[0].Error()
	default:
		n.warning, n.message = result.Outcome != advice.Waiting, n.message+result.Err.Error()
	}
	w.report.state(n)
	return false
}

// reportDrains tells why a drain waits. A dry run has no pods.
func (w *worker) reportDrains(ctx context.Context, view *membership.View, drains planner.Drains, pods *guardPods) {
	for _, held := range drains.Held {
		r := advice.Explain(view, held.Refusal)
		n := notice{object: w.objectOf(ctx, held.Machine), warning: true, reason: reasonDrainHeld, message: "The drain waits: ", refusal: r.Code}
		if pods == nil {
			n.message = "The drain would wait: "
		} else if pods.states()[held.Machine.Name] != planner.GuardRunning {
			n.topic, n.message = "unguarded", "Do not stop this machine. No guard runs there to hold its drain up, but "
		}
		if n.message += r.Error(); held.Last {
			n.message += ". To drain it all the same, uncordon it first: one or two machines have no guards"
		}
		w.report.state(n)
	}
	if pods == nil && drains.Next != nil {
		w.report.state(notice{
			object: w.objectOf(ctx, view.Inventory.Machine(drains.Next.Machine)), reason: reasonDryRun, topic: "drain",
			message: "Would reserve it, and let its drain go ahead",
		})
	}
}

func (w *worker) reportGuardFailure(err error) {
	w.report.state(notice{object: w.plane.home(), warning: true, reason: reasonFailed, topic: "drain guard", message: "The drain guard failed: " + err.Error()})
}
