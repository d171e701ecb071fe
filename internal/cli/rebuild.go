package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/recovery"
	"github.com/quorate-etcd/quorate/internal/render"
)

// rebuilding is the state of the rebuild command.
type rebuilding struct {
	*target
	job           recovery.Rebuild
	snapshots     *snapshotReader
	snapshot      string
	skipHashCheck bool
	yes, dryRun   bool
}

func (a *app) rebuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebuild",
		Short: "Make a new cluster from the newest data, when quorum cannot come back",
		Long: `Reach every machine, and show which has the newest data. Then stop etcd on all of
them, make a new cluster from that data, bring the others back as new members, and
compare their hashes. On kubeadm it also restarts the API servers, and checks them.
Members take the inventory's addresses. Old data is moved aside, never deleted.

If the lost members can come back, bring them back instead. Then nothing is lost.

Exits 3 and changes nothing while a cluster has quorum, if a machine cannot be
reached and --gone does not name it, or if it is not clear which data is right.
If it is interrupted, run the same command again.`,
		Example: `  quorate rebuild --ssh --dry-run
  quorate rebuild --gone cp-2 --gone cp-3
  quorate rebuild -f inventory.yaml --ssh --snapshot s3://backups/prod --identity key.txt`,
		Args: noArgs,
	}
	r := &rebuilding{target: a.target(cmd), snapshots: a.snapshotReader(cmd)}
	r.hostFlags()
	f, req := cmd.Flags(), &r.job.Request
	f.Lookup("cluster").Usage = "rebuild only the etcd cluster with this `NAME`"
	f.StringSliceVar(&req.Gone, "gone", nil, "a `MACHINE` that is destroyed, or will stay off; may be repeated")
	f.StringVar(&req.From, "from", "", "use the data of this `MACHINE`, even if it is not the newest")
	f.StringVar(&r.snapshot, "snapshot", "", "if no data survives, start from `SOURCE`: a snapshot (also zip or gzip), one backup, or the newest in a store")
	f.BoolVar(&req.OverData, "over-data", false, "use --snapshot even though machines still have data, which may be newer")
	f.BoolVar(&r.skipHashCheck, "skip-hash-check", false, "accept a snapshot that has no checksum, such as a member/snap/db")
	f.Int64Var(&r.job.Bump, "bump-revision", datadir.DefaultBump, "add `N` to the revision, so that it is higher than any that clients have seen")
	f.BoolVarP(&r.yes, "yes", "y", false, "do not ask for confirmation")
	f.BoolVar(&r.dryRun, "dry-run", false, "run every check and show the plan, but change nothing")
	cmd.PreRunE = func(*cobra.Command, []string) error { return r.checkOwnFlags() }
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error { return r.rebuild(ctx) })
	return cmd
}

func (r *rebuilding) checkOwnFlags() error {
	if err := rejectEmpty(r.cmd, "gone", "from", "snapshot"); err != nil {
		return err
	}
	switch req := r.job.Request; {
	case slices.Contains(req.Gone, ""):
		return errors.New("--gone is empty")
	case r.snapshot != "" && req.From != "":
		return errors.New("--from and --snapshot each name the data to start from. Pass only one")
	case r.snapshot == "" && (req.OverData || r.skipHashCheck):
		return errors.New("--over-data and --skip-hash-check need --snapshot")
	}
	return cmp.Or(datadir.CheckBump(r.job.Bump, 0), checkStore(r.snapshot, downloadFirst), r.snapshots.readFlags())
}

func (r *rebuilding) rebuild(ctx context.Context) error {
	plane, err := r.controlPlane(ctx)
	if err != nil {
		return err
	}
	job := &r.job
	if name := r.snapshots.cluster; name != "" {
		job.Request.Clusters = []string{name}
	}
	plane.Invocation = r.invocation()
	if err := cmp.Or(r.hosts.apply(plane), knownClusters(job.Request.Clusters...)(plane), plane.Hooks.Check()); err != nil {
		return err
	}
	job.Plane, job.Fleet, job.Command, job.ProbeTimeout = plane, fleetOf(plane), r.cmd.CommandPath(), r.probeTimeout
	job.Progress = render.RebuildProgress{Progress: render.NewProgress(r.log)}
	if r.snapshot != "" {
		job.OpenSnapshot = r.openSnapshot
	}
	defer job.Fleet.Close()
	defer job.Close()

	plan, err := r.propose(ctx)
	if plan == nil || err != nil {
		return err
	}
	ctx, cancel := r.bounded(ctx)
	defer cancel()
	r.account(plan, job.Run(ctx, plan))
	return nil
}

// openSnapshot takes one file for one cluster only: nothing in it says whose it is.
func (r *rebuilding) openSnapshot(ctx context.Context, cluster string, alone bool) (*datadir.Source, error) {
	file, err := r.snapshots.choose(ctx, r.snapshot, cluster, !r.yes)
	if err != nil {
		return nil, err
	}
	if file.Record == nil && !alone {
		return nil, errors.New("there are several clusters, and " + file.Path() + " does not say which it is of. Pass --cluster, or a store")
	}
	r.snapshots.introduce(file)
	source, err := file.Open(ctx, r.snapshots.identities, datadir.SnapshotOptions{Bare: r.skipHashCheck})
	return source, datadir.Explain(err)
}

// propose surveys, shows the plan, and asks whether to carry it out. If there is
// nothing to carry out, the plan is nil and the outcome has been reported.
func (r *rebuilding) propose(ctx context.Context) (*planner.RebuildPlan, error) {
	r.note(render.Faint, r.job.Plane.Description)
	r.log.Text(0, render.Faint, "Reading etcd's data on every machine.")
	bounded, cancel := r.bounded(ctx)
	defer cancel()
	plan, err := r.job.Plan(bounded)
	if err != nil {
		if bounded.Err() != nil {
			r.report.Outcome = advice.Waiting
		}
		return nil, err
	}
	r.report.Result, r.report.RebuildSteps = render.RebuildResult(plan, recovery.RebuildResult{}), recovery.Preview(plan.Steps)
	screen := r.out
	if r.output == jsonOutput && !r.dryRun {
		screen = r.log
	}
	screen.Blank()
	screen.RebuildPlan(plan)
	if len(plan.Refusals) > 0 {
		r.refuse(advice.ExplainRebuild(plan))
		r.warn(screen, advice.LeftStopped(plan.Survey, nil)...)
	} else {
		r.warn(screen, append(advice.RebuildWarnings(plan), advice.LeftStopped(plan.Survey, nil)...)...)
		screen.Blank()
	}
	switch {
	case len(plan.Refusals) > 0 || r.dryRun:
		r.out.Text(0, render.Plain, "Nothing was changed.")
		return nil, nil //nolint:nilnil // documented above
	case r.yes:
		return plan, nil
	}
	return plan, r.confirm(ctx, "Run this plan?")
}

func (r *rebuilding) account(plan *planner.RebuildPlan, result recovery.RebuildResult) {
	r.report.View, r.report.RebuildSteps, r.report.Result = result.View, result.Steps, render.RebuildResult(plan, result)
	r.log.Blank()
	if r.report.Outcome = result.Outcome; result.Err != nil {
		r.fail(result.Err)
	}
	r.refuse(result.Refusals)
	r.out.RebuildAccount(result)
	for _, step := range result.Steps {
		r.warn(r.out, step.Warnings...)
	}
	if len(result.Last.Refusals) > 0 {
		r.warn(r.out, advice.LeftStopped(result.Last.Survey, r.job.Request.Done)...)
	}
	if result.Outcome != advice.OK {
		return
	}
	for _, note := range advice.AfterRebuild(result.Last) {
		r.note(render.Warn, note)
	}
}
