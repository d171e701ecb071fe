package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/render"
	"github.com/quorate-etcd/quorate/internal/seq"
)

const noLockUsage = "do not take the lock; an etcd alarm makes it impossible to take"

// A change is a command that plans: it shows the plan, asks, and carries it out.
type change struct {
	*target
	req         planner.Request
	yes, dryRun bool
	// safeguard is nil for a command that removes no voter.
	safeguard *safeguard
	// shown is the plan that was proposed.
	shown planner.Plan
}

// planning gives a command the flags that shape a plan.
func (a *app) planning(cmd *cobra.Command, goal planner.GoalKind) *change {
	c := &change{target: a.target(cmd), req: planner.Request{Goal: planner.Goal{Kind: goal}}}
	if goal != planner.Join {
		cmd.Flags().Var((*tolerance)(&c.req.MinTolerance), "min-tolerance", minToleranceUsage)
	}
	if goal == planner.Converge || goal == planner.Join {
		cmd.Flags().BoolVar(&c.req.ReplaceAll, "replace-all", false, "continue even if no member matches any machine")
	}
	cmd.Flags().BoolVar(&c.req.NoLock, "no-lock", false, noLockUsage)
	return c
}

// changing adds the flags of a command that carries its plan out.
func (a *app) changing(cmd *cobra.Command, goal planner.GoalKind) *change {
	c := a.planning(cmd, goal)
	c.confirmFlags()
	if goal != planner.Join {
		c.safeguard = safeguardFlags(cmd)
	}
	return c
}

func (c *change) confirmFlags() {
	c.cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask for confirmation")
	c.cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show the plan, but change nothing")
}

// checkHooks finds a typo in a hook before anything is changed.
func (c *change) checkHooks(plane *controlplane.ControlPlane) error {
	if c.dryRun {
		return nil // a plan may be made where the hooks are not installed
	}
	return plane.Hooks.Check()
}

// propose observes, shows the plan, and asks whether to carry it out. If there is
// nothing to carry out, the plan is nil and the outcome has been reported.
func (c *change) propose(ctx context.Context, s *session) (*planner.Plan, error) {
	if c.safeguard != nil {
		if err := c.safeguard.prepare(ctx, s, c.req.Clusters); err != nil {
			return nil, err
		}
	}
	view, err := s.lookFor(ctx, c.req.Concern)
	if err != nil {
		return nil, err
	}
	c.noteUnseen(view)
	plan := planner.Make(view, c.req)
	words := advice.ExplainPlan(view, plan)
	c.shown = plan
	c.report.Steps, c.report.Warnings = reconcile.Preview(plan), words.Warnings
	if words.Note != "" {
		c.report.Notes = append(c.report.Notes, words.Note)
	}
	c.report.Notes = append(c.report.Notes, seq.Map(words.Unchecked, render.Unchecked)...)
	asking := !c.yes && !c.dryRun && len(plan.Steps) > 0
	screen := c.out
	if asking && c.output == jsonOutput {
		screen = c.log
	}
	screen.Plan(view, plan, words)

	if len(plan.Steps) == 0 || c.dryRun {
		c.conclude(view, plan, words.Refusals)
		return nil, nil //nolint:nilnil // documented above
	}
	screen.Blank()
	if !asking {
		return &plan, nil
	}
	question := "Run this plan?"
	if len(plan.Refusals) > 0 {
		screen.Refusals(words.Refusals)
		question = "Run the steps that are safe?"
	}
	return &plan, c.confirm(ctx, question)
}

// conclude reports a plan that is not carried out.
func (c *change) conclude(view *membership.View, plan planner.Plan, refusals advice.Refusals) {
	if len(refusals) == 0 {
		if len(plan.Steps) == 0 && c.req.Kind == planner.Converge && advice.Status(view) != advice.OK {
			c.out.Remedy(0, advice.Remedy{Text: "There are problems that apply cannot fix. To see them", Commands: []string{view.Inventory.Invocation.Command("status")}})
		}
		return
	}
	if len(plan.Steps) > 0 {
		c.out.Blank()
	}
	c.refuse(refusals)
	c.out.Text(0, render.Plain, "Nothing was changed.")
}

// carryOut runs a confirmed plan and returns its result, unreported.
func (c *change) carryOut(ctx context.Context, s *session, plan *planner.Plan) reconcile.Result {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	req := c.req
	req.Confirmed = plan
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
