package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/membership"
)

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
	cmd.ValidArgsFunction = t.complete(memberNames)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		return t.check(ctx, func(view *membership.View) membership.Verdict { return view.CheckDestroy(args) })
	})
	return cmd
}
