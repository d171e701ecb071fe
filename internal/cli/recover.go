package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/recovery"
	"github.com/quorate-etcd/quorate/internal/render"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// recovering is the state of the recover command.
type recovering struct {
	*target
	opts        recovery.Options
	snapshots   *snapshotReader
	yes, dryRun bool
}

type recoverResult struct {
	Source datadir.State `json:"source"`
	Output struct {
		Path     string   `json:"path"`
		Name     string   `json:"name"`
		PeerURLs []string `json:"peerURLs"`
	} `json:"output"`
	Recovered *datadir.Result `json:"recovered,omitempty"`
	NextSteps []nextStep      `json:"nextSteps"`
}

type nextStep struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands"`
}

func (a *app) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover (--data-dir DIR | --snapshot SOURCE) --out DIR",
		Short: "Create a one-member cluster from a member's data, when quorum cannot come back",
		Long: `Create a new data directory from a stopped member's data, or from a snapshot. It
has every entry of that member's log, a new cluster ID and a higher revision. Start
the same minor version of etcd on it; no special flag is needed. The source is not
changed. Writes that only the lost members had are gone.

If the lost members can come back, bring them back instead. Then nothing is lost.

Exits 3 and writes nothing if the source is running or damaged, the output exists,
the disk is too small, or the cluster still has quorum. To check quorum, it uses the
connection flags to contact the members that the source lists.`,
		Example: `  quorate recover --data-dir /var/lib/etcd --out /var/lib/etcd-recovered
  quorate recover --data-dir old --out new -f inventory.yaml --etcd-binary /usr/local/bin/etcd
  quorate recover --snapshot backup.db --out new --name cp-1 --peer-url https://192.0.2.1:2380
  quorate recover --snapshot s3://backups/prod --identity key.txt --out new --name cp-1`,
		Args: noArgs,
	}
	r := &recovering{target: a.target(cmd), snapshots: a.snapshotReader(cmd)}
	f := cmd.Flags()
	f.StringVar(&r.opts.DataDir, "data-dir", "", "the stopped member's data `DIR`")
	f.StringVar(&r.opts.WALDir, "wal-dir", "", "that member's log `DIR`, if etcd ran with --wal-dir")
	f.StringVar(&r.opts.Snapshot, "snapshot", "", "recover from `SOURCE` instead: a snapshot (also zip or gzip), one backup, or the newest in a store")
	f.BoolVar(&r.opts.SkipHashCheck, "skip-hash-check", false, "accept a snapshot that has no checksum, such as a member/snap/db")
	f.StringVar(&r.opts.Out, "out", "", "the new data `DIR`, which must not exist")
	f.StringVar(&r.opts.Name, "name", "", "the new member's `NAME` (default: the old member's)")
	f.StringSliceVar(&r.opts.PeerURLs, "peer-url", nil, "the new member's peer `URL` (default: the inventory's, else the old member's)")
	f.Int64Var(&r.opts.Bump, "bump-revision", datadir.DefaultBump, "add `N` to the revision, so that it is higher than any that clients have seen")
	f.StringVar(&r.opts.EtcdBinary, "etcd-binary", "", "replay the log with the etcd binary at `PATH`")
	f.BoolVar(&r.opts.Offline, "offline", false, "do not check that the cluster has lost quorum, for example to practice on a copy")
	f.BoolVarP(&r.yes, "yes", "y", false, "do not ask: every other member is stopped, and will stay stopped")
	f.BoolVar(&r.dryRun, "dry-run", false, "run every check and show the plan, but change nothing")
	cmd.PreRunE = func(*cobra.Command, []string) error { return r.checkOwnFlags() }
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		err := r.recover(ctx)
		if ctx.Err() != nil && err != nil {
			err = fmt.Errorf("%w; %s was not created", context.Cause(ctx), r.opts.Out)
		}
		return datadir.Explain(err)
	})
	return cmd
}

func (r *recovering) checkOwnFlags() error {
	if err := cmp.Or(r.checkFlags(), rejectEmpty(r.cmd, "wal-dir", "name", "peer-url", "etcd-binary")); err != nil {
		return err
	}
	switch {
	case (r.opts.DataDir == "") == (r.opts.Snapshot == ""):
		return errors.New("recover needs either --data-dir or --snapshot")
	case r.opts.Out == "":
		return errors.New("recover needs --out, the new data directory")
	case r.opts.Snapshot != "" && (r.opts.WALDir != "" || r.opts.EtcdBinary != ""):
		return errors.New("a snapshot has no log, so --wal-dir and --etcd-binary cannot be used with --snapshot")
	case r.opts.DataDir != "" && r.opts.SkipHashCheck:
		return errors.New("--skip-hash-check needs --snapshot")
	case r.opts.DataDir != "" && r.snapshots.cluster != "":
		return errors.New("--cluster chooses among backups, so it needs --snapshot")
	}
	return cmp.Or(checkStore(r.opts.Snapshot, downloadFirst), checkLocal(r.opts.DataDir, downloadFirst), checkLocal(r.opts.Out, giveAPath), r.snapshots.readFlags())
}

func (r *recovering) recover(ctx context.Context) error {
	guide, err := platform.NewGuide(r.platform.Platform, r.platform.Root)
	if err != nil {
		return err
	}
	if guide.Name == "" && r.platform.Root != "" {
		// Only the steps have a use for a host of no platform. Other commands reject it.
		r.platform.Root, r.where.Lookup("root").Changed = "", false
	}
	r.quiet = r.opts.Offline // no member is asked, so no password is needed
	job, err := recovery.Open(ctx, r.opts, r.env(guide))
	if err != nil {
		return err
	}
	defer job.Close()
	result := &recoverResult{Source: job.Source(), NextSteps: []nextStep{}}
	r.report.Result = result
	plan, err := job.Plan(ctx)
	if err != nil {
		return err
	}
	result.Output.Path, result.Output.Name, result.Output.PeerURLs = plan.Out, plan.Name, plan.PeerURLs
	if proceed, err := r.propose(ctx, job, plan); !proceed || err != nil {
		return err
	}

	runCtx, cancel := r.bounded(ctx)
	defer cancel()
	r.log.Blank()
	recovered, err := plan.Run(runCtx, func(stage string) { r.log.Text(0, render.Faint, "-> "+stage) })
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w; %s was not created. Pass a longer --timeout", context.Cause(runCtx), plan.Out)
	}
	if err != nil {
		return err
	}
	result.Recovered = &recovered
	steps := job.NextSteps(plan, r.Getenv)
	for _, step := range steps {
		result.NextSteps = append(result.NextSteps, nextStep{step.Text, append([]string{}, step.Commands...)})
	}
	r.out.Blank()
	r.out.Recovered(job.Source(), plan, recovered)
	r.note(render.Warn, "Writes that only the lost members had are gone.")
	if guide.Unread != nil {
		r.note(render.Warn, "These steps may not fit how this host runs etcd: "+guide.Unread.Error()+".")
	}
	r.out.NextSteps(steps)
	return nil
}

// env gives a recovery what the connection flags say.
func (r *recovering) env(guide platform.Guide) recovery.Env {
	return recovery.Env{
		Guide: guide, HasInventory: len(r.files)+len(r.ansibleSources) > 0, ControlPlane: r.controlPlane, ProbeTimeout: r.probeTimeout,
		Warn:         func(text string) { r.note(render.Warn, text) },
		OpenSnapshot: r.openSnapshot,
		Direct: func(ctx context.Context) (etcdadmin.Config, error) {
			flags, ambient, err := r.connections(ctx)
			if err != nil {
				return etcdadmin.Config{}, err
			}
			cfg, _, err := flags.Or(ambient).Resolve(membership.MainCluster)
			return cfg, err
		},
		// recover needs no endpoint, so the commands that it advises may lack one.
		Invocation: func(urls []string) shell.Invocation {
			if len(urls) == 0 || guide.Name != "" || len(r.files) > 0 || len(r.conn.Endpoints) > 0 || r.habits.discovery.Domain != "" || r.Getenv("ETCDCTL_ENDPOINTS") != "" {
				return r.invocation()
			}
			return r.invocation().With("--endpoints", strings.Join(urls, ","))
		},
	}
}

func (r *recovering) openSnapshot(ctx context.Context, location string, opts datadir.SnapshotOptions) (*datadir.Source, error) {
	file, err := r.snapshots.choose(ctx, location, r.snapshots.cluster, !r.yes)
	if err != nil {
		return nil, err
	}
	r.snapshots.introduce(file)
	ctx, cancel := r.bounded(ctx)
	defer cancel()
	source, err := file.Open(ctx, r.snapshots.identities, opts)
	return source, r.cutShort(ctx, err)
}

// propose shows the plan with its warnings, and reports whether to run it.
func (r *recovering) propose(ctx context.Context, job *recovery.Recovery, plan *datadir.Plan) (bool, error) {
	warnings, err := job.Check(ctx, plan)
	if err != nil {
		return false, err
	}
	source := job.Source()
	asking := !r.yes && !r.dryRun
	screen := r.out
	if r.output == jsonOutput && !r.dryRun {
		screen = r.log
	}
	screen.RecoveryPlan(source, plan)
	r.warn(screen, warnings...)
	if r.dryRun {
		r.out.Blank()
		r.out.Text(0, render.Plain, "Nothing was changed.")
	}
	if !asking {
		return !r.dryRun, nil
	}

	screen.Blank()
	var others []string
	for _, m := range source.Members {
		if m.ID != source.MemberID {
			others = append(others, cmp.Or(m.Name, m.ID.String()))
		}
	}
	screen.Text(0, render.Strong, "If the old members get quorum again, two clusters accept writes. Their data cannot be merged.")
	if len(others) > 0 {
		screen.Text(0, render.Strong, "These must stay stopped: "+strings.Join(others, ", ")+".")
	}
	if err := r.confirm(ctx, "Is every other member stopped, and will it stay stopped?"); err != nil {
		return false, err
	}
	// The question may have been open for long, and a machine may have come back.
	_, err = job.Check(ctx, plan)
	return true, err
}
