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

const (
	defragmented ending = "end with all space given back"
	noRoom       ending = "end with no room"
	mended       ending = "end with every peer URL right"
	leftShort    ending = "end in a refusal, or wait"

	quota = 100e6
)

// A filling is what every member's database holds.
type filling struct {
	live, history, unused int64
	alarm, compact        bool
}

// TestEveryDefragmentation plays out defrag from every state in which all machines stay.
// Before each step in turn, quorate is killed and run again, or a member dies, is cut
// off or comes back.
func TestEveryDefragmentation(t *testing.T) {
	fillings := []filling{
		{live: 20e6, unused: 30e6},
		{live: 20e6, history: 80e6, alarm: true},
		{live: 20e6, history: 80e6, alarm: true, compact: true},
		{live: quota, history: 1e6, alarm: true, compact: true},
	}
	wantEndings(t, []ending{defragmented, noRoom, leftShort}, func(s state, tally map[ending]int) (errs error) {
		for _, f := range fillings {
			s := state{s.Clone(), s.inv}
			s.Quota = quota
			for i := range s.Members {
				s.Members[i].Live, s.Members[i].History, s.Members[i].Unused = f.live, f.history, f.unused
			}
			if f.alarm {
				s.Alarms = []membership.Alarm{{Type: membership.NoSpace, Member: 1}}
			}
			req := planner.Request{Goal: planner.Goal{Kind: planner.Defragment, Compact: f.compact}, Policy: planner.Policy{AllowDowntime: f.alarm}}
			if err := (upkeepRun{state: s, first: s, req: req, tally: tally}).play(); err != nil {
				errs = errors.Join(errs, fmt.Errorf("%+v: %w", f, err))
			}
		}
		return errs
	})
}

// TestEveryMove does the same for apply, where one voter's peer URL is not at its machine.
func TestEveryMove(t *testing.T) {
	wantEndings(t, []ending{mended, leftShort}, func(s state, tally map[ending]int) (errs error) {
		for i, was := range s.Members {
			for _, place := range []struct{ atOld, atNew, misnamed bool }{{}, {atOld: true}, {atNew: true}, {true, true, false}, {false, true, true}, {true, true, true}} {
				if s.count(votes)+s.count(func(m model.Member) bool { return !m.Learner && m.Condition == model.Down }) != len(s.Members) {
					continue
				}
				s := state{s.Clone(), s.inv}
				m := &s.Members[i]
				if m.PeerURLs, m.Deaf, m.Misnamed = []string{"https://198.51.100.1:2380"}, !place.atOld, place.misnamed; place.atNew {
					m.ListensAt = was.PeerURLs[0]
				}
				if err := (upkeepRun{state: s, first: s, tally: tally}).play(); err != nil {
					errs = errors.Join(errs, fmt.Errorf("%s %+v: %w", m.Name, place, err))
				}
			}
		}
		return errs
	})
}

// An upkeepRun is a run of defrag, or of apply where a member has moved.
type upkeepRun playedRun

func (r upkeepRun) play() error {
	return playedRun(r).play(func(now playedRun) runJudge { return upkeepRun(now) })
}

// checkStep returns the rule that a step breaks.
func (r upkeepRun) checkStep(step planner.Step, plan planner.Plan) error {
	m := r.Member(step.Member)
	switch _, locked := plan.Routes[step.Cluster]; {
	case !r.possible(step):
		return errors.New("there is no quorum, or etcd turns it down")
	case locked == (len(r.Alarms) > 0):
		return errors.New("it wants a lock under an alarm, or none without one")
	}
	switch step.Action {
	case planner.Defrag:
		return r.checkDefrag(step, m, plan)
	case planner.Compact:
		if !r.req.Compact {
			return errors.New("it drops history unasked")
		}
	case planner.Await:
		if !m.Working() {
			return errors.New("the member is not back")
		}
	case planner.Disarm:
		if r.count(func(m model.Member) bool { return m.Working() && m.Live+m.History+m.Unused >= quota }) > 0 {
			return errors.New("the alarm would come back")
		}
	case planner.UpdatePeer:
		works, will := m.Working() && !m.Deaf, m.ListensAt == step.PeerURL && !m.Misnamed
		if m.Working() && !will || works && r.Voters(nil) > 1 && !r.with(m.ID, model.Down).HasQuorum() {
			return errors.New("the new URL does not work, or the old one is needed")
		}
	case planner.MoveLeader, planner.ProveWrite:
	default:
		return errors.New("it has no place here")
	}
	return nil
}

func (r upkeepRun) checkDefrag(step planner.Step, m *model.Member, plan planner.Plan) error {
	last := planner.Await
	for _, s := range r.req.Done {
		if s.Action == planner.Defrag || s.Action == planner.Await {
			last = s.Action
		}
	}
	others := r.count(votes) > 1
	switch spare := r.with(m.ID, model.Down).HasQuorum(); {
	case !m.Working() || !slices.Equal(step.Via, []membership.MemberID{m.ID}):
		return errors.New("it may reach a member that is behind, or another")
	case !spare && (!r.req.AllowDowntime || r.Voters(nil) > 2):
		return errors.New("it costs quorum")
	case others && (m.ID == r.Leader || plan.Routes[step.Cluster] == m.ClientURLs[0]):
		return errors.New("it blocks the leader, or the lock")
	case last != planner.Await:
		return errors.New("the last member is not known to be back")
	case r.req.Compact && m.History > 0:
		return errors.New("its compaction may not have ended")
	}
	return nil
}

// judgeEnd requires that a run which says that it is done is, and that one in a healthy
// cluster stops short only for a true reason.
func (r upkeepRun) judgeEnd(plan planner.Plan) error {
	healthy := !r.disturbed && len(r.Members) >= 3 && r.count(votes) == len(r.Members)
	if r.req.Kind != planner.Defragment {
		if r.count(func(m model.Member) bool { return m.Deaf }) == 0 {
			r.tally[mended]++
		} else if r.tally[leftShort]++; healthy && (len(plan.Refusals) == 0 || r.count(func(m model.Member) bool { return m.ListensAt != "" && !m.Misnamed }) > 0) {
			return errors.New("a member that its peers cannot reach is left so")
		}
		return nil
	}
	m := r.Members[0]
	if len(plan.Steps)+len(plan.Refusals) > 0 {
		cause := map[bool]planner.Cause{false: planner.FullWithHistory, true: planner.FullOfLiveData}[r.req.Compact]
		if full := len(plan.Refusals) > 0 && plan.Refusals[0].Cause == cause; healthy && (!full || m.Live+m.History < quota) {
			return fmt.Errorf("it stops short: %v, %+v", plan.Steps, plan.Refusals)
		} else if full {
			r.tally[noRoom]++
		} else {
			r.tally[leftShort]++
		}
		return nil
	}
	r.tally[defragmented]++
	switch {
	case len(r.Alarms) > 0, r.count(func(m model.Member) bool { return !m.Learner && m.Unused > 0 }) > 0:
		return errors.New("there is still an alarm, or unused space")
	case len(r.first.Alarms) > 0 && !r.killed && !slices.ContainsFunc(r.req.Done, func(s planner.Step) bool { return s.Action == planner.ProveWrite }):
		return errors.New("no write was proved")
	}
	return nil
}

// Without the members' quotas, only the alarm's return shows that there is no room.
func TestAnAlarmThatComesBackEndsTheRescue(t *testing.T) {
	w := model.Parse(t, "inventory none", "cluster main: cp-1 nospace")
	req := planner.Request{Goal: planner.Goal{Kind: planner.Defragment}, Policy: planner.Policy{AllowDowntime: true}}
	view := w.Look(req.Concern)
	steps := planner.Make(view, req).Steps
	req.Done = steps[:len(steps)-1]
	if plan := planner.Make(view, req); len(plan.Steps) > 0 || len(plan.Refusals) != 1 || plan.Refusals[0].Cause != planner.AlarmReturned {
		t.Errorf("after %v, the plan is %v, refused for %+v", req.Done, plan.Steps, plan.Refusals)
	}
}
