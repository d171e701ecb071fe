package reconcile_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// timeout bounds each run, on the bubble's clock.
const timeout = time.Minute

// plane is a control plane of fake clusters, and a loop that acts on it.
type plane struct {
	*reconcile.Loop
	t            *testing.T
	world        *model.World
	main, events *fake
	req          planner.Request
	announce     func(advice.Verdict)
	// interrupt ends the run's context, as Ctrl-C does.
	interrupt context.CancelFunc

	// mu is held while a cluster is observed, since all are observed at once.
	mu sync.Mutex
	// calls are those that change etcd or a machine, in order.
	calls []string
	waits []string
}

// bubble runs a test on a fake clock, against a world in the planner's scenario format.
func bubble(t *testing.T, world string, test func(*testing.T, *plane)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &plane{t: t, world: model.Parse(t, strings.Split(world, "\n")...)}
		p.Loop = &reconcile.Loop{
			Clusters:  map[string]reconcile.Cluster{},
			Inventory: func(context.Context) (membership.Inventory, error) { return p.world.Inventory, nil },
			Hook: func(_ context.Context, step planner.Step) error {
				p.calls = append(p.calls, step.String())
				p.world.Clusters[step.Cluster].Apply(membership.ClusterSpec{}, step)
				return nil
			},
			Notify: func(e reconcile.Event) {
				if e.Kind == reconcile.Waiting {
					p.waits = append(p.waits, e.For)
				}
				if e.Kind == reconcile.StepDone && e.Step.Action == planner.Remove && map[string]*fake{"main": p.main, "events": p.events}[e.Step.Cluster].volatile {
					t.Errorf("%s: reported before it was durable", e.Step)
				}
			},
		}
		for _, spec := range p.world.Inventory.Clusters {
			p.Clusters[spec.Name] = &fake{Etcd: p.world.Clusters[spec.Name], plane: p, spec: spec}
		}
		p.main, _ = p.Clusters["main"].(*fake)
		p.events, _ = p.Clusters["events"].(*fake)
		test(t, p)
	})
}

// begin takes the look that a person would confirm.
func (p *plane) begin() (context.Context, *membership.View) {
	ctx, cancel := context.WithTimeout(p.t.Context(), timeout)
	p.interrupt = cancel
	p.t.Cleanup(cancel)
	view, err := p.Look(ctx, p.req.Concern)
	if err != nil {
		p.t.Fatal(err)
	}
	return ctx, view
}

// run carries out p.req, and checks the outcome and that its reasons say each phrase.
func (p *plane) run(want advice.Outcome, phrases ...string) reconcile.Result {
	p.t.Helper()
	ctx, view := p.begin()
	return p.expect(p.Run(ctx, view, p.req), want, phrases...)
}

func (p *plane) expect(result reconcile.Result, want advice.Outcome, phrases ...string) reconcile.Result {
	p.t.Helper()
	reasons := fmt.Sprint(result.Err, result.Refusals)
	if result.Outcome != want || slices.ContainsFunc(phrases, func(s string) bool { return !strings.Contains(reasons, s) }) {
		p.t.Errorf("the outcome is %s: %s\nwant %s, with %q", result.Outcome, reasons, want, phrases)
	}
	return result
}

// wantCalls checks the calls that were made. One that was repeated counts once.
func (p *plane) wantCalls(want ...string) {
	p.t.Helper()
	if got := slices.Compact(slices.Clone(p.calls)); !slices.Equal(got, want) {
		p.t.Errorf("the calls are\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func (p *plane) wantWait(phrase string) {
	p.t.Helper()
	if !slices.ContainsFunc(p.waits, func(s string) bool { return strings.Contains(s, phrase) }) {
		p.t.Errorf("no wait for %q among %q", phrase, slices.Compact(p.waits))
	}
}

func wantSteps(t *testing.T, result reconcile.Result, want ...string) {
	t.Helper()
	var got []string
	for _, r := range result.Steps {
		got = append(got, fmt.Sprintf("%s: %s", r.State, r.Step))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the account is %q, want %q", got, want)
	}
}

// fake is a [reconcile.Cluster] over the model. Whatever the test, it fails one
// in which a step costs quorum or is sent without a freshly verified lock, or a
// removal is reported before it is durable.
type fake struct {
	*model.Etcd
	plane *plane
	spec  membership.ClusterSpec

	// Each of these, if set, runs first. An error is the call's reply.
	onObserve func()
	onInquire func()
	onLock    func() error
	onVerify  func() error
	onFlush   func() error
	// onSend replaces the call. etcd does what etcd would, if it is called.
	onSend func(step planner.Step, etcd func() error) error

	transfer membership.Transfer
	route    string
	// volatile is set while a removal is not on disk.
	volatile bool
	// sentVia has an entry for each step that was sent.
	sentVia []string
	// Each of these holds only while the one before it does.
	locked, observed, verified bool
}

func (f *fake) note(call string) { f.plane.calls = append(f.plane.calls, call) }

// set changes the condition of the member of machine n.
func (f *fake) set(n int, condition model.Condition) {
	for i := range f.Members {
		if m := &f.Members[i]; m.Name == fmt.Sprint("cp-", n) {
			m.Condition, m.Lag = condition, 0
		}
	}
	f.Elect()
}

// after has the cluster change, as far as probes can tell, once d has passed.
func (f *fake) after(d time.Duration, change func()) {
	due := time.Now().Add(d)
	f.onObserve = func() {
		if !time.Now().Before(due) {
			f.onObserve = nil
			change()
		}
	}
}

func (f *fake) Observe(_ context.Context, spec membership.ClusterSpec, machines []membership.Machine, scope membership.Scope) membership.Observation {
	at := time.Now()
	time.Sleep(time.Millisecond)
	f.plane.mu.Lock()
	defer f.plane.mu.Unlock()
	if f.onObserve != nil {
		f.onObserve()
	}
	obs := f.Etcd.Observe(spec, machines, scope)
	obs.At, f.observed, f.verified = at, f.locked, false
	return obs
}

func (f *fake) Inquire(_ context.Context, q membership.Inquiry) membership.Testimony {
	if f.onInquire != nil {
		f.onInquire()
	}
	f.plane.mu.Lock()
	defer f.plane.mu.Unlock()
	return f.Etcd.Inquire(q)
}

func (f *fake) Transfer(context.Context, membership.Respondent, membership.MemberID) membership.Transfer {
	return f.transfer
}

func (f *fake) Flush(context.Context, string) error {
	if f.onFlush != nil {
		if err := f.onFlush(); err != nil {
			return err
		}
	}
	f.volatile = false
	return nil
}

func (f *fake) Send(ctx context.Context, step planner.Step, via string) error {
	t := f.plane.t
	f.note(step.String())
	f.sentVia = append(f.sentVia, f.At(via).Name)
	if !f.verified && !f.plane.req.NoLock {
		t.Errorf("%s: sent with the lock held %t, observed under it %t, and not verified since", step, f.locked, f.observed)
	}
	f.verified = false
	etcd := func() error {
		err := f.Admit(step, f.At(via).ID)
		if err == nil {
			f.volatile = step.Action == planner.Remove
			if f.Apply(f.spec, step); !f.HasQuorum() {
				t.Errorf("%s: it cost quorum", step)
			}
		}
		return err
	}
	if f.onSend == nil {
		return etcd()
	}
	err := f.onSend(step, etcd)
	if ctx.Err() != nil {
		t.Errorf("%s: the call was cut short", step)
	}
	return err
}

func (f *fake) Route(via string) { f.route = via }

func (f *fake) TryLock(context.Context, string) error {
	if f.onLock != nil {
		if err := f.onLock(); err != nil {
			return err
		}
	}
	f.note("lock " + f.spec.Name)
	f.Commit()
	f.locked, f.observed, f.verified = true, false, false
	return nil
}

func (f *fake) VerifyLock(context.Context) error {
	f.plane.mu.Lock()
	defer f.plane.mu.Unlock()
	if f.onVerify != nil {
		if err := f.onVerify(); err != nil {
			return err
		}
	}
	if m := f.At(f.route); m == nil || !m.Working() {
		return fmt.Errorf("%w: nobody is at %s", planner.ErrTransient, f.route)
	}
	f.verified = f.observed
	return nil
}

func (f *fake) Unlock(context.Context) error {
	f.letGo("unlock ")
	return nil
}

func (f *fake) Abandon() { f.letGo("abandon ") }

func (f *fake) letGo(how string) {
	f.note(how + f.spec.Name)
	f.locked, f.observed, f.verified = false, false, false
}
