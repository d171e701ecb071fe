package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/render"
	"github.com/quorate-etcd/quorate/internal/upgrade"
)

func (a *app) checkUpgradeCommand() *cobra.Command {
	var to planner.Release
	cmd := &cobra.Command{
		Use:   "upgrade VERSION",
		Short: "Check that etcd may be upgraded to this version now",
		Long: `Exits 0 if every etcd cluster may go to that version of etcd now. Otherwise it exits 3
and lists each obstacle: a skipped minor version, a patch that is too old, a member
that is not healthy, a downgrade in progress, or a flag that was removed. It changes
nothing.

Flags are checked on this host, and with --ssh on the others.

From etcd 3.5 to 3.6, it also looks for old members that would return. For that it
copies each member's database, one at a time, to a temporary file in $TMPDIR.`,
		Example: `  quorate check upgrade 3.6.17
  quorate check upgrade v3.7.4 -f inventory.yaml`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return errors.New("check upgrade needs one version of etcd, such as 3.6.17")
			}
			to, err = planner.ParseRelease(args[0])
			return err
		},
	}
	t := a.target(cmd)
	t.hostFlags()
	cmd.Flag("hook-timeout").Hidden = true // it runs no hook
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		s, err := t.open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		ctx, cancel := t.bounded(ctx)
		defer cancel()
		view, err := s.look(ctx)
		if err != nil {
			return err
		}
		s.fleet.OnlyRestarts = true
		examiner := upgrade.Examiner{Session: s.Session, Hosts: s.fleet, Began: func(m *membership.MemberState) func(done, total uint64) {
			t.log.Textf(0, render.Strong, "-> read the database of %s in %s", m.Label(), m.Ref().Cluster)
			return render.NewMeter(t.log).Update
		}}
		evidence := examiner.Examine(ctx, view, to)
		if ctx.Err() != nil {
			t.report.Outcome = advice.Waiting
			return context.Cause(ctx)
		}
		// Copying the databases can take minutes.
		if view, err = s.look(ctx); err != nil {
			return err
		}
		t.answer(advice.ExplainUpgrade(view, evidence))
		return nil
	})
	return cmd
}
