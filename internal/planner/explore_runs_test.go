package planner_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// wantEndings visits every state in which all machines stay, and requires that each of
// the endings is reached.
func wantEndings(t *testing.T, wanted []ending, visit func(state, map[ending]int) error) {
	t.Helper()
	endings := explore(t, *runSize+1, func(s state, tally map[ending]int) error {
		if s.inv.Source != membership.Declared || len(s.newcomers()) > 0 || s.count(s.goes) > 0 {
			return nil
		}
		return visit(s, tally)
	})
	for _, end := range wanted {
		if endings[end] == 0 && !t.Failed() {
			t.Errorf("no runs %s", end)
		}
	}
}

// A runJudge knows the rules of one command.
type runJudge interface {
	checkStep(planner.Step, planner.Plan) error
	judgeEnd(planner.Plan) error
}

// A playedRun is one run, at some step.
type playedRun struct {
	state
	first             state
	req               planner.Request
	killed, disturbed bool
	tally             map[ending]int
}

func (r playedRun) play(judge func(playedRun) runJudge) error {
	if !r.killed && !r.disturbed {
		if err := r.interfere(judge); err != nil {
			return err
		}
	}
	view := r.look(r.req.Concern)
	plan := planner.Make(view, r.req)
	if r.req.Confirmed == nil {
		r.req.Confirmed = &plan
	}
	if len(plan.Steps) == 0 || plan.Steps[0].Waits() {
		return judge(r).judgeEnd(plan)
	}
	step := plan.Steps[0]
	err := errors.Join(judge(r).checkStep(step, plan), verified(view, plan))
	if len(r.req.Done) > 4*len(r.first.Members)+4 {
		err = errors.New("the run does not end")
	}
	if err == nil {
		r.state, r.req.Done = r.after(step), append(slices.Clip(r.req.Done), step)
		err = r.play(judge)
	}
	if err != nil {
		return fmt.Errorf("%s; %w", step, err)
	}
	return nil
}

// interfere plays the rest of the run after each thing that can befall it now.
func (r playedRun) interfere(judge func(playedRun) runJudge) error {
	if n := len(r.req.Done); n > 0 && r.req.Done[n-1].Action != planner.Promote { // that is the last step
		again := r
		again.killed, again.req.Progress = true, planner.Progress{}
		if err := again.play(judge); err != nil {
			return fmt.Errorf("killed; %w", err)
		}
	}
	for _, m := range r.Members {
		for _, condition := range []model.Condition{model.Up, model.Down, model.Isolated} {
			if condition == m.Condition || condition != model.Up && !m.Working() || r.Hosts != nil && r.Hosts[m.Name].MemberID != m.ID {
				continue
			}
			other := r
			other.disturbed, other.state = true, r.with(m.ID, condition)
			if host, there := other.Hosts[m.Name]; there {
				host.Stopped = condition == model.Down
				other.Hosts[m.Name] = host
			}
			if err := other.play(judge); err != nil {
				return fmt.Errorf("%s is %s; %w", m.Name, condition, err)
			}
		}
	}
	return nil
}
