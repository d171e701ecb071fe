package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/render"
)

// A rescue is one run of recover.
type rescue struct {
	*target
	opts                      datadir.Options
	dataDir, walDir, snapshot string
	skipHashCheck, offline    bool
	yes, dryRun               bool
	// way is kept, since finding it may read standard input or ask for a password.
	way *etcdadmin.Config
}

type rescueResult struct {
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
		Use:   "recover (--data-dir DIR | --snapshot FILE) --out DIR",
		Short: "Build a one-member cluster from a survivor's data, after quorum is lost for good",
		Long: `Build a new data directory from a stopped member's, or from a snapshot. It holds
every entry of that member's log, under a new cluster ID and a raised revision,
and starts with no special flag under the same minor version of etcd. The source
is only read. Writes that only lost members held are gone.

If the lost members can come back, bring them back instead: that loses nothing.

Exits 3, having written nothing, if the source is running or damaged, the output
exists or does not fit, or the cluster still has quorum. For that check it probes
the members that the source lists, with the connection flags.`,
		Example: `  quorate recover --data-dir /var/lib/etcd --out /var/lib/etcd-recovered
  quorate recover --data-dir old --out new -f inventory.yaml --etcd-binary /usr/local/bin/etcd
  quorate recover --snapshot backup.db --out new --name cp-1 --peer-url https://192.0.2.1:2380`,
		Args: noArgs,
	}
	r := &rescue{target: a.target(cmd)}
	f := cmd.Flags()
	f.StringVar(&r.dataDir, "data-dir", "", "the stopped survivor's data `DIR`")
	f.StringVar(&r.walDir, "wal-dir", "", "the survivor's log `DIR`, if etcd ran with --wal-dir")
	f.StringVar(&r.snapshot, "snapshot", "", "recover from this snapshot `FILE` instead, which may be in a zip or gzip file")
	f.BoolVar(&r.skipHashCheck, "skip-hash-check", false, "accept a snapshot that has no checksum, such as a member/snap/db")
	f.StringVar(&r.opts.Out, "out", "", "the new data `DIR`, which must not exist")
	f.StringVar(&r.opts.Name, "name", "", "the new member's `NAME` (default: the survivor's)")
	f.StringSliceVar(&r.opts.PeerURLs, "peer-url", nil, "the new member's peer `URL` (default: the inventory's, else the survivor's)")
	f.Int64Var(&r.opts.Bump, "bump-revision", datadir.DefaultBump, "add `N` to the revision, to pass any that clients have seen")
	f.StringVar(&r.opts.EtcdBinary, "etcd-binary", "", "have the etcd at `PATH` replay the log, by its own rules")
	f.BoolVar(&r.offline, "offline", false, "do not check that the cluster has lost quorum, as when rehearsing on a copy")
	f.BoolVarP(&r.yes, "yes", "y", false, "do not ask: every other member is stopped, and will stay so")
	f.BoolVar(&r.dryRun, "dry-run", false, "make every check, show what would be done, and stop")
	cmd.PreRunE = func(*cobra.Command, []string) error { return r.checkOwnFlags() }
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		err := r.recover(ctx)
		if ctx.Err() != nil && err != nil {
			err = fmt.Errorf("%w; %s was not made", context.Cause(ctx), r.opts.Out)
		}
		return datadir.Explain(err)
	})
	return cmd
}

func (r *rescue) checkOwnFlags() error {
	if err := cmp.Or(r.checkFlags(), rejectEmpty(r.cmd, "wal-dir", "name", "peer-url", "etcd-binary")); err != nil {
		return err
	}
	switch {
	case (r.dataDir == "") == (r.snapshot == ""):
		return errors.New("recover needs either --data-dir or --snapshot")
	case r.opts.Out == "":
		return errors.New("recover needs --out, the new data directory")
	case r.snapshot != "" && (r.walDir != "" || r.opts.EtcdBinary != ""):
		return errors.New("a snapshot has no log, so --wal-dir and --etcd-binary do not go with --snapshot")
	case r.dataDir != "" && r.skipHashCheck:
		return errors.New("--skip-hash-check goes with --snapshot")
	}
	return cmp.Or(checkLocal(r.snapshot, downloadFirst), checkLocal(r.dataDir, downloadFirst), checkLocal(r.opts.Out, giveAPath))
}

func (r *rescue) recover(ctx context.Context) error {
	guide, err := platform.NewGuide(r.platform.Platform, r.platform.Root)
	if err != nil {
		return err
	}
	if guide.Name == "" && r.platform.Root != "" {
		// Only the steps have a use for a host of no platform. Other commands reject it.
		r.platform.Root, r.where.Lookup("root").Changed = "", false
	}
	source, err := r.openSource(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	result := &rescueResult{Source: source.State, NextSteps: []nextStep{}}
	r.report.Result = result
	if !guide.Native() {
		if err := r.takeInventoryAddress(ctx, source); err != nil {
			return err
		}
	}
	plan, err := source.Plan(ctx, r.opts)
	if err != nil {
		return err
	}
	result.Output.Path, result.Output.Name, result.Output.PeerURLs = plan.Out, plan.Name, plan.PeerURLs
	if proceed, err := r.propose(ctx, guide, source.State, plan); !proceed || err != nil {
		return err
	}

	runCtx, cancel := r.bounded(ctx)
	defer cancel()
	r.log.Blank()
	recovered, err := plan.Run(runCtx, func(stage string) { r.log.Text(0, render.Faint, "-> "+stage) })
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w; %s was not made. Give a longer --timeout", context.Cause(runCtx), plan.Out)
	}
	if err != nil {
		return err
	}
	result.Recovered = &recovered
	steps := r.nextSteps(guide, source.State, plan)
	for _, step := range steps {
		result.NextSteps = append(result.NextSteps, nextStep{step.Text, append([]string{}, step.Commands...)})
	}
	r.out.Blank()
	r.out.Recovered(source.State, plan, recovered)
	r.note(render.Warn, "Writes that only the lost members held are gone.")
	if guide.Unread != nil {
		r.note(render.Warn, "These steps may not fit the way in which this host runs etcd: "+guide.Unread.Error()+".")
	}
	r.out.NextSteps(steps)
	return nil
}

func (r *rescue) nextSteps(guide platform.Guide, source datadir.State, plan *datadir.Plan) []membership.Remedy {
	made := layout.Recovered{
		Out: plan.Out, Name: plan.Name, PeerURLs: plan.PeerURLs, ClientURLs: recoveredURLs(source, plan),
		SourceDir: r.dataDir, WALDir: r.walDir,
	}
	made.Invocation = r.invocationAt(guide, guide.ClientURLs(made))
	return guide.Steps(made, r.Getenv)
}

func (r *rescue) openSource(ctx context.Context) (*datadir.Source, error) {
	if r.snapshot != "" {
		return datadir.OpenSnapshot(ctx, r.snapshot, datadir.SnapshotOptions{Bare: r.skipHashCheck, Scratch: filepath.Dir(filepath.Clean(r.opts.Out))})
	}
	return datadir.OpenDirectory(ctx, r.dataDir, r.walDir)
}

// propose checks that quorum is lost, shows the plan with all that speaks
// against it, and reports whether there is leave to carry it out.
func (r *rescue) propose(ctx context.Context, guide platform.Guide, source datadir.State, plan *datadir.Plan) (bool, error) {
	warnings, err := r.checkAbandoned(ctx, guide, source)
	if err != nil {
		return false, err
	}
	warnings = append(warnings, plan.Warnings...)
	if guide.Native() {
		warnings = append(warnings, membership.Finding{
			Code: membership.CodeNativeProcedure, Severity: membership.Warning,
			Message: fmt.Sprintf("%s manages etcd's directory itself, and will not run this output", guide.Name),
			Remedy:  membership.Remedy{Text: "The output is a safe copy. The platform's own procedure is shown at the end"},
		})
	}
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
	screen.Text(0, render.Strong, "If old members regain quorum, they accept writes beside the new cluster, and the two cannot merge.")
	if len(others) > 0 {
		screen.Text(0, render.Strong, "These must stay stopped: "+strings.Join(others, ", ")+".")
	}
	if err := r.confirm(ctx, "Is every other member stopped, and will it stay so?"); err != nil {
		return false, err
	}
	// The question may have stood for long, and a machine may have come back.
	_, err = r.checkAbandoned(ctx, guide, source)
	return true, err
}
