package reconcile_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

const oneOfThree = "inventory declared: cp-1, cp-2 leaving, cp-3\ncluster main: cp-1, cp-2, cp-3"

func TestOutputThatBlocksComesBeforeTheLastCheck(t *testing.T) {
	bubble(t, oneOfThree, func(_ *testing.T, p *plane) {
		p.Notify = func(e reconcile.Event) {
			if e.Kind == reconcile.StepBegan {
				time.Sleep(time.Second)
				p.main.set(3, model.Frozen)
			}
		}
		p.run(advice.Refused, "cp-3 is down")
		p.wantCalls("lock main", "unlock main")
	})
}

func TestOneSlowRoundExcusesNoLaterStall(t *testing.T) {
	bubble(t, oneOfThree, func(_ *testing.T, p *plane) {
		stalls := 0
		p.main.onVerify = func() error {
			if stalls++; stalls <= 2 {
				time.Sleep(2 * time.Second)
			}
			if stalls == 2 {
				p.main.set(3, model.Frozen)
			}
			return nil
		}
		p.run(advice.Refused, "cp-3 is down")
	})
}

func TestMemberThatFailsDuringSlowTestimonyIsNoticed(t *testing.T) {
	// The leader leaves, so every round asks for the links.
	bubble(t, "inventory declared: cp-1 leaving, cp-2, cp-3\ncluster main: cp-1, cp-2, cp-3", func(_ *testing.T, p *plane) {
		// Every round is old, so the second under the lock is as good as they get.
		rounds := 0
		p.main.onObserve = func() { time.Sleep(time.Second) }
		p.main.onInquire = func() {
			if time.Sleep(2 * time.Second); p.main.locked {
				if rounds++; rounds == 2 {
					p.main.set(3, model.Frozen)
				}
			}
		}
		p.run(advice.Refused, "cp-3 is down")
		p.wantCalls("lock main", "unlock main")
	})
}

func TestLinksAreAskedAgainUnderTheLock(t *testing.T) {
	bubble(t, "inventory declared: cp-1 leaving, cp-2, cp-3\ncluster main: cp-1, cp-2, cp-3", func(_ *testing.T, p *plane) {
		p.main.onLock = func() error {
			p.main.Member(0xa2).Cut = []membership.MemberID{0xa3}
			return nil
		}
		p.run(advice.Refused, "not connected")
		p.wantCalls("lock main", "unlock main")
	})
}

func TestPeerCertificatesAreReadAgainUnderTheLock(t *testing.T) {
	bubble(t, oneOfThree, func(_ *testing.T, p *plane) {
		p.main.onLock = func() error {
			p.main.Member(0xa3).PeerCertificate.NotAfter = time.Now().Add(-time.Hour)
			return nil
		}
		p.run(advice.Refused, "the peer certificate of cp-3 expired")
	})
}

func TestRemovalIsReportedOnlyOnceItIsDurable(t *testing.T) {
	const remove2 = "remove cp-2 from main"
	failing := func(times int) func() error {
		return func() error {
			if times--; times >= 0 {
				return errors.New("request timed out")
			}
			return nil
		}
	}
	for name, test := range map[string]func(*testing.T, *plane){
		"after a flush that failed": func(t *testing.T, p *plane) {
			p.main.onFlush = failing(3)
			wantSteps(t, p.run(advice.OK), "done: "+remove2)
		},
		"after an unclear reply": func(t *testing.T, p *plane) {
			p.main.onSend = func(_ planner.Step, etcd func() error) error { return errors.Join(etcd(), planner.ErrUnclear) }
			wantSteps(t, p.run(advice.OK), "done: "+remove2)
		},
		"or not at all": func(t *testing.T, p *plane) {
			p.main.onFlush = failing(1 << 30)
			wantSteps(t, p.run(advice.Unsettled, "may not be on disk"), "failed: "+remove2)
		},
	} {
		t.Run(name, func(t *testing.T) { bubble(t, oneOfThree, test) })
	}
}

// unattended runs what the controller would, with every absence long overdue.
func (p *plane) unattended() reconcile.Result {
	ctx, view := p.begin()
	absences := planner.Absences{}.After(view)
	for ref := range absences {
		absences[ref] = view.At.Add(-time.Hour)
	}
	return p.Run(ctx, view, deletion.NewSchedule(view, planner.Request{Policy: planner.Policy{DeadAfter: time.Minute}, Progress: planner.Progress{Absences: absences}}).Request)
}

func TestSignOfLifeDuringARunRestartsTheWait(t *testing.T) {
	bubble(t, "inventory observed: cp-1, cp-2, cp-3\ncluster main: cp-1, cp-2, cp-3, cp-4 down, cp-5 down", func(t *testing.T, p *plane) {
		p.main.onLock = func() error { p.main.set(5, model.Up); return nil }
		p.main.onSend = func(_ planner.Step, etcd func() error) error { p.main.set(5, model.Down); return etcd() }
		result := p.expect(p.unattended(), advice.OK)
		p.wantCalls("lock main", remove4, "unlock main")
		if since := result.Absences[membership.MemberRef{Cluster: "main", ID: 0xa5}]; time.Since(since) > time.Second {
			t.Errorf("cp-5 counts as absent since %s", since)
		}
	})
}

func TestTurnIsDecidedAgainUnderTheLock(t *testing.T) {
	const world = "inventory observed: cp-1, cp-2, cp-3, cp-4, cp-5 leaving hook=hooked\ncluster main: cp-1, cp-2, cp-3, cp-4, cp-5"
	bubble(t, world, func(_ *testing.T, p *plane) {
		// Meanwhile an older deletion has been left to the provider.
		p.main.onLock = func() error {
			later := model.Parse(p.t, "inventory observed: cp-1, cp-2, cp-3, cp-4 leaving for=1m hook=handed-over provider, cp-5 leaving hook=hooked").Inventory
			later.Clusters = p.world.Inventory.Clusters
			p.Inventory = func(context.Context) (membership.Inventory, error) { return later, nil }
			return nil
		}
		p.expect(p.unattended(), advice.OK)
		p.wantCalls("lock main", "unlock main")
	})
}

func TestUnattendedRunTakesOneMachine(t *testing.T) {
	const world = "inventory observed: cp-1, cp-2, cp-3, cp-4 leaving, cp-5 leaving\ncluster main: cp-1, cp-2, cp-3, cp-4, cp-5 leader"
	bubble(t, world, func(_ *testing.T, p *plane) {
		p.expect(p.unattended(), advice.OK)
		p.wantCalls("lock main", remove4, "unlock main")
	})
}
