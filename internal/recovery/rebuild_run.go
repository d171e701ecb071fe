package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/host"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// maxSurveyAge is how old a survey may be when the first step is taken (rule 20).
const maxSurveyAge = time.Second

// StepRecord is a step of a rebuild, how far it got, and what came of it.
type StepRecord struct {
	planner.RebuildStep
	State reconcile.State
	// MovedTo is where the step has put a machine's old data.
	MovedTo string
	// Recovered describes the data that it has made.
	Recovered *datadir.Result
	Warnings  []advice.Finding
	// Steps are those that it took to add the members.
	Steps []reconcile.Record
}

// RebuildResult is the account of a rebuild's run.
type RebuildResult struct {
	Outcome advice.Outcome
	// Err says why the run failed or stopped short, if Refusals do not.
	Err      error
	Refusals advice.Refusals
	// Steps are those that were taken, then those that were still planned.
	Steps []StepRecord
	// Last is the last plan that was made, and View the last of the new clusters, if any.
	Last *planner.RebuildPlan
	View *membership.View
}

// Preview returns the records of steps that are not carried out.
func Preview(steps []planner.RebuildStep) []StepRecord {
	return seq.Map(steps, func(s planner.RebuildStep) StepRecord { return StepRecord{RebuildStep: s, State: reconcile.Planned} })
}

// rebuildRun is the state of one call of [Rebuild.Run].
type rebuildRun struct {
	*Rebuild
	RebuildResult
	// session reaches the new clusters, once there are any.
	session *controlplane.Session
}

// Run carries out a plan that [Rebuild.Plan] has made. Wherever it ends, a new plan and
// run go on from there.
func (r *Rebuild) Run(ctx context.Context, plan *planner.RebuildPlan) RebuildResult {
	r.Request.Confirmed = plan
	run := &rebuildRun{Rebuild: r, RebuildResult: RebuildResult{Outcome: advice.OK, Last: plan}}
	err := run.stages(ctx)
	if run.session != nil {
		run.session.Close()
	}
	switch {
	case err == nil:
		return run.RebuildResult
	case errors.Is(err, errReported):
	case ctx.Err() != nil:
		if run.Outcome, run.Err = advice.Waiting, err; !errors.Is(err, context.Cause(ctx)) {
			run.Err = context.Cause(ctx)
		}
	default:
		run.Outcome, run.Err = advice.Failed, err
	}
	left := run.Last.Steps
	if len(left) == 0 {
		left = plan.Steps // a refusal has overtaken these
	}
	run.Steps = append(run.Steps, Preview(seq.Filter(left, func(step planner.RebuildStep) bool {
		return !slices.ContainsFunc(run.Steps, func(taken StepRecord) bool { return taken.Same(step) })
	}))...)
	return run.RebuildResult
}

// errReported ends a run whose result says why already.
var errReported = errors.New("see the result")

func (r *rebuildRun) refuse(refusals advice.Refusals) error {
	r.Outcome, r.Refusals = refusals.Outcome(), refusals
	return errReported
}

// stages takes the steps that one survey is enough for, and then makes another.
func (r *rebuildRun) stages(ctx context.Context) error {
	plan := r.Request.Confirmed
	for fresh := time.Since(r.surveyed) < maxSurveyAge; ; fresh = false {
		if !fresh {
			var err error
			if plan, err = r.replan(ctx); err != nil {
				return err
			}
		}
		if r.Last = plan; len(plan.Refusals) > 0 {
			return r.refuse(advice.ExplainRebuild(plan))
		}
		next := plan.Next()
		for left := next; len(left) > 0; {
			n := 1
			for n < len(left) && left[n].Action == left[0].Action && left[0].Action.Together() {
				n++
			}
			if err := r.takeTogether(ctx, left[:n]); err != nil {
				return err
			}
			left = left[n:]
		}
		if len(next) == len(plan.Steps) {
			return nil
		}
	}
}

func (r *rebuildRun) takeTogether(ctx context.Context, steps []planner.RebuildStep) error {
	if c := steps[0].Cluster; steps[0].Action == planner.RecoverData && c.Data().Stamp != r.Request.Confirmed.Cluster(c.Spec.Name).Data().Stamp {
		r.Progress.Chose(c)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.Progress.Began(steps)
	records, errs := Preview(steps), make([]error, len(steps))
	var wg sync.WaitGroup
	for i := range records {
		wg.Go(func() {
			record := &records[i]
			record.State = reconcile.Done
			if err := r.take(ctx, record); err != nil {
				record.State, errs[i] = reconcile.Failed, fmt.Errorf("could not %s: %w", advice.RebuildStep(record.RebuildStep), err)
			}
		})
	}
	wg.Wait()
	r.Steps, r.Request.Done = append(r.Steps, records...), append(r.Request.Done, steps...)
	r.Progress.Ended(records)
	return errors.Join(errs...)
}

// take carries a step out, and notes in its record what came of it.
func (r *rebuildRun) take(ctx context.Context, step *StepRecord) (err error) {
	var site host.Site
	if step.Site != nil {
		site = r.Fleet.Site(step.Site.Machine, step.Cluster.Spec.Name)
	}
	switch step.Action {
	case planner.StopKubernetes:
		return site.StopKubernetes(ctx)
	case planner.Fence:
		return site.Fence(ctx)
	case planner.RecoverData:
		return r.recover(ctx, site, step)
	case planner.InstallData:
		step.MovedTo, err = site.Install(ctx, step.Site.Disk.Stamp)
		return err
	case planner.SetAside:
		step.MovedTo, err = site.SetAside(ctx, step.Site.Disk.Stamp)
		return err
	case planner.StartFirst:
		return r.startFirst(ctx, site, step.Cluster)
	case planner.AddMembers:
		return r.addMembers(ctx, step)
	case planner.CompareData:
		return r.compare(ctx)
	case planner.StartKubernetes:
		return site.StartKubernetes(ctx)
	case planner.CheckKubernetes:
		return r.awaitAPIServer(ctx, site, step.RebuildStep)
	case planner.DropRecord:
		return r.finish(ctx, site, step.Cluster)
	}
	return fmt.Errorf("%q is not a step of a rebuild", step.Action)
}

func (r *rebuildRun) recover(ctx context.Context, site host.Site, step *StepRecord) error {
	c := step.Cluster
	recovered, err := site.Recover(ctx, host.Recovery{
		Seen: c.Source.Disk.Stamp, Name: c.Settings().Name, Record: c.Record, Bump: r.Bump + max(c.Outrun-c.Data().Revision, 0),
	}, r.snapshots[c.Spec.Name])
	if err == nil {
		step.MovedTo, step.Recovered, step.Warnings = recovered.MovedTo, &recovered.Result, recovered.Warnings
	}
	return err
}
