package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

const (
	// pendingInterval is the time between looks while a machine is being
	// deleted or a member is absent, and retryInterval that after progress.
	pendingInterval = 2 * time.Second
	retryInterval   = 50 * time.Millisecond
	// pendingSpacing stretches pendingInterval when many control planes are pending,
	// so that their looks leave time for a Machine that has just begun to wait.
	pendingSpacing = 200 * time.Millisecond
	// maxBlindness is the longest gap between two looks that still counts as
	// watching a member stay silent.
	maxBlindness = 30 * time.Second
	// smallDatabase is the size up to which a quota is not worth a request for the metrics
	// of a release before 3.6.
	smallDatabase = 16 << 20
	// actTimeout bounds one run of the loop.
	actTimeout = 2 * time.Minute
)

// A plane is the Kubernetes side of one control plane.
type plane interface {
	// open reads the credentials afresh.
	open(ctx context.Context) (*controlplane.ControlPlane, error)
	// outdated reports whether what open returned is known to be out of date.
	outdated() bool
	// seen is given every view.
	seen(view *membership.View)
	// home is the object for Events that are about no one machine.
	home() *corev1.ObjectReference
	// object is the one that stands for a machine.
	object(ctx context.Context, machine *membership.Machine) *corev1.ObjectReference
	// held lists the objects that wait for the controller, without asking etcd.
	held(ctx context.Context) []*corev1.ObjectReference
	// bypassCache says whether machines must be listed from the API server itself.
	bypassCache(bypass bool)
	// setHook moves a machine's deletion hook to a new state. It fails with
	// errMachineChanged unless the deletion still stands as machine has it.
	setHook(ctx context.Context, machine *membership.Machine, state membership.HookState) error
}

var errMachineChanged = errors.New("the Machine has changed")

// A worker looks after one control plane. All but cancel and wake belong to its
// goroutine.
type worker struct {
	*pool
	plane  plane
	report *reporter
	cancel context.CancelFunc
	wake   chan struct{}

	controlPlane *controlplane.ControlPlane
	opened       time.Time
	session      *controlplane.Session
	// notes are those of the control plane that have been logged.
	notes []string
	// blind is set if the last look read no member list.
	blind bool
	// rejected is set if it could not verify some member, as when a CA has changed.
	rejected bool

	absences planner.Absences
	lastLook time.Time
	// heldSince is when a machine began to wait for the controller, if one does.
	heldSince time.Time
	// nextDefrag is the earliest time for another defragmentation.
	nextDefrag time.Time
}

func (w *worker) run(ctx context.Context, delay time.Duration) {
	defer w.disconnect()
	defer w.share(w, false, false)
	for {
		looked, urgent := func() {}, true
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-time.After(delay):
			if delay != retryInterval {
				looked, urgent = w.queue(ctx)
			}
		}
		began, passed := time.Now(), func() {}
		if urgent && !w.blind {
			passed = w.urgent.begin()
		}
		delay = w.pass(ctx, looked)
		passed()
		w.report.log.Debug("checked", "began", began)
	}
}

// queue waits for room for a routine look, or until the look has become urgent. It
// returns the function that gives the room back.
func (w *worker) queue(ctx context.Context) (looked func(), urgent bool) {
	room := w.answering
	if w.blind {
		room = w.silent
	}
	select {
	case room <- struct{}{}:
	case <-w.wake:
		return func() {}, true
	case <-ctx.Done():
		return func() {}, false
	}
	select {
	case <-w.urgent.over():
	case <-time.After(rightOfWay):
	case <-w.wake:
		urgent = true
	case <-ctx.Done():
	}
	return func() { <-room }, urgent
}

// pass looks once, does what is due, and returns when to look next.
func (w *worker) pass(ctx context.Context, looked func()) time.Duration {
	view, err := w.look(ctx)
	looked()
	if ctx.Err() != nil {
		return 0
	}
	defer w.report.endPass()
	if err != nil {
		held := w.plane.held(ctx)
		w.report.blind(w.plane.home(), held, err)
		return w.rest(len(held) > 0 && w.term.current(), false)
	}

	schedule := w.schedule(view)
	w.reportView(ctx, view, schedule)
	if !w.term.current() || len(view.Inventory.Unseen) > 0 {
		return w.rest(false, false)
	}

	ctx, cancel := w.term.bound(ctx)
	defer cancel()
	switch {
	case w.DryRun:
		w.reportDryRun(ctx, view, schedule)
	case w.act(ctx, view, schedule):
		return retryInterval
	}
	changed, guarding := w.guardDrains(ctx, view)
	if changed {
		return retryInterval
	}
	w.defragment(ctx, view)
	draining := slices.ContainsFunc(view.Inventory.Machines, func(m membership.Machine) bool { return m.Deletion != nil && m.State != membership.Leaving })
	pending := draining || guarding || len(w.absences) > 0 || len(schedule.Plan.Steps) > 0 || slices.ContainsFunc(schedule.Departures, unfinished)
	// A session spares each look the wait for a member known to be silent, and
	// that member's machine is the likeliest to be deleted next.
	return w.rest(pending, !w.blind && (pending || hasSilentMember(view)))
}

// rest returns the time until the next look, and keeps the connections for it
// only if the fleet can afford them.
func (w *worker) rest(pending, wantsSession bool) time.Duration {
	busy, keep := w.share(w, pending, wantsSession)
	if !keep && len(w.wake) == 0 {
		w.disconnect()
	}
	if !pending {
		return w.Interval
	}
	// Even a short --dead-after gets ten looks.
	own := max(min(pendingInterval, w.Interval, w.DeadAfter/10), retryInterval)
	stretched := min(time.Duration(busy-1)*pendingSpacing, maxBlindness/2)
	if !w.heldSince.IsZero() { // the first refusal is often for one slow reply
		stretched = min(stretched, time.Since(w.heldSince))
	}
	return max(own, stretched)
}

func unfinished(d deletion.Departure) bool { return d.Action != deletion.Release }

func hasSilentMember(view *membership.View) bool {
	return slices.ContainsFunc(view.Clusters, func(c *membership.Cluster) bool {
		return slices.ContainsFunc(c.Members, func(m *membership.MemberState) bool { return m.URL == "" })
	})
}

// schedule is what may be done in a view, which need not have been remembered yet.
func (w *worker) schedule(view *membership.View) deletion.Schedule {
	return deletion.NewSchedule(view, planner.Request{
		Policy:   planner.Policy{MinTolerance: w.MinTolerance, DeadAfter: w.DeadAfter},
		Progress: planner.Progress{Absences: w.absences.After(view)},
	})
}

func (w *worker) look(ctx context.Context) (view *membership.View, err error) {
	if err = w.connect(ctx); err == nil {
		view, err = w.session.Look(ctx, func(view *membership.View) membership.Concern {
			concern := new(w.schedule(view)).Concern()
			if w.guards != nil {
				concern.Losing = append(concern.Losing, planner.Cordoned(view)...)
			}
			concern.Quotas = w.Defrag || len(view.Members(func(m *membership.MemberState) bool { return m.Status.DBSize > smallDatabase })) > 0
			return concern
		})
	}
	w.remember(view)
	return view, err
}

// remember feeds a view, or nil for a look that failed, to the record of absences.
func (w *worker) remember(view *membership.View) {
	if view == nil || view.At.Sub(w.lastLook) > maxBlindness {
		w.absences = nil
	}
	w.blind = view == nil || slices.ContainsFunc(view.Clusters, func(c *membership.Cluster) bool { return c.QuorumState == membership.Unknown })
	if view != nil {
		w.absences, w.lastLook = w.absences.After(view), view.At
		w.rejected = len(view.Members(func(m *membership.MemberState) bool { return m.Health == membership.Unverified })) > 0
		w.plane.seen(view)
	}
	// A cache that has lost its watch would go on saying that a machine is absent.
	w.plane.bypassCache(len(w.absences) > 0 && w.term.current())
}

// act carries out a schedule, and reports whether to look again at once.
func (w *worker) act(ctx context.Context, view *membership.View, schedule deletion.Schedule) (again bool) {
	ctx, cancel := context.WithTimeout(ctx, actTimeout)
	defer cancel()
	w.session.Notify = func(e reconcile.Event) { w.reportStep(ctx, e) }
	for _, d := range schedule.Departures {
		again = w.moveHook(ctx, view, d, schedule.Request) || again
	}
	if len(schedule.Plan.Steps) == 0 {
		return again
	}

	result := w.session.Run(ctx, view, schedule.Request)
	w.absences = result.Absences
	w.remember(result.View)
	w.reportResult(ctx, result, schedule.Plan.Steps[0])
	return again || slices.ContainsFunc(result.Steps, func(r reconcile.Record) bool { return r.State == reconcile.Done })
}

// moveHook makes a machine's hook agree with its action, and reports whether the
// view is now out of date.
func (w *worker) moveHook(ctx context.Context, view *membership.View, d deletion.Departure, req planner.Request) bool {
	if d.Machine.Deletion == nil {
		return false
	}
	var err error
	switch holds := d.Machine.Deletion.Hook.Holds(); {
	case d.Action == deletion.Release && holds:
		err = w.plane.setHook(ctx, d.Machine, membership.Unhooked)
	case d.Action == deletion.TakeBack:
		err = w.plane.setHook(ctx, d.Machine, membership.TakenBack)
	case d.Action == deletion.HandOver && holds:
		err = w.handOver(ctx, view, d.Machine.Name, req)
	default:
		return false
	}
	if !errors.Is(err, errMachineChanged) {
		w.reportHook(ctx, view, d, err)
		return err == nil
	}
	return true
}

// handOver lets the provider remove a live member. That is as good as a removal,
// so it is decided once more under the lock (rule 10).
func (w *worker) handOver(ctx context.Context, view *membership.View, name string, req planner.Request) error {
	var machine *membership.Machine
	result := w.session.WithLock(ctx, view, reconcile.Act{
		Check: func(view *membership.View) (verdict planner.Verdict) {
			machine, verdict = deletion.CheckHandOver(view, name, req)
			return verdict
		},
		Do: func() error { return w.plane.setHook(ctx, machine, membership.HandedOver) },
	})
	if len(result.Refusals) > 0 {
		return fmt.Errorf("under the lock, %w", result.Refusals[0])
	}
	return result.Err
}
