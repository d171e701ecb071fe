package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/render"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Ask whether something is safe: exit 0 if it is, 3 if it is not",
		Example: `  quorate check stop cp-2
  quorate check destroy cp-4 cp-5`,
		// Without these a mistyped check would print help and exit 0, which a
		// script takes for "safe".
		Args: cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("there is no check %q", args[0])
			}
			return errors.New("check needs to know what to check")
		},
	}
	cmd.AddCommand(
		a.checkStopCommand(),
		a.checkDestroyCommand(),
		a.checkTerraformCommand(),
		a.checkKopsCommand(),
	)
	return cmd
}

// pronounce reports the answer to a check.
func (a *app) pronounce(verdict membership.Verdict) {
	if len(verdict.Refusals) > 0 {
		a.refuse(verdict.Refusals)
		return
	}
	for _, note := range verdict.Notes {
		a.note(render.Good, "Safe: "+note)
	}
}

func (a *app) checkStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop {MACHINE... | --zone ZONE} [-- COMMAND [ARG...]]",
		Short: "Would every cluster keep quorum while these machines are down?",
		Long: `Exit 0 if every etcd cluster keeps quorum while these machines are down, else 3.
With --zone, a member whose zone is unknown is taken to be in it.

Alone, the answer is advice: two callers can both be told yes. With a COMMAND,
the lock is held through the check and the command, which runs only if the check
passes and should return once the machines are back. If it fails, the exit code
is 1.`,
		Example: `  quorate check stop cp-2
  quorate check stop --zone a -f inventory.yaml
  quorate check stop cp-2 -- ssh cp-2 sudo systemctl restart etcd`,
	}
	t := a.target(cmd)
	cmd.ValidArgsFunction = t.completeMembers
	var (
		outage  membership.Outage
		command []string
	)
	cmd.Flags().StringVar(&outage.Zone, "zone", "", "check every machine of this `ZONE`")
	minToleranceFlag(cmd, &outage.MinTolerance, "refuse unless `N` more voters could fail meanwhile")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		outage.Machines = args
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			if outage.Machines, command = args[:dash], args[dash:]; len(command) == 0 {
				return errors.New("there is no command after --")
			}
		}
		if outage.Zone == "" {
			return someArgs("machines or --zone")(cmd, outage.Machines)
		} else if len(outage.Machines) > 0 {
			return errors.New("give machines or --zone, not both")
		}
		return nil
	}
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		check := func(view *membership.View) membership.Verdict { return view.CheckStop(outage) }
		if len(command) > 0 {
			return t.checkAndRun(ctx, check, command)
		}
		return t.check(ctx, check)
	})
	return cmd
}

// check answers a check from one look at the control plane.
func (t *target) check(ctx context.Context, check func(*membership.View) membership.Verdict) error {
	view, err := t.inspect(ctx)
	if err != nil {
		return err
	}
	t.admitBlindSpots(view)
	t.pronounce(check(view))
	return nil
}

func (t *target) checkAndRun(ctx context.Context, check func(*membership.View) membership.Verdict, command []string) error {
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
	view, err := s.look(ctx)
	if err != nil {
		return err
	}
	t.admitBlindSpots(view)
	t.record(s.Hold(ctx, view, check, func(verdict membership.Verdict) error {
		t.pronounce(verdict)
		child := exec.CommandContext(ctx, command[0], command[1:]...)
		child.Stdin, child.Stdout, child.Stderr = t.In, t.Out, t.Err
		if t.output == jsonOutput {
			child.Stdout = t.Err
		}
		child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
		child.WaitDelay = 10 * time.Second
		if err := child.Run(); err != nil {
			return fmt.Errorf("%s: %w", command[0], errors.Join(context.Cause(ctx), err))
		}
		return nil
	}))
	return nil
}

func (a *app) checkDestroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy MACHINE...",
		Short: "Are these machines out of every cluster, so that they can be destroyed?",
		Long: `Exit 0 if none of these machines holds a member any more, else 3.

A name that nothing knows may be a typo, and exits 1, unless every member is
known to be on some other machine.`,
		Example: `  quorate check destroy cp-4 cp-5 -f inventory.yaml && terraform apply`,
		Args:    someArgs("a machine"),
	}
	t := a.target(cmd)
	cmd.ValidArgsFunction = t.completeMembers
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		return t.check(ctx, func(view *membership.View) membership.Verdict { return view.CheckDestroy(args) })
	})
	return cmd
}
