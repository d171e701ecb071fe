package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the members, how many more can fail, and what to fix",
		Long: `Show each etcd cluster's members and their machines, and how many more voters can
fail. Each problem is listed with the command that fixes it. Nothing is changed.
It needs no inventory, quorum or API server.

Exits 2 if a finding is a warning or critical, and 4 if quorum is lost.`,
		Example: `  quorate status
  quorate status -f inventory.yaml
  quorate status --endpoints https://192.0.2.1:2379 --cacert ca.crt --cert client.crt --key client.key`,
		Args: noArgs,
	}
	t := a.target(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		view, err := t.inspect(ctx, nil)
		if err != nil {
			return err
		}
		a.out.Status(view)
		a.report.Outcome = advice.Status(view)
		for _, f := range advice.Findings(view) {
			if f.Code == advice.CodeUnreachable && a.report.Error == "" {
				a.report.Error = f.Message
				if !a.out.IsTerminal() { // else the finding is on the screen
					a.log.Failure(advice.Failed, errors.New(f.Message))
				}
			}
		}
		return nil
	})
	return cmd
}
