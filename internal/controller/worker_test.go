package controller

import (
	"log/slog"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/record"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestOnlyUnbrokenWatchingCountsTowardsDeadAfter(t *testing.T) {
	w := &worker{pool: &pool{}, plane: &nodePlane{controller: &controller{members: &addressBook{}}}}
	for _, look := range []struct{ at, since string }{
		{"0s", "0s"}, {"20s", "0s"}, {"40s", "0s"},
		{"10m", "10m"}, // the process was suspended
		{"10m2s", "10m"},
		{"", ""}, // a look failed
		{"10m6s", "10m6s"},
	} {
		if look.at == "" {
			w.remember(nil)
			continue
		}
		world := plannertest.Parse(t, "inventory observed at="+look.at+": cp-1, cp-2", "cluster main: cp-1, cp-2, cp-3 down")
		w.remember(world.Look(nil))
		want, _ := time.ParseDuration(look.since)
		if got := w.absences[membership.MemberRef{Cluster: "main", ID: 0xa3}]; !got.Equal(plannertest.Epoch.Add(want)) {
			t.Errorf("at %s it is absent since %s, want %s", look.at, got.Sub(plannertest.Epoch), want)
		}
	}
}

func TestLastingConditionIsSaidOnce(t *testing.T) {
	events := record.NewFakeRecorder(10)
	r := newReporter(events, slog.New(slog.DiscardHandler), newMetrics().track(ownPlane), term{t.Context()})
	for _, found := range []bool{true, true, true, false, true} {
		if found {
			r.state(notice{object: new(nodePlane).home(), reason: reasonHeld, message: "why"})
		}
		r.endPass()
	}
	if len(events.Events) != 2 {
		t.Errorf("%d Events, want one for each time that it began", len(events.Events))
	}
}

func TestAlertsAndManualNameTheRealMetrics(t *testing.T) {
	descriptions := make(chan *prometheus.Desc, 100)
	newMetrics().Describe(descriptions)
	close(descriptions)
	name := regexp.MustCompile(`quorate_[a-z_]+`)
	exported := map[string]bool{}
	for d := range descriptions {
		exported[name.FindString(d.String())] = true
	}
	alerts, err := os.ReadFile("../../deploy/chart/files/alerts.yaml")
	sandboxtest.Check(t, err)
	manual, err := os.ReadFile("../../docs/controller.md")
	sandboxtest.Check(t, err)
	for _, used := range name.FindAllString(string(alerts)+string(manual), -1) {
		if !exported[used] {
			t.Errorf("there is no metric %s", used)
		}
	}
	for metric := range exported {
		if !strings.Contains(string(manual), "`"+metric+"`") {
			t.Errorf("%s is not in the manual", metric)
		}
	}
}

func TestBusyFleetLooksLessOftenAndKeepsFewConnections(t *testing.T) {
	ws := newPool(Policy{DeadAfter: time.Hour, Interval: time.Minute}, time.Second, nil, nil)
	var delays []time.Duration
	for i := range 500 {
		w := &worker{pool: ws}
		ws.running[strconv.Itoa(i)] = w
		delays = append(delays, w.rest(true, true))
	}
	if delays[0] != pendingInterval || delays[499] <= pendingInterval || delays[499] >= maxBlindness || len(ws.connected) != connectedFleet {
		t.Errorf("looks are from %s to %s apart, and %d keep their connections", delays[0], delays[499], len(ws.connected))
	}
	fresh, old := &worker{pool: ws, heldSince: time.Now()}, &worker{pool: ws, heldSince: time.Now().Add(-time.Hour)}
	if first, later := fresh.rest(true, true), old.rest(true, true); first != pendingInterval || later != delays[499] {
		t.Errorf("a held Machine is checked again after %s at first, and after %s later", first, later)
	}
}

func TestSilentControlPlanesHoldUpNeitherTheRestNorAnUrgentLook(t *testing.T) {
	ws, ctx := newPool(Policy{}, time.Second, nil, nil), sandboxtest.Context(t)
	for range routineLooks {
		(&worker{pool: ws, blind: true}).queue(ctx)
	}
	looked, _ := (&worker{pool: ws}).queue(ctx)
	looked()
	woken := &worker{pool: ws, blind: true, wake: make(chan struct{}, 1)}
	woken.wake <- struct{}{}
	if _, urgent := woken.queue(ctx); !urgent || ctx.Err() != nil || len(ws.silent) != routineLooks || len(ws.answering) != 0 {
		t.Errorf("%d silent and %d other looks are running (%v)", len(ws.silent), len(ws.answering), ctx.Err())
	}
}

func TestAddressBookKeepsOnlyWhatAQuorumConfirmed(t *testing.T) {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	reopen := func() *addressBook {
		book, err := openAddressBook(dir, log)
		sandboxtest.Check(t, err)
		return book
	}
	book := reopen()
	book.update(plannertest.Parse(t, "inventory observed: cp-1, cp-2, cp-3", "cluster main: cp-1, cp-2, cp-3").Look(nil))
	book.update(plannertest.Parse(t, "inventory observed: cp-1, cp-2", "cluster main: cp-1 down, cp-2 down").Look(nil))
	if got := reopen().clusters; len(got["main"]) != 3 || !reflect.DeepEqual(got, book.clusters) {
		t.Errorf("after a restart it has %v, and before it had %v", got, book.clusters)
	}
	for _, unreadable := range []string{"{", `{"version": 2, "clusters": {"main": [{"id": "a1"}]}}`} {
		if sandboxtest.WriteFile(t, book.path, unreadable); reopen().clusters != nil {
			t.Errorf("%s was believed", unreadable)
		}
	}
	if _, err := openAddressBook(book.path, log); err == nil {
		t.Error("a file was accepted as --state-dir")
	}
}

func TestRoutineLooksWaitForUrgentPassesButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ws := newPool(Policy{}, time.Second, nil, nil)
		wantWait := func(want time.Duration) {
			t.Helper()
			began := time.Now()
			if (&worker{pool: ws}).queue(t.Context()); time.Since(began) != want {
				t.Errorf("it waited %s, want %s", time.Since(began), want)
			}
		}
		wantWait(0)
		time.AfterFunc(rightOfWay/4, ws.urgent.begin())
		time.AfterFunc(rightOfWay/2, ws.urgent.begin())
		wantWait(rightOfWay / 2)

		ws.urgent.begin() // these two hang
		time.AfterFunc(rightOfWay/2, func() { ws.urgent.begin() })
		wantWait(rightOfWay)
		wantWait(rightOfWay / 2)
		wantWait(0)
	})
}
