package planner_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

var (
	stateSize = flag.Int("members", 4, "explore every state of up to this many members and newcomers")
	runSize   = flag.Int("run-members", 3, "disturb every run from a state of up to this many members and newcomers")
)

// TestEveryState judges the plan for every state. A step, a failure, a recovery
// and an election each lead from one of these states to another, and a restarted
// quorate remembers nothing. So, by induction, every run is safe however it is
// disturbed, and ends once the disturbances do.
func TestEveryState(t *testing.T) {
	endings := explore(t, *stateSize, func(s state, tally map[ending]int) error {
		view := s.view()
		plan := planner.Make(view, planner.Request{Progress: planner.Progress{Earlier: view}})
		end, err := s.judge(view, plan)
		tally[end]++
		if err = errors.Join(err, s.checkStop(view)); err != nil {
			var out output
			out.plan(view, plan, true)
			return fmt.Errorf("%w\n%s", err, &out)
		}
		return nil
	})
	for _, end := range []ending{steps, waits, atTarget, refused, misfits, noQuorum} {
		if endings[end] == 0 && !t.Failed() {
			t.Errorf("no states %s", end)
		}
	}
}

// TestEveryDisturbedRun covers what the induction leaves out: a run that is not
// restarted remembers the plan that was confirmed and the steps that it took.
// After each of its steps, each member in turn dies, is cut off or comes back.
func TestEveryDisturbedRun(t *testing.T) {
	explore(t, *runSize, func(s state, tally map[ending]int) error {
		confirmed := planner.Make(s.view(), planner.Request{})
		if len(confirmed.Steps) == 0 {
			return nil
		}
		return s.run(planner.Request{Progress: planner.Progress{Confirmed: &confirmed}}, false, tally)
	})
}

func (s state) run(req planner.Request, disturbed bool, tally map[ending]int) error {
	for _, m := range s.Members {
		for _, condition := range []model.Condition{model.Up, model.Down, model.Isolated} {
			if disturbed || condition == m.Condition || condition != model.Up && !m.Working() {
				continue
			}
			if err := s.with(m.ID, condition).run(req, true, tally); err != nil {
				return fmt.Errorf("%s is %s; %w", m.Name, condition, err)
			}
		}
	}

	view := s.view()
	plan := planner.Make(view, req)
	switch {
	case len(plan.Steps) == 0 && len(plan.Refusals) > 0:
		tally["end in a refusal"]++
		if !disturbed && s.reachable() && plan.Refusals[0].Cause != planner.WrongInventory {
			return fmt.Errorf("refused, but a safe order exists: %w", advice.Explain(s.view(), plan.Refusals[0]))
		}
		return nil
	case len(plan.Steps) == 0:
		tally["end at the target"]++
		if s.distance() > 0 {
			return errors.New("it stops short of the target")
		}
		return nil
	case plan.Steps[0].Waits():
		tally["end waiting for a learner"]++
		return nil
	}
	step := plan.Steps[0]
	err := errors.Join(s.checkSendable(step), verified(view, plan))
	if step.Action == planner.Remove && !req.Confirmed.Removes(membership.MemberRef{Cluster: step.Cluster, ID: step.Member}) {
		err = errors.New("it was not confirmed")
	} else if len(req.Done) > 4**runSize {
		err = errors.New("the run does not end")
	}
	if err == nil {
		req.Done = append(slices.Clip(req.Done), step)
		err = s.after(step).run(req, disturbed, tally)
	}
	if err != nil {
		return fmt.Errorf("%s; %w", step, err)
	}
	return nil
}

// explore visits every state on all cores, and stops at the first failures.
func explore(t *testing.T, size int, visit func(state, map[ending]int) error) map[ending]int {
	t.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is small and all garbage
	var (
		wg    sync.WaitGroup
		mu    sync.Mutex
		total = map[ending]int{}
		work  = make(chan []kind, 1024)
	)
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			tally := map[ending]int{}
			for members := range work {
				for s := range statesOf(members, size) {
					if t.Failed() {
						break
					}
					if err := visit(s, tally); err != nil {
						t.Errorf("in the state\n%s\n%v", s, err)
					}
				}
			}
			mu.Lock()
			defer mu.Unlock()
			for end, n := range tally {
				total[end] += n
			}
		})
	}
	for members := range multisets(kinds, size) {
		if !members[0].learner { // voters come first, and a cluster has one
			work <- members
		}
	}
	close(work)
	wg.Wait()

	sum := 0
	for _, end := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[end], end)
		sum += total[end]
	}
	t.Logf("%9d in all, of up to %d members", sum, size)
	return total
}
