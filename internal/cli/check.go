package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check if an action is safe: exits 0 if it is, and 3 if not",
		Example: `  quorate check stop cp-2
  quorate check destroy cp-4 cp-5`,
		// Without these a mistyped check would print help and exit 0, which a
		// script takes for "safe".
		Args: cobra.ArbitraryArgs,
		// The flags of a mistyped check are not the mistake.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			var checks []string
			for _, sub := range cmd.Commands() {
				checks = append(checks, sub.Name())
			}
			if len(args) > 0 {
				return fmt.Errorf("there is no check %q; the checks are %s", args[0], strings.Join(checks, ", "))
			}
			return fmt.Errorf("check needs to know what to check: %s", strings.Join(checks, ", "))
		},
	}
	cmd.AddCommand(
		a.checkStopCommand(),
		a.checkDestroyCommand(),
		a.checkDataCommand(),
		a.checkUpgradeCommand(),
		a.checkTerraformCommand(),
		a.checkKopsCommand(),
	)
	return cmd
}

// check answers a check from one look at the control plane.
func (t *target) check(ctx context.Context, question membership.Question, check func(*membership.View) advice.Verdict) error {
	view, err := t.inspect(ctx, question)
	if err != nil {
		return err
	}
	t.noteUnseen(view)
	t.answer(check(view))
	return nil
}
