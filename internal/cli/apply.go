package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the members match the inventory, one safe step at a time",
		Long: `Show the plan, ask, and then run it. In every etcd cluster, it removes the members
whose machines are gone or leaving, and adds the missing members. After each step
it checks the clusters and plans again.

With --ssh, it starts etcd on each new machine itself. etcd must be set up there.
Any data that the machine has is moved aside first.

Ctrl-C stops it between two steps. To continue, run the same command again.`,
		Example: `  quorate apply -f inventory.yaml
  quorate apply -f inventory.yaml --yes --min-tolerance 1`,
		Args: noArgs,
	}
	c := a.changing(cmd, planner.Converge)
	c.hostFlags()
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error { return c.converge(ctx) })
	return cmd
}

func (c *change) converge(ctx context.Context) error {
	s, err := c.open(ctx, needInventory, c.checkHooks)
	if err != nil {
		return err
	}
	defer s.Close()
	if s.plane.SSH != nil {
		s.fleet.Serve(s.Loop)
	}
	return c.execute(ctx, s)
}

// needInventory makes it an error not to know the machines. With nothing to
// compare the members with, "nothing to do" would be a lie.
func needInventory(plane *controlplane.ControlPlane) error {
	plane.Amend(func(inv *membership.Inventory) error {
		switch {
		case inv.Source != membership.NoInventory:
			return nil
		case len(inv.Unseen) > 0:
			return errors.New(inv.Unseen[0] + ". Run this on a host whose API server works, or pass -f FILE. Otherwise only status, remove, leave and check work")
		}
		if plane.Description != "" {
			return errors.New("there is no inventory. Pass -f FILE, which quorate inventory can write, or on kubespray --ansible-inventory")
		}
		return errors.New("there is no inventory. Pass -f FILE or --platform")
	})
	return nil
}
