package recovery

import (
	"context"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/host"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// Rebuild makes new clusters of a control plane that has lost quorum: survey the
// machines, plan, take the steps that the survey is enough for, and survey again.
// What to do is always the planner's decision. Call Plan, then Run, then Close.
type Rebuild struct {
	Plane   *controlplane.ControlPlane
	Fleet   *host.Fleet
	Request planner.RebuildRequest
	// OpenSnapshot, if set, gives the snapshot that a cluster starts from. alone is set
	// if no other cluster is in question.
	OpenSnapshot func(ctx context.Context, cluster string, alone bool) (*datadir.Source, error)
	// Bump is how far the new revision lies beyond every known one.
	Bump int64
	// Command describes this process to those who wait for its lock.
	Command      string
	ProbeTimeout time.Duration
	Progress     RebuildProgress

	// inventory is read once, since that may wait for an API server that is down.
	inventory *membership.Inventory
	snapshots map[string]*datadir.Source
	// last is the latest survey, and surveyed when it was complete.
	last     *membership.Survey
	surveyed time.Time
}

// RebuildProgress hears of a run as it goes.
type RebuildProgress interface {
	// Began is given steps that are taken together, and Ended the same steps.
	Began([]planner.RebuildStep)
	Ended([]StepRecord)
	// Chose is called when data is about to be recovered that the plan did not show.
	Chose(*planner.ClusterRebuild)
	// Notify hears of waits, and of the steps by which members are added.
	Notify(reconcile.Event)
}

// Plan surveys the control plane, and changes nothing.
func (r *Rebuild) Plan(ctx context.Context) (*planner.RebuildPlan, error) {
	inv, err := r.Plane.Inventory(ctx)
	if err != nil {
		return nil, err
	}
	inv.Invocation, r.inventory = r.Plane.Invocation, &inv
	if inv.Platform.OwnsEtcd {
		return new(planner.Rebuild(&membership.Survey{Inventory: inv}, r.Request)), nil
	}
	if len(r.Request.Clusters) > 0 {
		inv.Clusters = slices.DeleteFunc(slices.Clone(inv.Clusters), func(c membership.ClusterSpec) bool { return !slices.Contains(r.Request.Clusters, c.Name) })
	}
	if inv.Source != membership.Declared {
		if err := r.findMachines(ctx); err != nil {
			return nil, err
		}
	}
	plan, err := r.replan(ctx)
	if err != nil || r.OpenSnapshot == nil || len(plan.Kept) == len(inv.Clusters) {
		return plan, err
	}
	r.snapshots = map[string]*datadir.Source{}
	for _, c := range plan.Survey.Clusters {
		if slices.Contains(plan.Kept, c) {
			continue
		}
		snapshot, err := r.OpenSnapshot(ctx, c.Spec.Name, len(inv.Clusters) == 1)
		if err != nil {
			return nil, err
		}
		r.snapshots[c.Spec.Name] = snapshot
		if _, err := snapshot.Inspect(ctx); err != nil {
			return nil, err
		}
	}
	return r.replan(ctx)
}

func (r *Rebuild) replan(ctx context.Context) (*planner.RebuildPlan, error) {
	survey := r.survey(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r.last, r.surveyed = survey, time.Now()
	return new(planner.Rebuild(survey, r.Request)), nil
}

// Close releases the snapshots.
func (r *Rebuild) Close() {
	for _, snapshot := range r.snapshots {
		snapshot.Close()
	}
}
