package reconcile_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

const onHosts = "inventory declared adds hosts: cp-1, cp-2, cp-3\ncluster main: cp-1 leader, cp-2, cp-3"

// fakeHost is a [reconcile.Host] over the model. It fails a test in which a machine is
// changed while a removal is not on disk.
type fakeHost struct {
	*fake
	machine *membership.Machine
	// instead, if it reports true, has taken the action's place.
	instead func(call string) (bool, error)
}

// useHosts gives the loop its machines, and the request its goal.
func (p *plane) useHosts(goal planner.GoalKind, instead func(call string) (bool, error), targets ...string) {
	p.req.Kind, p.req.Targets = goal, targets
	p.Hosts = func(machine *membership.Machine, _ string) reconcile.Host { return fakeHost{p.main, machine, instead} }
}

func (h fakeHost) Describe(context.Context) (membership.Host, error) {
	return h.Hosts[h.machine.Name].Host, nil
}

func (h fakeHost) act(action planner.Action) error {
	call := string(action) + " " + h.machine.Name
	if h.note(call); h.volatile {
		h.plane.t.Errorf("%s: before the removal was on disk", call)
	}
	if h.instead != nil {
		if replaced, err := h.instead(call); replaced {
			return err
		}
	}
	h.Act(action, h.spec, h.machine)
	return nil
}

func (h fakeHost) Stop(context.Context) error { return h.act(planner.Stop) }

func (h fakeHost) Start(context.Context, *membership.Settings) error { return h.act(planner.Start) }

func (h fakeHost) MoveAside(context.Context, membership.Host) (string, error) {
	return "/var/lib/etcd.old", h.act(planner.MoveAside)
}

func TestDataIsMovedOnceTheRemovalIsOnDisk(t *testing.T) {
	bubble(t, onHosts, func(t *testing.T, p *plane) {
		p.useHosts(planner.Replace, nil, "cp-3")
		failures := 3
		p.main.onFlush = func() error {
			if failures--; failures >= 0 {
				return errTimedOut
			}
			return nil
		}
		steps := p.run(advice.OK).Steps
		p.wantCalls("lock main", remove3, "stop cp-3", "move-aside cp-3", "add cp-3 to main as a learner", "start cp-3", "promote cp-3 in main", "unlock main")
		if !slices.ContainsFunc(steps, func(r reconcile.Record) bool { return r.MovedTo == "/var/lib/etcd.old" }) {
			t.Errorf("the account does not say where the data is: %v", steps)
		}
	})
}

func TestDiskLostWhileThePlanWasShown(t *testing.T) {
	bubble(t, onHosts+" down", func(_ *testing.T, p *plane) {
		p.useHosts(planner.RestartEach, nil, "cp-3")
		ctx, view := p.begin()
		p.main.Act(planner.MoveAside, p.main.spec, &p.world.Inventory.Machines[2])
		p.expect(p.Run(ctx, view, p.req), advice.Refused, "does not have the data")
		p.wantCalls("lock main", "unlock main")
	})
}

func TestFailedStartEndsTheWalk(t *testing.T) {
	for want, err := range map[string]error{"no space left": errors.New("no space left"), "has ended": nil} {
		bubble(t, onHosts, func(_ *testing.T, p *plane) {
			p.useHosts(planner.RestartEach, func(call string) (bool, error) { return call == "start cp-2", err })
			p.run(advice.Failed, want)
			p.wantCalls("lock main", "stop cp-2", "start cp-2", "unlock main")
		})
	}
}

func TestMemberThatFailsDuringItsHold(t *testing.T) {
	bubble(t, onHosts, func(t *testing.T, p *plane) {
		p.req.Hold = planner.DefaultHold
		p.useHosts(planner.RestartEach, func(call string) (bool, error) {
			if call == "start cp-2" {
				p.main.after(p.req.Hold/2, func() { p.main.set(2, model.Isolated) })
			}
			return false, nil
		}, "cp-2", "cp-3")
		wantSteps(t, p.run(advice.Waiting, "cp-2 to answer"), "done: restart cp-2", "planned: wait for cp-2", "planned: restart cp-3", "planned: wait for cp-3")
	})
}

func TestCommandThatReturnsBeforeTheRestart(t *testing.T) {
	bubble(t, onHosts, func(t *testing.T, p *plane) {
		p.req.Kind, p.req.ByCommand = planner.RestartEach, true
		pending := ""
		p.Hook = func(_ context.Context, step planner.Step) error {
			if pending != "" {
				t.Errorf("%s: %s has yet to restart", step, pending)
			}
			pending = step.Name
			p.main.after(10*time.Second, func() {
				pending = ""
				p.main.Act(planner.Restart, p.main.spec, step.Machine)
			})
			return nil
		}
		p.run(advice.OK)
		p.wantWait("cp-2 to restart")
	})
}

func TestDowntimeEndsOnlyWithQuorum(t *testing.T) {
	bubble(t, "inventory declared hosts: cp-1, cp-2\ncluster main: cp-1 leader, cp-2", func(_ *testing.T, p *plane) {
		p.req.Kind, p.req.ByCommand, p.req.AllowDowntime = planner.RestartEach, true, true
		p.Hook = func(context.Context, planner.Step) error {
			p.main.set(2, model.Down)
			return nil
		}
		p.run(advice.Waiting, "cp-2 to come back, and with it quorum")
	})
}

// Without the old process's start, a member that has yet to reboot would seem to be back.
func TestMetricsThatFailAfterThePlan(t *testing.T) {
	bubble(t, onHosts, func(_ *testing.T, p *plane) {
		p.req.Kind, p.req.ByCommand = planner.RestartEach, true
		ctx, view := p.begin()
		p.main.NoMetrics = true
		p.expect(p.Run(ctx, view, p.req), advice.Waiting, "cp-2 to say when it started")
		p.wantCalls("lock main", "unlock main")
	})
}
