package reconcile_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

var errTimedOut = fmt.Errorf("%w: request timed out", planner.ErrUnclear)

// reply has the cluster answer every step with err, and do nothing.
func (f *fake) reply(err error) {
	f.onSend = func(planner.Step, func() error) error { return err }
}

func (f *fake) wantSends(n int) {
	f.plane.t.Helper()
	if len(f.sentVia) != n {
		f.plane.t.Errorf("%d steps were sent, want %d", len(f.sentVia), n)
	}
}

func TestErrorAfterTheStepTookEffect(t *testing.T) {
	for world, sends := range map[string]int{dropOne: 1, addOne: 2} {
		bubble(t, world, func(_ *testing.T, p *plane) {
			p.main.onSend = func(_ planner.Step, etcd func() error) error { return errors.Join(etcd(), errTimedOut) }
			p.run(advice.OK)
			p.main.wantSends(sends)
		})
	}
}

func TestRemovedButStillListed(t *testing.T) {
	for _, reply := range []error{planner.ErrNotFound, nil} {
		bubble(t, dropTwo, func(t *testing.T, p *plane) {
			p.main.reply(reply)
			wantSteps(t, p.run(advice.Failed, "main still lists it"), "failed: "+remove4, "planned: "+remove5)
			p.main.wantSends(1)
		})
	}
}

func TestRemovedBySomebodyElse(t *testing.T) {
	bubble(t, dropOne, func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error { return errors.Join(etcd(), etcd()) }
		wantSteps(t, p.run(advice.OK), "done: "+remove3)
	})
}

// main acknowledges a removal and then loses quorum, while events is repaired.
func TestAcknowledgedRemovalIsNeverForgotten(t *testing.T) {
	bubble(t, dropOne+" down\ncluster events: cp-1, cp-2, cp-3 down", func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			defer p.main.set(2, model.Down)
			return etcd()
		}
		wantSteps(t, p.run(advice.QuorumLost), "done: remove cp-3 from events", "done: "+remove3)
		p.wantCalls("lock events", "lock main", remove3, "remove cp-3 from events", "unlock events", "abandon main")
	})
}

// main's removal is confirmed only while that of events is unclear.
func TestLateConfirmationDoesNotSettleAnotherStep(t *testing.T) {
	bubble(t, dropOne+" down\ncluster events: cp-1, cp-2, cp-3 down", func(_ *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			defer p.main.set(2, model.Down)
			return etcd()
		}
		p.events.onSend = func(planner.Step, func() error) error {
			p.main.set(2, model.Up)
			p.interrupt()
			return errTimedOut
		}
		p.run(advice.Unsettled, "whether etcd will remove cp-3 from events")
	})
}

func TestUnclearStepThatLandsLate(t *testing.T) {
	bubble(t, dropTwo, func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			p.main.reply(planner.ErrSettling)
			p.main.after(30*time.Second, func() {
				p.main.onSend = nil
				if err := etcd(); err != nil {
					t.Error(err)
				}
			})
			return errTimedOut
		}
		wantSteps(t, p.run(advice.OK), "done: "+remove4, "done: "+remove5)
		p.wantCalls("lock main", remove4, remove5, "unlock main")
		p.wantWait("the last step to settle")
	})
}

func TestUnclearStepIsSentAgainThroughAnotherMember(t *testing.T) {
	bubble(t, dropOne, func(t *testing.T, p *plane) {
		p.main.onSend = func(planner.Step, func() error) error {
			p.main.onSend = nil
			return errTimedOut
		}
		wantSteps(t, p.run(advice.OK), "done: "+remove3)
		if want := []string{"cp-1", "cp-2"}; !slices.Equal(p.main.sentVia, want) {
			t.Errorf("sent through %q, want %q", p.main.sentVia, want)
		}
	})
}

func TestUnclearStepThatNeverSettles(t *testing.T) {
	for name, meanwhile := range map[string]func(*plane){
		"nothing changes": func(*plane) {},
		// A fresh plan would start with cp-5.
		"a repair comes up":          func(p *plane) { p.main.set(5, model.Down) },
		"a later call fails plainly": func(p *plane) { p.main.reply(errors.New("permission denied")) },
		"the run is interrupted":     func(p *plane) { p.interrupt() },
		"the lock is lost": func(p *plane) {
			p.main.onVerify = func() error { return planner.ErrLockLost }
		},
		"nobody answers": func(p *plane) {
			for n := 1; n <= 5; n++ {
				p.main.set(n, model.Down)
			}
		},
		"quorum is lost": func(p *plane) {
			for n := 3; n <= 5; n++ {
				p.main.set(n, model.Down)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, dropTwo, func(t *testing.T, p *plane) {
				p.main.onSend = func(planner.Step, func() error) error {
					meanwhile(p)
					return errTimedOut
				}
				wantSteps(t, p.run(advice.Unsettled, "it is not known whether etcd will "+remove4), "failed: "+remove4, "planned: "+remove5)
				p.wantCalls("lock main", remove4, "abandon main")
			})
		})
	}
}

// With cp-4 dead the removal of cp-3 is still planned, but is safe only after cp-4's.
func TestUnclearStepIsNotSentAgainOnceUnsafe(t *testing.T) {
	bubble(t, "inventory declared: cp-1\ncluster main: cp-1, cp-3, cp-4", func(_ *testing.T, p *plane) {
		p.main.onSend = func(planner.Step, func() error) error {
			p.main.set(4, model.Frozen)
			return errTimedOut
		}
		p.run(advice.Unsettled)
		p.main.wantSends(1)
	})
}

func TestUnclearPromotionIsNotSentAgainToADeadLearner(t *testing.T) {
	bubble(t, addOne+", cp-2 learner", func(_ *testing.T, p *plane) {
		p.main.onSend = func(planner.Step, func() error) error {
			p.main.set(2, model.Down)
			return errTimedOut
		}
		p.run(advice.Unsettled)
		p.main.wantSends(1)
	})
}

// events regains quorum, and somebody else has its lock. Waiting for that would
// mean letting go of main's.
func TestUnclearStepKeepsItsLock(t *testing.T) {
	bubble(t, dropOne+" down\ncluster events: cp-1, cp-2 down, cp-3 down", func(_ *testing.T, p *plane) {
		p.events.onLock = heldBy("somebody")
		p.main.onSend = func(planner.Step, func() error) error {
			p.events.set(2, model.Up)
			return errTimedOut
		}
		p.run(advice.Unsettled)
		p.wantCalls("lock main", remove3, "abandon main")
	})
}

func TestPlainFailureIsNotRetried(t *testing.T) {
	bubble(t, dropTwo, func(t *testing.T, p *plane) {
		p.main.reply(errors.New("permission denied"))
		wantSteps(t, p.run(advice.Failed, "could not "+remove4+": permission denied"), "failed: "+remove4, "planned: "+remove5)
		p.main.wantSends(1)
	})
}

func TestSettlingTriesEachMemberAtOnce(t *testing.T) {
	bubble(t, "inventory declared: cp-1, cp-2, cp-3\ncluster main: cp-1, cp-2 leader, cp-3, cp-4", func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			if len(p.main.sentVia) < 3 {
				return planner.ErrSettling
			}
			return etcd()
		}
		p.run(advice.OK)
		if want := []string{"cp-2", "cp-1", "cp-3"}; !slices.Equal(p.main.sentVia, want) || len(p.waits) > 0 {
			t.Errorf("sent through %q, waiting for %q; want %q and no wait", p.main.sentVia, p.waits, want)
		}
	})
}

func TestSettlingIsWaitedOut(t *testing.T) {
	bubble(t, dropOne, func(t *testing.T, p *plane) {
		settled := time.Now().Add(5 * time.Second)
		p.main.reply(planner.ErrSettling)
		p.main.after(time.Until(settled), func() { p.main.onSend = nil })
		p.run(advice.OK)
		p.wantWait("main to settle")
		if late := time.Since(settled); late > 300*time.Millisecond {
			t.Errorf("ended %s after etcd had settled", late)
		}
	})
}

func TestPassingErrorsDoNotPassForEver(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		p.main.reply(planner.ErrSettling)
		p.run(advice.Refused, "etcd will not "+remove3)
		p.main.reply(planner.ErrTransient)
		p.run(advice.Failed, "could not "+remove3+" in 20s")
	})
}
