package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/history"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/render"
)

type historyResult struct {
	Records []history.Record `json:"records"`
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Show who changed what, when and why",
		Long: `Show the last 200 steps that quorate took in each etcd cluster, oldest first. They
are stored in that cluster, under /quorate/history/. The controller's steps are there
too. Changes that other tools made are not.

A step is missing if etcd took no writes until its command ended. Without quorum, it
shows what one member has, and exits 4.`,
		Example: `  quorate history
  quorate history -f inventory.yaml --cluster events -o json`,
		Args: noArgs,
	}
	t := a.target(cmd)
	only := cmd.Flags().StringSlice("cluster", nil, "show only these `CLUSTERS`")
	t.completeFlag("cluster", clusterNames)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		s, err := t.open(ctx, knownClusters(*only...))
		if err != nil {
			return err
		}
		defer s.Close()
		view, err := s.look(ctx)
		if err != nil {
			return err
		}
		result := historyResult{Records: []history.Record{}}
		for _, c := range view.Clusters {
			if len(*only) == 0 || slices.Contains(*only, c.Spec.Name) {
				result.Records = append(result.Records, s.showHistory(ctx, c)...)
			}
		}
		t.report.Result = result
		return nil
	})
	return cmd
}

// showHistory reports a cluster's trouble, which is no reason to leave the others out.
func (s *session) showHistory(ctx context.Context, c *membership.Cluster) []history.Record {
	doubt := planner.Unproved(c)
	records, unread, err := s.History(ctx, c)
	if err == nil {
		s.out.History(c.Spec.Name, records)
	}
	for _, why := range unread {
		s.note(render.Warn, why+".")
	}
	switch {
	case doubt != nil && err == nil:
		s.report.Outcome = advice.Worst(s.report.Outcome, advice.Explain(c.View, doubt).Outcome)
		s.note(render.Warn, c.Spec.Name+" has no confirmed quorum. This is one member's copy, which may lack the newest records.")
	case doubt != nil:
		s.fail(advice.Explain(c.View, doubt))
	case err != nil:
		s.fail(err)
	}
	return records
}
