package controller

import (
	"context"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

const (
	// defragTimeout bounds one member's turn.
	defragTimeout = 15 * time.Minute
	// defragBackoff follows a defragmentation that failed, as on a full disk. Each try
	// would stall the member's clients again.
	defragBackoff = time.Hour
)

// defragment gives one member its turn, if one is due. The next waits for another look,
// so that its clients have an interval to recover in.
func (w *worker) defragment(ctx context.Context, view *membership.View) {
	if !w.Defrag || time.Now().Before(w.nextDefrag) {
		return
	}
	req := planner.Request{Goal: planner.Goal{Kind: planner.Defragment, Routine: true}, Policy: planner.Policy{MinTolerance: w.MinTolerance}}
	steps := planner.Make(view, req).Steps
	i := slices.IndexFunc(steps, func(s planner.Step) bool { return s.Action == planner.Defrag })
	if i < 0 {
		return
	}
	if w.DryRun {
		w.report.state(notice{object: w.objectOf(ctx, steps[i].Machine), reason: reasonDryRun, topic: steps[i].String(), message: "Would " + describeDefrag(steps[i])})
		return
	}
	ctx, cancel := context.WithTimeout(ctx, defragTimeout)
	defer cancel()
	w.session.Notify = func(e reconcile.Event) { w.reportStep(ctx, e) }
	result := w.session.Run(ctx, view, req)
	w.reportResult(ctx, result, steps[i])
	w.nextDefrag = time.Now().Add(w.Interval)
	if slices.ContainsFunc(result.Steps, func(r reconcile.Record) bool { return r.State == reconcile.Failed }) {
		w.nextDefrag = time.Now().Add(defragBackoff)
	}
}

func describeDefrag(step planner.Step) string {
	return step.String() + ", because " + advice.Reason(step)
}
