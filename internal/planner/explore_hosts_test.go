package planner_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// TestEveryRunOnHosts plays out restart, and replace of each machine, from every state
// in which all machines stay. Before each step in turn, quorate is killed and run
// again, or a member dies, is cut off or comes back.
func TestEveryRunOnHosts(t *testing.T) {
	endings := explore(t, *runSize+1, func(s state, tally map[ending]int) error {
		if s.inv.Source != membership.Declared || len(s.newcomers()) > 0 || s.count(s.goes) > 0 {
			return nil
		}
		var errs []error
		for _, s := range s.withHosts() {
			goals := []planner.Goal{{Kind: planner.RestartEach}}
			for _, m := range s.Members {
				goals = append(goals, planner.Goal{Kind: planner.Replace, Targets: []string{m.Name}})
			}
			for _, goal := range goals {
				for _, allow := range []bool{false, true} {
					run := hostRun{state: s, first: s, tally: tally, req: planner.Request{Goal: goal, Policy: planner.Policy{AllowDowntime: allow}}}
					if allow && goal.Kind == planner.Replace {
						continue
					}
					if err := run.play(); err != nil {
						errs = append(errs, fmt.Errorf("%+v: %w", goal, err))
					}
				}
			}
		}
		return errors.Join(errs...)
	})
	for _, end := range []ending{replaced, restarted, stopsShort} {
		if endings[end] == 0 && !t.Failed() {
			t.Errorf("no runs %s", end)
		}
	}
}

const (
	replaced   ending = "end with a fresh member"
	restarted  ending = "end with every member restarted"
	stopsShort ending = "are refused, or wait"
)

// withHosts returns the state with its hosts, and again with one lost disk.
func (s state) withHosts() []state {
	s.inv.Platform.StartHook, s.inv.Hosts = false, membership.HostReports{}
	all := []state{{s.Clone(), s.inv}}
	if i := slices.IndexFunc(s.Members, func(m model.Member) bool { return m.Condition == model.Down }); i >= 0 {
		all = append(all, state{s.Clone(), s.inv})
		all[1].Members[i].Wiped = true
	}
	for _, s := range all {
		s.Furnish(mainCluster, s.inv.Machines)
	}
	return all
}

// A hostRun is one run, at some step.
type hostRun struct {
	state
	first             state
	req               planner.Request
	killed, disturbed bool
	tally             map[ending]int
}

func (r hostRun) play() error {
	if !r.killed && !r.disturbed {
		if err := r.interfere(); err != nil {
			return err
		}
	}
	view := r.look(r.req.Concern)
	plan := planner.Make(view, r.req)
	if r.req.Confirmed == nil {
		r.req.Confirmed = &plan
	}
	if len(plan.Steps) == 0 || plan.Steps[0].Waits() {
		return r.judgeEnd(plan)
	}
	step := plan.Steps[0]
	err := errors.Join(r.checkHostStep(step), verified(view, plan))
	if len(r.req.Done) > 4*len(r.first.Members)+4 {
		err = errors.New("the run does not end")
	}
	if err == nil {
		r.state, r.req.Done = r.after(step), append(slices.Clip(r.req.Done), step)
		err = r.play()
	}
	if err != nil {
		return fmt.Errorf("%s; %w", step, err)
	}
	return nil
}

// interfere plays the rest of the run after each thing that can befall it now.
func (r hostRun) interfere() error {
	if n := len(r.req.Done); n > 0 && r.req.Done[n-1].Action != planner.Promote { // that is the last step
		again := r
		again.killed, again.req.Progress = true, planner.Progress{}
		if err := again.play(); err != nil {
			return fmt.Errorf("killed; %w", err)
		}
	}
	for _, m := range r.Members {
		for _, condition := range []model.Condition{model.Up, model.Down, model.Isolated} {
			if condition == m.Condition || condition != model.Up && !m.Working() || r.Hosts[m.Name].MemberID != m.ID {
				continue
			}
			other := r
			other.disturbed, other.state = true, r.with(m.ID, condition)
			host := other.Hosts[m.Name]
			host.Stopped = condition == model.Down
			other.Hosts[m.Name] = host
			if err := other.play(); err != nil {
				return fmt.Errorf("%s is %s; %w", m.Name, condition, err)
			}
		}
	}
	return nil
}

// checkHostStep returns the rule that a step breaks.
func (r hostRun) checkHostStep(step planner.Step) error {
	var host model.Host
	if step.Machine != nil {
		host = r.Hosts[step.Machine.Name]
	}
	owner, m := r.Member(host.MemberID), r.Member(step.Member)
	switch step.Action {
	case planner.Restart:
		return r.checkRestart(step, owner)
	case planner.Await:
		if owner == nil || !owner.Working() || !r.HasQuorum() {
			return errors.New("the member is not back")
		}
	case planner.Stop, planner.MoveAside:
		if owner != nil || step.Action == planner.MoveAside && !host.Stopped {
			return errors.New("the data is a member's, or etcd still runs")
		}
	case planner.Start:
		if m.Condition != model.Unstarted || host.Data != membership.DataEmpty && owner != m {
			return errors.New("etcd would start on other data, or empty under an old ID")
		}
	case planner.Remove:
		if m.Name != r.req.Targets[0] || m.ID == r.Leader {
			return errors.New("it removes another member, or the leader")
		}
		fallthrough
	default:
		if !r.possible(step) || step.Action == planner.Promote && !m.Working() {
			return errors.New("it costs quorum, or etcd turns it down")
		}
	}
	return nil
}

func (r hostRun) checkRestart(step planner.Step, owner *model.Member) error {
	if owner == nil {
		return errors.New("etcd would start empty under an old ID")
	}
	spare := r.with(owner.ID, model.Down).HasQuorum()
	turns := func(action planner.Action) int {
		return len(slices.DeleteFunc(slices.Clone(r.req.Done), func(s planner.Step) bool { return s.Action != action }))
	}
	switch {
	case !spare && (!r.req.AllowDowntime || r.Voters(nil) > 2):
		return errors.New("it costs quorum")
	case spare && owner.ID == r.Leader && owner.Working():
		return errors.New("it stops the leader")
	case owner.Working() && turns(planner.Restart) > turns(planner.Await):
		return errors.New("the last machine is not known to be back")
	case step.Downtime == spare:
		return errors.New("it misjudges the downtime")
	}
	return nil
}

// judgeEnd requires that a run which says that it is done is, that no data is gone,
// and that being killed alone keeps no run from its end.
func (r hostRun) judgeEnd(plan planner.Plan) error {
	for _, name := range slices.Sorted(maps.Keys(r.first.Hosts)) {
		if was, now := r.first.Hosts[name].MemberID, r.Hosts[name]; was != 0 && was != now.MemberID && !slices.Contains(now.Aside, was) {
			return fmt.Errorf("the data of %s is gone", name)
		}
	}
	if len(plan.Steps)+len(plan.Refusals) > 0 {
		r.tally[stopsShort]++
		// Without quorum, only a member that is merely stopped can be brought back.
		lost := !r.first.HasQuorum() && slices.ContainsFunc(r.first.Members, func(m model.Member) bool { return m.Wiped || m.Condition != model.Up && m.Condition != model.Down })
		if begun := r.killed || len(r.req.Done) > 0; !r.disturbed && !lost && (begun || r.first.ample()) {
			return fmt.Errorf("it stops short: %v, %+v", plan.Steps, plan.Refusals)
		}
		return nil
	}
	for _, was := range r.first.Members {
		now := r.At(was.ClientURLs[0])
		switch {
		case r.req.Kind == planner.RestartEach && was.Condition != model.Unstarted && now.Runs == 0:
			return fmt.Errorf("%s was not restarted", was.Name)
		case r.req.Kind == planner.Replace && was.Name == r.req.Targets[0] && (now == nil || now.Learner || !was.Learner && now.ID == was.ID):
			return fmt.Errorf("%s has no fresh voter", was.Name)
		}
	}
	r.tally[map[planner.GoalKind]ending{planner.Replace: replaced, planner.RestartEach: restarted}[r.req.Kind]]++
	return nil
}

// ample reports whether the cluster is one in which nothing is to be refused.
func (s state) ample() bool { return len(s.Members) >= 3 && s.count(votes) == len(s.Members) }
