package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show the path from today's membership to the inventory",
		Long: `Show every step from today's membership to the inventory, with its reason and the
voters that it leaves. It writes nothing. Exits 3 if the path is not safe.`,
		Example: `  quorate plan -f inventory.yaml
  quorate plan -f inventory.yaml --detailed-exitcode -o json`,
		Args: noArgs,
	}
	c := a.planning(cmd, membership.Converge)
	c.dryRun = true
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit 2 if membership would change")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		if err := c.converge(ctx, inventory.DefaultHookTimeout); err != nil {
			return err
		}
		if *detailed && changesMembership(a.report.Steps) {
			a.report.Outcome = membership.Worst(a.report.Outcome, membership.Attention)
		}
		return nil
	})
	return cmd
}

func changesMembership(records []reconcile.Record) bool {
	var plan membership.Plan
	for _, r := range records {
		plan.Steps = append(plan.Steps, r.Step)
	}
	return plan.ChangesMembership()
}

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make membership match the inventory, one safe step at a time",
		Long: `Show the plan, ask, and then walk it: remove the members whose machines are gone
or leaving, and add those that are missing, in every etcd cluster. Everything is
observed and planned again after each step.

Ctrl-C stops between two steps. No progress is stored: to resume, run the same
command again.`,
		Example: `  quorate apply -f inventory.yaml
  quorate apply -f inventory.yaml --yes --min-tolerance 1`,
		Args: noArgs,
	}
	c := a.changing(cmd, membership.Converge)
	hookTimeout := cmd.Flags().Duration("hook-timeout", inventory.DefaultHookTimeout, "how long one run of a hook may take")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error { return c.converge(ctx, *hookTimeout) })
	return cmd
}

func (c *change) converge(ctx context.Context, hookTimeout time.Duration) error {
	if hookTimeout <= 0 {
		return errors.New("--hook-timeout must be above zero")
	}
	s, err := c.open(ctx, needInventory, func(plane *controlplane.ControlPlane) error {
		plane.Hooks.Timeout = hookTimeout
		if c.dryRun {
			return nil // a plan may be made where the hooks are not installed
		}
		return plane.Hooks.Check()
	})
	if err != nil {
		return err
	}
	defer s.Close()
	return c.execute(ctx, s)
}

// needInventory makes it an error not to know the machines. With nothing to
// compare the members with, "nothing to do" would be a lie.
func needInventory(plane *controlplane.ControlPlane) error {
	list := plane.Inventory
	plane.Inventory = func(ctx context.Context) (membership.Inventory, error) {
		inv, err := list(ctx)
		switch {
		case err != nil || inv.Source != membership.NoInventory:
			return inv, err
		case len(inv.Unseen) > 0:
			return inv, errors.New(inv.Unseen[0] + ". Without it only status, remove, leave and check work")
		}
		return inv, errors.New("there is no inventory; pass -f FILE or --platform")
	}
	return nil
}
