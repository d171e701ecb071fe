package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
)

func (a *app) checkDestroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy MACHINE...",
		Short: "Check that these machines have no members, so they can be destroyed",
		Long: `Exits 0 if none of these machines has a member, and 3 if one has.

An unknown name may be a typo, so it exits 1. The exception is when every member
is known to be on another machine. An unknown address always exits 1, since a
machine can have several.`,
		Example: `  quorate check destroy cp-4 cp-5 -f inventory.yaml && terraform apply`,
		Args:    someArgs("a machine"),
	}
	t := a.target(cmd)
	cmd.ValidArgsFunction = t.complete(memberNames)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		return t.check(ctx, nil, func(view *membership.View) advice.Verdict {
			return advice.ExplainDestroy(view, deletion.Check(view, args))
		})
	})
	return cmd
}
