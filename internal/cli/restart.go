package cli

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// restartTimeout leaves room for five machines to reboot.
const restartTimeout = time.Hour

func (a *app) restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart [MACHINE...] [-- COMMAND [ARG...]]",
		Short: "Restart etcd on one machine after another, without losing quorum",
		Long: `Restart etcd on these machines, or on all. Members that are down go first, then the
followers. The leader goes last, after it has handed over. A machine's turn ends when
its etcd is a new process, has caught up, and has stayed healthy for --hold. If one
does not come back, no other is touched.

With a COMMAND, quorate runs that here instead, once for each machine. It gets
QUORATE_MACHINE, QUORATE_ADDRESS, QUORATE_ZONE and QUORATE_CLUSTER. It must make
etcd restart there, as an upgrade or a reboot does, and need not wait for that.

If you run it again, it starts a member that was left stopped, and then gives every
named machine its turn again.`,
		Example: `  quorate restart --ssh
  quorate restart cp-2 -f inventory.yaml --yes
  quorate restart -- sh -c 'ssh "$QUORATE_ADDRESS" sudo systemctl reboot'`,
	}
	c := a.rolling(cmd, planner.RestartEach, restartTimeout)
	c.hostFlags()
	cmd.ValidArgsFunction = c.complete(memberNames)
	var command []string
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if c.req.Targets, command, err = splitCommand(cmd, args); err == nil && len(c.req.Targets) > 0 {
			err = someArgs("machines")(cmd, c.req.Targets)
		}
		return err
	}
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error { return c.restart(ctx, command) })
	return cmd
}

// rolling gives a command the flags of one that takes members out of service in turn.
func (a *app) rolling(cmd *cobra.Command, goal planner.GoalKind, timeout time.Duration) *change {
	c := a.planning(cmd, goal)
	c.confirmFlags()
	cmd.Flags().BoolVar(&c.req.AllowDowntime, "allow-downtime", false, "continue although a cluster of one or two voters has no quorum meanwhile")
	spanFlag(cmd.Flags(), &c.req.Hold, "hold", planner.DefaultHold, "how long a member must stay healthy before the next one's turn")
	c.timeout, cmd.Flag("timeout").DefValue = timeout, timeout.String()
	return c
}

func (c *change) restart(ctx context.Context, command []string) error {
	if c.req.ByCommand = len(command) > 0; c.req.ByCommand {
		if _, err := exec.LookPath(command[0]); err != nil {
			return err
		}
	}
	s, err := c.open(ctx, c.checkHooks)
	if err != nil {
		return err
	}
	defer s.Close()
	if s.plane.Self != nil {
		c.req.Self = *s.plane.Self
	}
	if c.req.ByCommand {
		s.Hook = func(ctx context.Context, step planner.Step) error {
			return c.runCommand(ctx, command, inventory.Environment(os.Environ(), step))
		}
	} else {
		s.fleet.OnlyRestarts = true
		s.fleet.Serve(s.Loop)
	}
	if err := c.execute(ctx, s); err != nil {
		return err
	}
	c.offerTheRest(command)
	return nil
}

// offerTheRest says how to go on without the machines that have had their turn.
func (c *change) offerTheRest(command []string) {
	var rest []string
	begun := false
	for _, step := range c.report.Steps {
		if step.Action == planner.Await && step.State == reconcile.Done {
			begun = true
		} else if step.Action == planner.Await && !slices.Contains(rest, step.Machine.Name) {
			rest = append(rest, step.Machine.Name)
		}
	}
	if !begun || len(rest) == 0 {
		return
	}
	c.cmd.Flags().Visit(func(f *pflag.Flag) {
		if c.where.Lookup(f.Name) == nil && f.Name != "yes" && f.Name != "output" {
			rest = append(rest, strings.TrimSuffix("--"+f.Name+"="+f.Value.String(), "=true"))
		}
	})
	remedy := advice.RestartTheRest(c.report.View, rest, command)
	c.report.Notes = append(c.report.Notes, remedy.String())
	c.out.Remedy(0, remedy)
}
