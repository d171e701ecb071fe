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
	wantEndings(t, []ending{replaced, restarted, stopsShort}, func(s state, tally map[ending]int) error {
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

// A hostRun is a run of restart or replace.
type hostRun playedRun

func (r hostRun) play() error {
	return playedRun(r).play(func(now playedRun) runJudge { return hostRun(now) })
}

// checkStep returns the rule that a step breaks.
func (r hostRun) checkStep(step planner.Step, _ planner.Plan) error {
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
