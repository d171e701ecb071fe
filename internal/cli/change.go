package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/render"
)

const noLockUsage = "do not take the lock; an etcd alarm makes it impossible to take"

// A change is a command that plans: it shows the plan, asks, and carries it out.
type change struct {
	*target
	req         membership.Request
	yes, dryRun bool
	snapshotDir string
	// shown is the plan that was proposed.
	shown membership.Plan
}

// planning gives a command the flags that shape a plan.
func (a *app) planning(cmd *cobra.Command, goal membership.Goal) *change {
	c := &change{target: a.target(cmd), req: membership.Request{Goal: goal}}
	if goal != membership.Join {
		cmd.Flags().Var((*tolerance)(&c.req.MinTolerance), "min-tolerance", minToleranceUsage)
	}
	if goal == membership.Converge || goal == membership.Join {
		cmd.Flags().BoolVar(&c.req.ReplaceAll, "replace-all", false, "continue even if no member matches any machine")
	}
	cmd.Flags().BoolVar(&c.req.NoLock, "no-lock", false, noLockUsage)
	return c
}

// changing adds the flags of a command that carries its plan out.
func (a *app) changing(cmd *cobra.Command, goal membership.Goal) *change {
	c := a.planning(cmd, goal)
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask for confirmation")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show the plan, but change nothing")
	if goal != membership.Join {
		cmd.Flags().StringVar(&c.snapshotDir, "snapshot-dir", "", "save a snapshot of each cluster in `DIR` before the first voter is removed")
	}
	return c
}

// propose observes, shows the plan, and asks whether to carry it out. If there is
// nothing to carry out, the plan is nil and the outcome has been reported.
func (c *change) propose(ctx context.Context, s *session) (*membership.Plan, error) {
	view, err := s.lookFor(ctx, c.req.Concern)
	if err != nil {
		return nil, err
	}
	c.noteUnseen(view)
	plan := view.Plan(c.req)
	c.shown = plan
	c.report.Steps, c.report.Warnings = reconcile.Preview(view, plan).Steps, plan.Warnings
	if plan.Note != "" {
		c.report.Notes = append(c.report.Notes, plan.Note)
	}
	for _, gap := range plan.Unchecked() {
		c.report.Notes = append(c.report.Notes, render.Unchecked(gap))
	}
	asking := !c.yes && !c.dryRun && len(plan.Steps) > 0
	screen := c.out
	if asking && c.output == jsonOutput {
		screen = c.log
	}
	screen.Plan(view, plan)

	if len(plan.Steps) == 0 || c.dryRun {
		c.conclude(view, plan)
		return nil, nil //nolint:nilnil // documented above
	}
	screen.Blank()
	if !asking {
		return &plan, nil
	}
	question := "Run this plan?"
	if len(plan.Refusals) > 0 {
		screen.Refusals(plan.Refusals)
		question = "Run the steps that are safe?"
	}
	return &plan, c.confirm(ctx, question)
}

// conclude reports a plan that is not carried out.
func (c *change) conclude(view *membership.View, plan membership.Plan) {
	if len(plan.Refusals) == 0 {
		if len(plan.Steps) == 0 && c.req.Goal == membership.Converge && view.Outcome() != membership.OK {
			c.out.Remedy(0, membership.Remedy{Text: "There are problems that apply cannot fix. To see them", Commands: []string{view.Command("status")}})
		}
		return
	}
	if len(plan.Steps) > 0 {
		c.out.Blank()
	}
	c.refuse(plan.Refusals)
	c.out.Text(0, render.Plain, "Nothing was changed.")
}

// carryOut runs a confirmed plan and returns its result, unreported.
func (c *change) carryOut(ctx context.Context, s *session, plan *membership.Plan) reconcile.Result {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	req := c.req
	req.Confirmed = plan
	if c.snapshotDir != "" {
		s.saver().SaveBeforeRemoval(c.snapshotDir, req.Clusters)
	}
	return s.Run(ctx, c.report.View, req)
}

// execute is the whole of a change, on an open control plane.
func (c *change) execute(ctx context.Context, s *session) error {
	plan, err := c.propose(ctx, s)
	if plan == nil || err != nil {
		return err
	}
	result := c.carryOut(ctx, s, plan)
	c.log.Blank()
	c.account(result)
	return nil
}
