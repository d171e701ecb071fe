package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show the steps that apply would take",
		Long: `Show the steps that would make the members match the inventory. Each step has its
reason, and the number of voters after it. Nothing is changed.

Exits 3 if the change is not safe.`,
		Example: `  quorate plan -f inventory.yaml
  quorate plan -f inventory.yaml --detailed-exitcode -o json`,
		Args: noArgs,
	}
	c := a.planning(cmd, planner.Converge)
	c.dryRun = true
	c.hostFlags()
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit 2 if members would be changed")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		if err := c.converge(ctx); err != nil {
			return err
		}
		if *detailed && c.shown.ChangesMembership() {
			a.report.Outcome = advice.Worst(a.report.Outcome, advice.Attention)
		}
		return nil
	})
	return cmd
}
