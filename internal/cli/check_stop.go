package cli

import (
	"context"
	"errors"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

func (a *app) checkStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop {MACHINE... | --zone ZONE} [-- COMMAND [ARG...]]",
		Short: "Check that every cluster keeps quorum while these machines are down",
		Long: `Exits 0 if every etcd cluster keeps quorum while these machines are down, and 3 if
not. With --zone, a member whose zone is unknown counts as in that zone.

The voters that stay up must be able to elect a leader. The stopped ones must be
able to come back.

Without a COMMAND, the answer is only advice. It is no while someone holds the
lock, but two callers can both get yes.

With a COMMAND, quorate holds the lock during the check and the command. If the
check passes, it moves leadership off these machines and runs the command. The
command should return when the machines are back; quorate warns if they are not.
If the command fails, the exit code is 1.`,
		Example: `  quorate check stop cp-2
  quorate check stop --zone a -f inventory.yaml
  quorate check stop cp-2 -- ssh cp-2 sudo systemctl restart etcd`,
	}
	t := a.target(cmd)
	cmd.ValidArgsFunction = t.complete(memberNames)
	var (
		outage  planner.Outage
		command []string
		noLock  bool
	)
	cmd.Flags().StringVar(&outage.Zone, "zone", "", "check every machine of this `ZONE`")
	cmd.Flags().Var((*tolerance)(&outage.MinTolerance), "min-tolerance", "refuse unless `N` more voters can fail while these are down")
	cmd.Flags().BoolVar(&noLock, "no-lock", false, noLockUsage)
	t.completeFlag("zone", (*membership.View).Zones)
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if outage.Machines, command, err = splitCommand(cmd, args); err != nil {
			return err
		}
		if outage.Zone == "" {
			return someArgs("machines or --zone")(cmd, outage.Machines)
		} else if len(outage.Machines) > 0 {
			return errors.New("give machines or --zone, not both")
		}
		return nil
	}
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		outage.Advisory = len(command) == 0 && !noLock
		check := planner.Check(outage.Check)
		if len(command) > 0 {
			return t.checkAndRun(ctx, reconcile.Act{Check: check, NoLock: noLock}, command)
		}
		return t.check(ctx, check.Concern, func(view *membership.View) advice.Verdict { return advice.ExplainStop(view, check(view)) })
	})
	return cmd
}

func (t *target) checkAndRun(ctx context.Context, act reconcile.Act, command []string) error {
	if _, err := exec.LookPath(command[0]); err != nil {
		return err
	}
	s, err := t.open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, cancel := t.bounded(ctx)
	defer cancel()
	view, err := s.lookFor(ctx, act.Check.Concern)
	if err != nil {
		return err
	}
	t.noteUnseen(view)
	act.Announce, act.Temporary = t.answer, true
	act.Do = func() error { return t.runCommand(ctx, command, nil) }
	result := s.WithLock(ctx, view, act)
	t.record(result)
	t.warn(t.log, result.Warnings...)
	return nil
}
