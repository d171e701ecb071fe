package reconcile_test

import (
	"errors"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

func heldBy(holder string) func() error {
	return func() error { return &planner.LockHeldError{Holder: holder} }
}

// Between the look and the lock, the previous holder removed cp-2.
func TestObservesAfterLocking(t *testing.T) {
	bubble(t, "inventory none\ncluster main: cp-1, cp-2, cp-3, cp-4 frozen", func(_ *testing.T, p *plane) {
		p.req = planner.Request{Goal: planner.Goal{Kind: planner.RemoveNamed, Targets: []string{"cp-3"}}}
		p.main.onLock = func() error {
			p.main.Apply(p.main.spec, planner.Step{Action: planner.Remove, Member: 0xa2})
			return nil
		}
		p.run(advice.Refused, "cp-4 is down")
		p.wantCalls("lock main", "unlock main")
	})
}

func TestWaitsForTheHolder(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		p.main.onLock = heldBy("another run")
		p.run(advice.Waiting, "held by another run")
		p.wantCalls()

		p.main.after(10*time.Second, func() { p.main.onLock = nil })
		p.run(advice.OK)
		p.wantWait("held by another run")
	})
}

func TestNoWaitLoopDoesNotWait(t *testing.T) {
	bubble(t, dropOne, func(t *testing.T, p *plane) {
		p.NoWait, p.main.onLock = true, heldBy("another run")
		p.run(advice.Waiting, "held by another run")
		if len(p.waits) > 0 {
			t.Errorf("waited for %q", p.waits)
		}
	})
}

func TestLostLockStopsTheRun(t *testing.T) {
	bubble(t, dropTwo, func(t *testing.T, p *plane) {
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			p.main.onVerify = func() error { return planner.ErrLockLost }
			return etcd()
		}
		wantSteps(t, p.run(advice.Waiting, "the lock was lost"), "done: "+remove4, "planned: "+remove5)
	})
}

func TestDeniedLockIsAFailure(t *testing.T) {
	bubble(t, dropOne, func(_ *testing.T, p *plane) {
		p.main.onLock = func() error { return errors.New("permission denied") }
		p.run(advice.Failed, "locking main: permission denied")
	})
}

func TestNoLock(t *testing.T) {
	bubble(t, dropOne+" nospace", func(_ *testing.T, p *plane) {
		p.run(advice.Refused, "--no-lock")
		p.req.NoLock = true
		p.run(advice.OK)
		p.wantCalls(remove3)
	})
}

// events regains quorum during the run. Its lock comes before main's, so main's
// is let go while waiting for it.
func TestLocksAreWaitedForInNameOrder(t *testing.T) {
	bubble(t, `inventory declared: cp-1, cp-2, cp-3
cluster main: cp-1, cp-2, cp-3, cp-4 down, cp-5 down
cluster events: cp-1, cp-2 down, cp-3 down`, func(_ *testing.T, p *plane) {
		p.events.onLock = heldBy("another run")
		p.events.after(10*time.Second, func() { p.events.onLock = nil })
		p.main.onSend = func(_ planner.Step, etcd func() error) error {
			p.events.set(2, model.Up)
			return etcd()
		}
		p.run(advice.OK)
		p.wantCalls("lock main", remove4, "unlock main", "lock events", "lock main", remove5, "unlock events", "unlock main")
	})
}

// Another machine's join needs the lock to promote the learner that is in the way.
func TestJoinLetsGoWhileItWaitsItsTurn(t *testing.T) {
	bubble(t, "inventory declared adds start-hook: cp-1, cp-2, cp-3\ncluster main: cp-1", func(t *testing.T, p *plane) {
		p.req = planner.Request{Goal: planner.Goal{Kind: planner.Join, Self: membership.Self{Name: "cp-2"}}}
		p.main.onLock = func() error {
			p.main.onLock = nil
			p.main.Apply(p.main.spec, planner.Step{
				Action: planner.AddLearner, Name: "cp-3", Machine: &p.world.Inventory.Machines[2], PeerURL: "https://192.0.2.3:2380",
			})
			p.main.after(10*time.Second, func() {
				if p.main.locked {
					t.Error("the lock is still held")
				}
				p.main.set(3, model.Up)
				p.main.Members[1].Learner = false
			})
			return nil
		}
		p.run(advice.OK)
		p.wantWait("learner cp-3 to be promoted")
	})
}

// hold runs a command if cp-3 may be stopped.
func (p *plane) hold(command func() error) reconcile.Result {
	ctx, view := p.begin()
	act := reconcile.Act{NoLock: p.req.NoLock, Announce: p.announce, Temporary: true}
	act.Check = planner.Outage{Machines: []string{"cp-3"}}.Check
	act.Do = func() error {
		if p.calls = append(p.calls, "command"); !p.main.verified && !p.req.NoLock {
			p.t.Error("the command ran without a check under a verified lock")
		}
		return command()
	}
	return p.WithLock(ctx, view, act)
}

func TestHold(t *testing.T) {
	const three = "inventory none\ncluster main: cp-1, cp-2, cp-3"
	succeed := func() error { return nil }
	for name, test := range map[string]func(*testing.T, *plane){
		"hands over, runs the command under a lock that outlasts the machine, and misses it": func(t *testing.T, p *plane) {
			p.main.Leader = 0xa3
			result := p.expect(p.hold(func() error { p.main.set(3, model.Down); return nil }), advice.OK)
			p.wantCalls("lock main", "move the leadership of main to cp-1", "command", "unlock main")
			if len(result.Warnings) != 1 || result.Warnings[0].Code != advice.CodeNotBack {
				t.Errorf("the warnings are %v", result.Warnings)
			}
		},
		"waits for a member that is on its way back": func(t *testing.T, p *plane) {
			result := p.hold(func() error {
				p.main.set(3, model.Down)
				p.main.after(2*time.Second, func() { p.main.set(3, model.Up) })
				return nil
			})
			if p.expect(result, advice.OK); len(result.Warnings) > 0 {
				t.Errorf("the warnings are %v", result.Warnings)
			}
		},
		"refuses if the new leader does not reach the other follower": func(_ *testing.T, p *plane) {
			p.main.Leader = 0xa3
			p.main.onSend = func(_ planner.Step, etcd func() error) error {
				defer p.main.set(2, model.Isolated)
				return etcd()
			}
			p.expect(p.hold(succeed), advice.Refused, "cp-2 is isolated")
			p.wantCalls("lock main", "move the leadership of main to cp-1", "unlock main")
		},
		"checks again after an announcement that blocked": func(_ *testing.T, p *plane) {
			p.announce = func(advice.Verdict) {
				time.Sleep(time.Second)
				p.main.set(2, model.Down)
			}
			p.expect(p.hold(succeed), advice.Refused, "cp-2 is down")
			p.wantCalls("lock main", "unlock main")
		},
		"tells of a lost lock while the command still runs": func(_ *testing.T, p *plane) {
			told := make(chan struct{})
			p.Notify = func(e reconcile.Event) {
				if e.Kind == reconcile.LockLost {
					close(told)
				}
			}
			p.expect(p.hold(func() error {
				p.mu.Lock()
				p.main.onVerify = func() error { return planner.ErrLockLost }
				p.mu.Unlock()
				select {
				case <-told:
					return nil
				case <-time.After(time.Second):
					return errors.New("nobody was told")
				}
			}), advice.Failed, "perhaps not alone")
		},
		"tells of a lock that cannot be renewed": func(t *testing.T, p *plane) {
			told := false
			p.Notify = func(e reconcile.Event) { told = told || e.Kind == reconcile.LockLost }
			p.expect(p.hold(func() error {
				p.mu.Lock()
				p.main.set(1, model.Down)
				p.mu.Unlock()
				time.Sleep(planner.LockTTL + time.Second)
				return nil
			}), advice.Failed, "perhaps not alone")
			if !told {
				t.Error("nobody was told")
			}
		},
		"does without the lock if it is told to": func(_ *testing.T, p *plane) {
			p.main.Alarms, p.req.NoLock = []membership.Alarm{{Type: membership.NoSpace}}, true
			p.expect(p.hold(succeed), advice.OK)
			p.wantCalls("command")
		},
		"checks again once it has the lock": func(_ *testing.T, p *plane) {
			p.main.onLock = func() error { p.main.set(2, model.Down); return nil }
			p.expect(p.hold(succeed), advice.Refused, "cp-2 is down")
			p.wantCalls("lock main", "unlock main")
		},
		"checks again after a stall": func(_ *testing.T, p *plane) {
			p.main.onVerify = func() error {
				time.Sleep(4 * time.Second)
				p.main.set(2, model.Down)
				return nil
			}
			p.expect(p.hold(succeed), advice.Refused, "cp-2 is down")
		},
		"refuses once the holder has stopped a machine": func(_ *testing.T, p *plane) {
			p.main.onLock = heldBy("another run")
			p.main.after(time.Second, func() { p.main.set(2, model.Down) })
			p.expect(p.hold(succeed), advice.Refused, "cp-2 is down")
			p.wantWait("held by another run")
		},
		"passes on a failure": func(_ *testing.T, p *plane) {
			p.expect(p.hold(func() error { return errors.New("exit status 7") }), advice.Failed, "exit status 7")
			p.wantCalls("lock main", "command", "unlock main")
		},
		"reports a lock that was lost meanwhile": func(_ *testing.T, p *plane) {
			p.expect(p.hold(func() error {
				p.main.onVerify = func() error { return planner.ErrLockLost }
				return nil
			}), advice.Failed, "perhaps not alone")
		},
		"refuses under an alarm": func(_ *testing.T, p *plane) {
			p.main.Alarms = []membership.Alarm{{Type: membership.NoSpace}}
			p.expect(p.hold(succeed), advice.Refused, "NOSPACE")
			p.wantCalls()
		},
	} {
		t.Run(name, func(t *testing.T) { bubble(t, three, test) })
	}
}
