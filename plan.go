package quorate

import (
	"errors"
	"slices"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Goal is where a plan is to lead. It is made by [Remove] or [Converge].
type Goal struct{ goal *planner.Goal }

// Remove is the goal of removing these machines' members from every cluster. A name is
// a machine's name or address, or a member's name, hex ID or peer URL.
//
// A name that fits nothing may be a typo, and is refused with the code "unknown-name".
// For a removal that can be repeated, list the machine in [Config.Machines].
func Remove(names ...string) Goal {
	return Goal{&planner.Goal{Kind: planner.RemoveNamed, Targets: slices.Clone(names)}}
}

// Converge is the goal of one voter in every cluster for each of [Config.Machines] that
// is not leaving, and no other member. It also mends a peer URL that is no longer its
// machine's address. A dead member whose machine is listed is kept.
func Converge() Goal { return Goal{&planner.Goal{Kind: planner.Converge}} }

// Plan is the whole path to a goal, for [ControlPlane.Apply]. It never changes.
type Plan struct {
	state     *State
	request   planner.Request
	confirmed planner.Plan
}

// Plan returns the steps that lead to the goal. There are none if it has been reached.
//
// If the goal cannot be reached safely, the error is a [*Refusal]. The plan is then nil,
// unless some steps are safe even so, such as the removal of a dead member.
func (s *State) Plan(goal Goal) (*Plan, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if err := goal.check(s.view); err != nil {
		return nil, err
	}
	plan := &Plan{state: s, request: planner.Request{Goal: *goal.goal, Policy: s.owner.policy}}
	plan.confirmed = planner.Make(s.view, plan.request)
	err := refusalError(s.view, plan.words().Refusals)
	if err != nil && len(plan.confirmed.Steps) == 0 {
		return nil, err
	}
	return plan, err
}

func (g Goal) check(view *membership.View) error {
	switch {
	case g.goal == nil:
		return errors.New("the Goal was not made by Remove or Converge")
	case g.goal.Kind == planner.RemoveNamed:
		return checkTargets("Remove", g.goal.Targets)
	case view.Inventory.Source == membership.NoInventory:
		return errors.New("Config.Machines is empty, so Converge has nothing to compare the members with")
	}
	return nil
}

// Steps returns the steps, in order.
func (p *Plan) Steps() []Step {
	if p == nil {
		return nil
	}
	return seq.Map(p.confirmed.Steps, newStep)
}

// Warnings returns the risks of the membership that the steps end in, such as an even
// number of voters.
func (p *Plan) Warnings() []Finding {
	if p == nil || p.state == nil {
		return nil
	}
	return newFindings(p.state.view, p.words().Warnings)
}

// Unchecked lists what the plan could not take into account, such as peer ports behind
// a firewall. Show it beside the steps.
func (p *Plan) Unchecked() []string {
	if p == nil {
		return nil
	}
	return seq.Map(advice.Unchecked(p.confirmed.Steps...), inGoTerms)
}

func (p *Plan) words() advice.Plan { return advice.ExplainPlan(p.state.view, p.confirmed) }

// Step is one change to one cluster.
type Step struct {
	Action  Action
	Cluster string
	// Member and Name are those of the member that is acted on; for [ActionMoveLeader], of
	// the new leader. Member is zero for one that has yet to be added.
	Member ID
	Name   string
	// Machine is empty if the member has none.
	Machine string
	// Reason says why the step is needed.
	Reason string
	// Env holds etcd's ETCD_ variables as "KEY=value", for an [ActionStart] whose learner has
	// been added. The caller gives it the rest: where to listen, certificates, and an
	// empty data directory.
	Env []string
}

// String returns a title such as "remove cp-3 from main".
func (s Step) String() string {
	return planner.Step{Action: planner.Action(s.Action), Name: s.Name, Cluster: s.Cluster}.String()
}

// Action is a kind of step.
type Action string

const (
	// ActionRemove removes a member.
	ActionRemove Action = "remove"
	// ActionMoveLeader moves leadership off a member that is to be removed.
	ActionMoveLeader Action = "move-leader"
	// ActionAddLearner adds a member that does not vote yet.
	ActionAddLearner Action = "add-learner"
	// ActionStart is the caller's: start etcd with [Step.Env], unless it is starting already.
	ActionStart Action = "start"
	// ActionPromote makes a voter of a learner that has caught up.
	ActionPromote Action = "promote"
	// ActionUpdatePeer tells the cluster a member's new peer URL.
	ActionUpdatePeer Action = "update-peer"
)

func newStep(s planner.Step) Step {
	step := Step{Action: Action(s.Action), Cluster: s.Cluster, Member: ID(s.Member), Name: s.Name, Machine: machineName(s.Machine), Reason: advice.Reason(s)}
	if s.Settings != nil {
		step.Env = seq.Map(s.Settings.List(), func(s membership.Setting) string { return s.Variable() + "=" + s.Value })
	}
	return step
}
