package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/platform/kops/terraform"
)

func (a *app) checkTerraformCommand() *cobra.Command {
	var harmless []string
	cmd := &cobra.Command{
		Use:   "terraform PLAN.json",
		Short: "Does this Terraform plan keep the volumes and groups of every listed member?",
		Long: `Read the output of terraform show -json for a kops cluster, from a file or from
standard input (-), and compare it with the live member lists.

Exit 3 if the plan deletes or replaces the etcd volume or the control-plane group
of a member that is still listed, else 0. A plan of another cluster exits 1, and so
does one with a change that quorate does not understand, until --harmless names it.`,
		Example: `  terraform plan -out plan.bin
  terraform show -json plan.bin | quorate check terraform - --platform kops && terraform apply plan.bin`,
		Args: cobra.MatchAll(someArgs("a plan in JSON"), cobra.MaximumNArgs(1)),
	}
	cmd.Flags().StringArrayVar(&harmless, "harmless", nil, "accept a change that quorate does not understand, by `RESOURCE` address or type (may be repeated)")
	t := a.target(cmd)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if args[0] == document.Stdin && slices.Contains(t.files, document.Stdin) {
			return errors.New("the plan and -f cannot both be standard input")
		}
		// The plan is read first, so that the member lists are as fresh as can be.
		plan, err := terraform.Read(args[0], a.stdin(args[0]))
		if err != nil {
			return err
		}
		return t.check(ctx, nil, func(view *membership.View) advice.Verdict { return kops.CheckPlan(plan, view, harmless) })
	})
	return cmd
}
