package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/planner"
)

// defragTimeout leaves room for five large databases on slow disks.
const defragTimeout = time.Hour

func (a *app) defragCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "defrag [MEMBER...]",
		Short: "Give unused database space back, or end a NOSPACE alarm",
		Long: `Defragment the members that have much to gain, or the named ones, one at a time. The
leader goes last, after it has handed over. A member serves no client during its
turn, and needs free disk space for a copy of its data.

Under a NOSPACE alarm it defragments every voter, disarms the alarm, and proves that
a write works. It exits 3, and leaves the alarm, if the data still fills the quota.

--compact first drops every old revision, for good. Current values are kept. Clients
that watch from an old revision must list again, as Kubernetes does by itself.`,
		Example: `  quorate defrag
  quorate defrag --compact --yes
  quorate defrag cp-2 -f inventory.yaml --cluster events`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return someArgs("members")(cmd, args)
		},
	}
	c := a.rolling(cmd, planner.Defragment, defragTimeout)
	// The member keeps its process and its connections, so there is nothing to settle.
	c.req.Hold, cmd.Flag("hold").DefValue = 0, "0"
	cmd.Flags().BoolVar(&c.req.Compact, "compact", false, "first drop all old revisions, and then defragment every voter")
	cmd.Flags().StringSliceVar(&c.req.Clusters, "cluster", nil, "defragment only these `CLUSTERS`")
	c.completeFlag("cluster", clusterNames)
	cmd.ValidArgsFunction = c.complete(memberNames)
	cmd.RunE = a.run(func(ctx context.Context, names []string) error {
		c.req.Targets = names
		s, err := c.open(ctx, knownClusters(c.req.Clusters...))
		if err != nil {
			return err
		}
		defer s.Close()
		return c.execute(ctx, s)
	})
	return cmd
}
