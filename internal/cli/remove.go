package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/planner"
)

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove MEMBER...",
		Short: "Remove the named members from every cluster, if that is safe",
		Long: `Remove members from every etcd cluster. Give a machine's name, host name or
address, or a member's name, hex ID or peer URL. All members on the same machine are
removed.

It is an error if a name matches several members of one cluster. It is also an
error if it matches none, unless the inventory lists that machine or you pass
--ignore-not-found.`,
		Example: `  quorate remove cp-3
  quorate remove 91bc3c398fb3c146 --dry-run --endpoints https://192.0.2.1:2379 --cacert ca.crt --cert client.crt --key client.key
  quorate remove cp-4 cp-5 -f inventory.yaml --yes`,
		Args: someArgs("a member to remove"),
	}
	c := a.changing(cmd, planner.RemoveNamed)
	cmd.ValidArgsFunction = c.complete(memberNames)
	cmd.Flags().BoolVar(&c.req.IgnoreNotFound, "ignore-not-found", false, "succeed if a name matches no member")
	cmd.Flags().StringSliceVar(&c.req.Clusters, "cluster", nil, "remove only from these `CLUSTERS`")
	c.completeFlag("cluster", clusterNames)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		c.req.Targets = args
		s, err := c.open(ctx, knownClusters(c.req.Clusters...))
		if err != nil {
			return err
		}
		defer s.Close()
		return c.execute(ctx, s)
	})
	return cmd
}
