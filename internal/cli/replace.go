package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/planner"
)

func (a *app) replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace MEMBER",
		Short: "Give a machine a fresh member, after a lost disk or corrupt data",
		Long: `Give a machine that stays a fresh member of every etcd cluster. quorate removes the
old member, stops etcd, and moves its data aside. Then it adds a learner, starts it
and promotes it. No data is deleted.

Use it for a lost disk, a CORRUPT alarm, or a member that has started a cluster of
its own. The other members must have quorum.

It needs the list of machines, and a way to act on this one: run it there, pass
--ssh, or give the inventory hooks. To continue, run it again with the machine's name.`,
		Example: `  quorate replace cp-2 --ssh
  quorate replace cp-2 -f inventory.yaml --cluster events --yes`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("replace takes one member at a time")
			}
			return someArgs("a member to replace")(cmd, args)
		},
	}
	c := a.changing(cmd, planner.Replace)
	c.hostFlags()
	cmd.ValidArgsFunction = c.complete(memberNames)
	cmd.Flags().StringSliceVar(&c.req.Clusters, "cluster", nil, "replace only the member of these `CLUSTERS`")
	c.completeFlag("cluster", clusterNames)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		c.req.Targets = args
		s, err := c.open(ctx, needInventory, knownClusters(c.req.Clusters...), c.checkHooks)
		if err != nil {
			return err
		}
		defer s.Close()
		s.fleet.Serve(s.Loop)
		return c.execute(ctx, s)
	})
	return cmd
}
