package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/render"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait [MEMBER...]",
		Short: "Wait until members are healthy and caught up",
		Long: `Exits 0 once these members are healthy and caught up in every etcd cluster, and 5 at
--timeout. Without names, it waits for every member. It changes nothing.

It also waits while quorum is lost or no member answers, and for a machine of the
inventory that has no member yet. A name that fits nothing is an error.`,
		Example: `  quorate wait
  quorate wait cp-2 --timeout 5m -f inventory.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return someArgs("members")(cmd, args)
		},
	}
	t := a.target(cmd)
	cmd.ValidArgsFunction = t.complete(memberNames)
	cmd.RunE = a.run(func(ctx context.Context, names []string) error {
		s, err := t.open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		ctx, cancel := t.bounded(ctx)
		defer cancel()
		var earlier *membership.View
		var ready planner.Readiness
		view, err := s.Until(ctx, nil, func(view *membership.View) string {
			ready, earlier = planner.Ready(view, earlier, names), view
			return advice.NotReady(view, ready)
		})
		if t.report.View = view; err != nil {
			t.report.Outcome = advice.Waiting
			return err
		}
		if ready.Mistake != nil {
			return advice.Explain(view, ready.Mistake)
		}
		if len(names) == 0 {
			names = memberNames(view)
		}
		t.note(render.Good, "Healthy and caught up: "+strings.Join(names, ", ")+".")
		return nil
	})
	return cmd
}
