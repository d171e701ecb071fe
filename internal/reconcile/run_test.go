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
)

const (
	// dropOne removes cp-3, and dropTwo cp-4 and then cp-5.
	dropOne = "inventory declared: cp-1, cp-2\ncluster main: cp-1, cp-2, cp-3"
	dropTwo = "inventory declared: cp-1, cp-2, cp-3\ncluster main: cp-1, cp-2, cp-3, cp-4, cp-5"
	// addOne adds cp-2.
	addOne = "inventory declared adds start-hook: cp-1, cp-2\ncluster main: cp-1"

	remove3 = "remove cp-3 from main"
	remove4 = "remove cp-4 from main"
	remove5 = "remove cp-5 from main"
	add2    = "add cp-2 to main as a learner"
)

func TestReplacementInTwoClusters(t *testing.T) {
	bubble(t, `inventory declared adds start-hook stop-hook: cp-1 leaving, cp-2
cluster main: cp-1
cluster events: cp-1`, func(_ *testing.T, p *plane) {
		p.run(advice.OK)
		p.wantCalls("lock events", "lock main",
			add2, "start cp-2 in main", "promote cp-2 in main",
			"add cp-2 to events as a learner", "start cp-2 in events", "promote cp-2 in events",
			"move the leadership of main to cp-2", "remove cp-1 from main",
			"move the leadership of events to cp-2", "remove cp-1 from events",
			"stop cp-1 in main", "stop cp-1 in events", "unlock events", "unlock main")
	})
}

func TestRefusalIsImmediateAndWritesNothing(t *testing.T) {
	bubble(t, "inventory declared: cp-1, cp-2\ncluster main: cp-1, cp-2 frozen, cp-3", func(t *testing.T, p *plane) {
		p.run(advice.Refused, "cp-2 is down")
		p.wantCalls()
		if len(p.waits) > 0 {
			t.Errorf("waited for %q", p.waits)
		}
	})
}

func TestFailureBetweenStepsEndsInRefusal(t *testing.T) {
	bubble(t, "inventory declared: cp-1, cp-2\ncluster main: cp-1, cp-2, cp-3, cp-4", func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			defer p.main.set(2, model.Frozen)
			return etcd()
		}
		wantSteps(t, p.run(advice.Refused, "cp-2 is down"), "done: "+remove3, "planned: "+remove4)
		p.wantCalls("lock main", remove3, "unlock main")
	})
}

func TestUnconfirmedMemberIsNotRemoved(t *testing.T) {
	bubble(t, "inventory observed: cp-1, cp-2, cp-3\ncluster main: cp-1, cp-2, cp-3, cp-4 down, cp-5", func(_ *testing.T, p *plane) {
		p.main.onLock = func() error { p.main.set(5, model.Down); return nil }
		p.run(advice.Refused, "cp-5 from main was not in the plan that was confirmed")
		p.wantCalls("lock main", remove4, "unlock main")
	})
}

func TestAnotherClusterAppearsAtTheSameAddresses(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		p.main.onLock = func() error { p.main.ID++; return nil }
		p.run(advice.Refused, "should be cluster c0ffee0")
		p.wantCalls("lock main", "abandon main")
	})
}

func TestOldEvidenceIsRenewedBeforeSending(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		p.main.onVerify = func() error {
			time.Sleep(time.Second)
			p.main.set(2, model.Frozen)
			return nil
		}
		p.run(advice.Refused, "cp-2 is down")
		p.wantCalls("lock main", "unlock main")
	})
}

// One slow round does not use up the allowance for a later stall.
func TestEvidenceIsRenewedAfterEveryStall(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		stalls := 0
		p.main.onVerify = func() error {
			time.Sleep(time.Second)
			if stalls++; stalls == 2 {
				time.Sleep(3 * time.Second)
				p.main.set(2, model.Frozen)
			}
			return nil
		}
		p.run(advice.Refused, "cp-2 is down")
	})
}

func TestSlowLinkStillMakesProgress(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		p.main.onObserve = func() { time.Sleep(1500 * time.Millisecond) }
		p.main.onVerify = func() error { time.Sleep(600 * time.Millisecond); return nil }
		p.run(advice.OK)
	})
}

func TestElectionIsWaitedOut(t *testing.T) {
	bubble(t, "inventory declared: cp-1, cp-2\ncluster main: cp-1 isolated, cp-2 isolated, cp-3 down", func(_ *testing.T, p *plane) {
		p.run(advice.QuorumLost)
		p.main.after(2*time.Second, func() { p.main.set(1, model.Up); p.main.set(2, model.Up) })
		p.run(advice.OK)
		p.wantCalls("lock main", remove3, "unlock main")
	})
}

func TestDifferingMemberListsStopTheRun(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		p.Clusters["main"] = splitList{p.main}
		p.run(advice.Failed, "different member lists")
		p.wantCalls()
	})
}

// splitList is a cluster whose second member lists one member too few.
type splitList struct{ *fake }

func (s splitList) Observe(ctx context.Context, spec membership.ClusterSpec, machines []membership.Machine, scope membership.Scope) membership.Observation {
	obs := s.fake.Observe(ctx, spec, machines, scope)
	obs.Answers[1].Members = obs.Answers[1].Members[:2]
	return obs
}

func TestFailedListingEndsTheRun(t *testing.T) {
	bubble(t, dropTwo, func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			p.Inventory = func(context.Context) (membership.Inventory, error) { return membership.Inventory{}, errors.New("gone") }
			return etcd()
		}
		wantSteps(t, p.run(advice.Failed, "listing the machines: gone"), "done: "+remove4, "planned: "+remove5)
		p.wantCalls("lock main", remove4, "unlock main")
	})
}

func TestInterruptFinishesTheStepAndStops(t *testing.T) {
	bubble(t, dropTwo, func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			p.interrupt()
			return etcd()
		}
		wantSteps(t, p.run(advice.Waiting, "canceled"), "done: "+remove4, "planned: "+remove5)
		p.wantCalls("lock main", remove4, "unlock main")
	})
}

func TestInterruptBeforeTheFirstStep(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		ctx, view := p.begin()
		p.interrupt()
		p.expect(p.Run(ctx, view, p.req), advice.Waiting)
		p.wantCalls()

		p.main.onVerify = func() error { p.interrupt(); return nil }
		p.run(advice.Waiting)
		p.wantCalls("lock main", "unlock main")
	})
}

func TestLearnerThatNeverStarts(t *testing.T) {
	bubble(t, "inventory declared adds: cp-1, cp-2\ncluster main: cp-1", func(t *testing.T, p *plane) {
		wantSteps(t, p.run(advice.Waiting, "waiting for etcd to be started on cp-2"),
			"done: "+add2, "planned: start cp-2 in main", "planned: promote cp-2 in main")
		p.wantCalls("lock main", add2, "unlock main")
	})
}

// The learner has every entry, and names the leader. Only the write that takes
// the lock shows that it no longer hears anything.
func TestCutOffLearnerIsNotPromoted(t *testing.T) {
	bubble(t, addOne+", cp-2 learner isolated", func(_ *testing.T, p *plane) {
		p.run(advice.Waiting, "cp-2 to hear from the leader")
		p.wantCalls("lock main", "unlock main")
	})
}

func TestLearnerIsPromotedUnderSteadyWrites(t *testing.T) {
	bubble(t, addOne+", cp-2 learner lag=5", func(_ *testing.T, p *plane) {
		p.main.onObserve = func() { p.main.Committed += 20 }
		p.run(advice.OK)
		p.wantCalls("lock main", "promote cp-2 in main", "unlock main")
	})
}

func TestFailingStartHookLeavesALearner(t *testing.T) {
	bubble(t, addOne, func(t *testing.T, p *plane) {
		p.Hook = func(context.Context, planner.Step) error { return errors.New("no route to host") }
		wantSteps(t, p.run(advice.Failed, "no route to host"), "done: "+add2, "failed: start cp-2 in main", "planned: promote cp-2 in main")
	})
}

func TestHangingHookEndsWithTheRun(t *testing.T) {
	bubble(t, addOne, func(_ *testing.T, p *plane) {
		p.Hook = func(ctx context.Context, _ planner.Step) error { <-ctx.Done(); return context.Cause(ctx) }
		p.run(advice.Waiting, "deadline")
		p.wantCalls("lock main", add2, "unlock main")
	})
}

func TestFailingStopHookHoldsNothingUp(t *testing.T) {
	bubble(t, "inventory declared stop-hook: cp-1, cp-3 leaving, cp-4 leaving\ncluster main: cp-1, cp-3, cp-4", func(t *testing.T, p *plane) {
		p.Hook = func(context.Context, planner.Step) error { return errors.New("no route to host") }
		wantSteps(t, p.run(advice.Failed, "no route to host"),
			"done: "+remove3, "failed: stop cp-3 in main", "done: "+remove4, "failed: stop cp-4 in main")
	})
}

func TestBeforeVoterRemoval(t *testing.T) {
	bubble(t, dropTwo+", cp-6 learner", func(t *testing.T, p *plane) {
		p.BeforeVoterRemoval = func(context.Context, *membership.View) error { return errors.New("disk full") }
		p.run(advice.Failed, "disk full")
		p.wantCalls("lock main", "remove cp-6 from main", "unlock main")

		p.calls = nil
		p.BeforeVoterRemoval = func(context.Context, *membership.View) error {
			p.calls = append(p.calls, "snapshot")
			return nil
		}
		p.run(advice.OK)
		if want := []string{"lock main", "snapshot", remove4, remove5, "unlock main"}; !slices.Equal(p.calls, want) {
			t.Errorf("the calls are %q, want %q", p.calls, want)
		}
	})
}

// Under the lock, a round dials only the peer URLs that its plan asks for.
func TestPeerURLIsMendedWithoutASpareVoter(t *testing.T) {
	const moved = "cp-2 host=192.0.2.2 peer=https://192.0.2.22:2380 deaf listens-on=192.0.2.2"
	for _, source := range []string{"declared", "observed"} {
		bubble(t, "inventory "+source+": cp-1, cp-2\ncluster main: cp-1 leader, "+moved, func(t *testing.T, p *plane) {
			wantSteps(t, p.run(advice.OK), "done: update the peer URL of cp-2 in main")
		})
	}
}
