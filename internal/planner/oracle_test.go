package planner_test

import (
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// This file judges plans from what is truly the case in the model. It never
// takes a View's word.

// goes reports whether the safety rules let a member be removed.
func (s state) goes(m model.Member) bool {
	silent := m.Condition == model.Down || m.Condition == model.Unstarted
	wish := s.wish(m)
	return wish == leaving || wish == unlisted && (silent || s.inv.Source == membership.Declared)
}

func (s state) count(ok func(model.Member) bool) int {
	n := 0
	for _, m := range s.Members {
		if ok(m) {
			n++
		}
	}
	return n
}

func votes(m model.Member) bool { return !m.Learner && m.Working() }

func (s state) needsRepair(m model.Member) bool { return s.goes(m) && !votes(m) }
func (s state) departs(m model.Member) bool     { return s.goes(m) && votes(m) }

func (s state) arrives(m model.Member) bool {
	return s.inv.Platform.QuorateAdds && m.Learner && !s.goes(m)
}

// newcomers returns the machines that quorate has yet to add.
func (s state) newcomers() []membership.Machine {
	return slices.DeleteFunc(slices.Clone(s.inv.Machines), func(machine membership.Machine) bool {
		return !s.inv.Platform.QuorateAdds || machine.State == membership.Leaving ||
			slices.ContainsFunc(s.Members, func(m model.Member) bool { return m.Name == machine.Name })
	})
}

// distance is the number of steps to the target. If each step lowers it, every
// run ends.
func (s state) distance() int {
	return 3*len(s.newcomers()) + s.count(s.arrives) + s.count(s.goes) +
		s.count(func(m model.Member) bool { return s.arrives(m) && m.Condition == model.Unstarted }) +
		s.count(func(m model.Member) bool { return s.goes(m) && m.ID == s.Leader })
}

// surplus reports whether a working voter can go without being replaced first.
func (s state) surplus() bool { return s.count(s.departs) > s.count(s.arrives)+len(s.newcomers()) }

// possible reports whether etcd admits a step and keeps quorum through it.
func (s state) possible(step planner.Step) bool {
	return s.HasQuorum() && s.Admit(step, s.Leader) == nil && s.after(step).HasQuorum()
}

// checkSafe returns the safety rule that a step breaks.
func (s state) checkSafe(step planner.Step) error {
	m := s.Member(step.Member)
	switch {
	case !s.HasQuorum() || !s.after(step).HasQuorum():
		return errors.New("it costs quorum")
	case step.Action == planner.Remove && !s.goes(*m):
		return errors.New("it removes a member that is to be kept")
	case step.Action == planner.Remove && m.ID == s.Leader:
		return errors.New("it removes the leader")
	case step.Action == planner.Promote && !m.Working():
		return errors.New("it promotes a learner that does not work")
	case step.Action == planner.MoveLeader && !votes(*m):
		return errors.New("it hands over to a member that does not work")
	case step.Action == planner.Start:
		return nil
	case len(step.Via) == 0:
		return errors.New("it has no member to go through")
	}
	return nil
}

// checkSendable adds what holds for a step that is really sent.
func (s state) checkSendable(step planner.Step) error {
	if err := s.checkSafe(step); err != nil {
		return err
	}
	for _, id := range step.Via {
		if !votes(*s.Member(id)) || id == step.Member {
			return fmt.Errorf("it goes through %s, which does not work or is its subject", id)
		}
		if err := s.Admit(step, id); err != nil {
			return fmt.Errorf("etcd turns it down: %w", err)
		}
	}
	return nil
}

// checkOrder returns the rule of order that a step breaks.
func (s state) checkOrder(step planner.Step) error {
	m := s.Member(step.Member)
	removes := step.Action == planner.Remove
	switch {
	case s.after(step).distance() >= s.distance():
		return errors.New("it comes no nearer to the target")
	case s.count(s.needsRepair) > 0 && (!removes || votes(*m)):
		return errors.New("it goes ahead of a repair")
	case removes && !m.Learner && s.count(func(m model.Member) bool { return m.Learner && s.goes(m) }) > 0:
		return errors.New("it goes ahead of an unwanted learner")
	case removes && votes(*m) && !s.surplus():
		return errors.New("it removes a live member before its replacement has joined")
	case step.Action == planner.MoveLeader && s.count(s.departs) > 1:
		return errors.New("the leader is not leaving last")
	}
	return nil
}

// reachable reports whether any order of possible steps leads to the target,
// supposing that wanted learners come to work.
func (s state) reachable() bool { return s.search(map[string]bool{}) }

func (s state) search(seen map[string]bool) bool {
	var key []byte
	for _, m := range s.Members {
		key = append(key, byte(slices.Index(kinds, kind{m.Learner, m.Condition, s.wish(m)})))
	}
	if slices.Sort(key); seen[string(key)] {
		return false
	}
	seen[string(key)] = true

	var steps []planner.Step
	for _, m := range s.Members {
		switch {
		case s.goes(m):
			steps = append(steps, planner.Step{Action: planner.Remove, Member: m.ID})
		case s.arrives(m) && m.Working():
			steps = append(steps, planner.Step{Action: planner.Promote, Member: m.ID})
		case s.arrives(m):
			return s.after(planner.Step{Action: planner.Start, Member: m.ID}).search(seen)
		}
	}
	if newcomers := s.newcomers(); len(newcomers) > 0 {
		first := &newcomers[0]
		steps = append(steps, planner.Step{Action: planner.AddLearner, Name: first.Name, Machine: first, PeerURL: first.Name})
	}
	return len(steps) == 0 || slices.ContainsFunc(steps, func(step planner.Step) bool { return s.possible(step) && s.after(step).search(seen) })
}

// An ending is where a plan leaves a run.
type ending string

const (
	steps     ending = "take a step"
	waits     ending = "wait for a learner"
	atTarget  ending = "are at the target"
	refused   ending = "are refused, and no safe order exists"
	misfits   ending = "are refused, and no member has a machine"
	noQuorum  ending = "have no quorum"
	misjudged ending = "are misjudged"
)

// judge checks the plan that a fresh run makes in this state.
func (s state) judge(view *membership.View, plan planner.Plan) (ending, error) {
	outcome := advice.ExplainAll(view, plan.Refusals).Outcome()
	expect := func(end ending, want advice.Outcome) (ending, error) {
		if len(plan.Steps) > 0 || outcome != want {
			return misjudged, fmt.Errorf("want no steps and outcome %s", want)
		}
		return end, nil
	}
	switch {
	case !s.HasQuorum() && s.Voters(func(m model.Member) bool { return m.Working() || m.Condition == model.Isolated }) > 0:
		return expect(noQuorum, advice.QuorumLost)
	case !s.HasQuorum():
		return expect(noQuorum, advice.Failed) // no voter is left to give evidence
	case s.count(func(m model.Member) bool { return s.wish(m) != unlisted }) == 0:
		return expect(misfits, advice.Refused)
	case s.distance() == 0:
		return expect(atTarget, advice.OK)
	case outcome != advice.OK && s.reachable():
		return misjudged, errors.New("it is refused, but a safe order exists")
	case outcome != advice.OK && s.count(s.needsRepair) == 0:
		return expect(refused, advice.Refused)
	case len(plan.Steps) == 0:
		return misjudged, errors.New("it stops short of the target")
	}
	if err := s.rehearse(plan); err != nil {
		return misjudged, err
	}
	first := plan.Steps[0]
	if first.Waits() {
		return waits, s.checkWait(first)
	}
	if err := errors.Join(s.checkSendable(first), s.checkOrder(first), verified(view, plan)); err != nil {
		return misjudged, fmt.Errorf("%s: %w", first, err)
	}
	return steps, nil
}

// verified requires the last check to pass a plan's first step.
func verified(view *membership.View, plan planner.Plan) error {
	if _, ok := planner.Verify(view, plan, plan.Steps[0], planner.Policy{}); !ok {
		return errors.New("it fails the last check")
	}
	return nil
}

// checkWait allows a wait only for a learner that does not work, and only if
// nothing could go ahead without it.
func (s state) checkWait(step planner.Step) error {
	if step.Action != planner.Promote || s.Member(step.Member).Working() {
		return errors.New("it waits for nothing")
	}
	for _, m := range s.Members {
		if s.needsRepair(m) || s.arrives(m) && m.Working() ||
			s.departs(m) && s.surplus() && s.possible(planner.Step{Action: planner.Remove, Member: m.ID}) {
			return fmt.Errorf("a stuck learner holds up %s", m.Name)
		}
	}
	return nil
}

// rehearse walks the whole plan that a person would be shown.
func (s state) rehearse(plan planner.Plan) error {
	for _, step := range plan.Steps {
		if i := slices.IndexFunc(s.Members, func(m model.Member) bool { return m.Name == step.Name }); step.Member == 0 && i >= 0 {
			step.Member = s.Members[i].ID
		}
		if step.Action == planner.Promote {
			s = s.with(step.Member, model.Up) // it is not sent until then
		}
		if err := errors.Join(s.checkSafe(step), s.Admit(step, s.Leader)); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
		s = s.after(step)
		if want := (membership.Tally{Voters: s.Voters(nil), Healthy: s.count(votes)}); step.After != want {
			return fmt.Errorf("%s: it leaves %+v, not %+v", step, want, step.After)
		}
	}
	if len(plan.Refusals) == 0 && s.distance() > 0 {
		return errors.New("its last step is short of the target")
	}
	return nil
}

// checkStop asks whether the leaving machines may all be down at once.
func (s state) checkStop(view *membership.View) error {
	var outage planner.Outage
	during := s.Clone()
	for i, m := range s.Members {
		if s.wish(m) == leaving {
			outage.Machines, during.Members[i].Condition = append(outage.Machines, m.Name), model.Down
		}
	}
	if len(outage.Machines) == 0 {
		return nil
	}
	if yes := len(outage.Check(view).Refusals) == 0; yes != during.HasQuorum() {
		return fmt.Errorf("check stop %v says %t", outage.Machines, yes)
	}
	if len(deletion.Check(view, outage.Machines[:1]).Refusals) == 0 {
		return fmt.Errorf("check destroy passes %s", outage.Machines[0])
	}
	return nil
}
