package quorate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/quorate-etcd/quorate"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Each of three removals is safe alone. Together they would leave fewer than MinTolerance allows.
func TestConcurrentCallsTakeTurns(t *testing.T) {
	t.Parallel()
	etcd := st.Start(t, sandbox.Options{Machines: sandbox.Machines(5), Flags: noSettling})
	ctx, main := st.Context(t), etcd.Main()
	config := configOf(t, etcd)
	config.MinTolerance = 1
	cp := open(t, config)
	state, writer := observe(t, cp), main.StartWriter(ctx, sandbox.WriterOptions{})

	var wg sync.WaitGroup
	errs := make([]error, 3)
	for i := range errs {
		wg.Go(func() {
			plan, err := state.Plan(quorate.Remove(fmt.Sprint("cp-", i+2)))
			if errs[i] = err; err == nil {
				errs[i] = cp.Apply(ctx, plan)
			}
		})
		wg.Go(func() {
			if _, err := cp.Observe(ctx); errors.Join(err, state.CheckStop("cp-1")) != nil {
				t.Errorf("beside the removals: %v, %v", err, state.CheckStop("cp-1"))
			}
		})
	}
	wg.Wait()
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) != 1 || len(st.Voters(t, main)) != 3 {
		t.Fatalf("the voters are %v, after %v", st.Voters(t, main), errs)
	}
	wantRefusal(t, errs[0], "min-tolerance", "lower Config.MinTolerance")
	writer.Stop()
	st.Check(t, writer.Verify(ctx))
}

func TestTheLeaderAndOnlyEndpointLeavesEveryCluster(t *testing.T) {
	t.Parallel()
	etcd := st.Start(t, sandbox.Options{Clusters: []sandbox.ClusterSpec{{Name: "main"}, {Name: "events"}}, Flags: steady})
	ctx := st.Context(t)
	st.Check(t, etcd.Main().MoveLeaderTo(ctx, "cp-1"))
	cp := open(t, configOf(t, etcd))

	state := observe(t, cp)
	main := state.Clusters[0]
	if m := main.Members[0]; !main.HasQuorum || main.FaultTolerance != 1 || main.ID.String() != etcd.Main().ID.String() ||
		m.Name != "cp-1" || !m.Leader || m.Health != quorate.Healthy || m.ID != quorate.ID(etcd.Main().Member("cp-1").ID()) {
		t.Fatalf("main is %+v", main)
	}
	// A plain probe has neither the links nor the lock that this yes rests on.
	if err, unchecked := state.CheckStop("cp-1"), state.Unchecked("cp-1"); err != nil || len(unchecked) > 0 {
		t.Fatalf("stopping the leader: %v, with %q unchecked", err, unchecked)
	}
	wantRefusal(t, state.CheckStop("cp-1", "cp-2"), "would-lose-quorum", "Stop fewer machines")
	wantRefusal(t, state.CheckStop("cp-9"), "unknown-name", "State.Clusters")

	const reservation = "/quorate/reservations/cp-3/somebody"
	client := etcd.Main().Member("cp-1").Client()
	_, err := client.Put(ctx, reservation, "")
	st.Check(t, err)
	wantRefusal(t, observe(t, cp).CheckStop("cp-2"), "would-lose-quorum", "reserved by somebody")

	leave, err := state.Plan(quorate.Remove("cp-1"))
	st.Check(t, err)
	if !slices.ContainsFunc(leave.Steps(), func(s quorate.Step) bool { return s.Action == quorate.ActionMoveLeader }) || len(leave.Warnings()) == 0 {
		t.Fatalf("the plan is %v, with the warnings %v", leave.Steps(), leave.Warnings())
	}
	wantRefusal(t, cp.Apply(ctx, leave), "would-lose-quorum", "reserved by somebody")
	_, err = client.Delete(ctx, reservation)
	st.Check(t, err)
	st.Check(t, cp.Apply(ctx, leave))
	st.WantVoters(t, etcd, "cp-2", "cp-3")
	history, err := etcd.Main().Member("cp-2").Client().Get(ctx, "/quorate/history/", clientv3.WithLastKey()...)
	if st.Check(t, err); len(history.Kvs) == 0 || !strings.Contains(string(history.Kvs[0].Value), `"command":"an operator"`) {
		t.Errorf("the history ends with %v", history.Kvs)
	}

	etcd.Kill("cp-1")
	st.Check(t, cp.Apply(ctx, leave))
	_, err = observe(t, cp).Plan(quorate.Remove("cp-1"))
	wantRefusal(t, err, "unknown-name", "listing it in Config.Machines")
}

func TestAPlanIsCheckedAgainAsMembersFail(t *testing.T) {
	t.Parallel()
	etcd := st.Start(t, sandbox.Options{Flags: noSettling})
	ctx := st.Context(t)
	st.Check(t, etcd.Main().MoveLeaderTo(ctx, "cp-1"))
	cp := open(t, configOf(t, etcd))
	old := plan(t, cp, quorate.Remove("cp-2"), "remove cp-2 from main")

	etcd.Kill("cp-3")
	wantRefusal(t, cp.Apply(ctx, old), "would-lose-quorum", "cp-3")
	st.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3")
	refused, err := observe(t, cp).Plan(quorate.Remove("cp-2"))
	wantRefusal(t, err, "would-lose-quorum", `quorate.Remove("cp-3")`)
	wantError(t, cp.Apply(ctx, refused), "the plan was not made")

	// Without quorum, every look lasts a whole timeout.
	config := configOf(t, etcd)
	config.ProbeTimeout = 0
	cp = open(t, config)
	st.Eventually(t, "a plan", func() error {
		state, _ := cp.Observe(ctx)
		old, err = state.Plan(quorate.Remove("cp-3"))
		return err
	})
	etcd.Kill("cp-2")
	st.Eventually(t, "the loss of quorum to show", func() error {
		state, err := cp.Observe(ctx)
		if !errors.Is(err, quorate.ErrNoQuorum) || state.Clusters[0].HasQuorum || state.Findings[0].Code != "no-quorum" || !errors.Is(state.CheckStop("cp-3"), quorate.ErrNoQuorum) {
			return fmt.Errorf("%+v, %w", state, err)
		}
		if err := cp.Apply(ctx, old); !errors.Is(err, quorate.ErrNoQuorum) {
			return fmt.Errorf("the removal ends in %w", err)
		}
		return nil
	})

	etcd.Kill("cp-1")
	_, err = open(t, config).Observe(ctx)
	if wantRefusal(t, err, "unreachable", "cannot read the members"); errors.Is(err, quorate.ErrNoQuorum) {
		t.Error("silence was taken for lost quorum")
	}
}

func TestConvergeDoesNoMoreThanItsPlan(t *testing.T) {
	t.Parallel()
	etcd := st.Start(t, sandbox.Options{Flags: steady})
	if etcd.SharedAddress() {
		t.Skip("a new member needs an address of its own")
	}
	ctx, main := st.Context(t), etcd.Main()
	st.Check(t, main.MoveLeaderTo(ctx, "cp-1"))
	cp := open(t, configOf(t, etcd, "cp-1", "cp-2", "cp-3"))
	nothing := plan(t, cp, quorate.Converge())

	st.AddMachine(t, etcd, "cp-4", "d")
	st.StartLearner(t, main, "cp-4")
	st.Eventually(t, "the learner to start", func() error {
		if members := observe(t, cp).Clusters[0].Members; slices.ContainsFunc(members, func(m quorate.Member) bool { return m.Health != quorate.Healthy || m.Name == "" }) {
			return fmt.Errorf("%+v", members)
		}
		return nil
	})
	wantRefusal(t, cp.Apply(ctx, nothing), "not-confirmed", "removing cp-4")
	st.WantMembers(t, main, 1, "cp-1", "cp-2", "cp-3")
	st.Check(t, cp.Apply(ctx, plan(t, cp, quorate.Converge(), "remove cp-4 from main")))

	st.Check(t, main.Remove(ctx, main.Member("cp-3").ID()))
	etcd.Kill("cp-3")
	wantRefusal(t, cp.Apply(ctx, nothing), "not-confirmed", "making cp-3 a voter")
	st.WantVoters(t, etcd, "cp-1", "cp-2")

	const start, promote = "start cp-3 in main", "promote cp-3 in main"
	grow := plan(t, cp, quorate.Converge(), "add cp-3 to main as a learner", start, promote)
	wantError(t, cp.Apply(ctx, grow), "waiting for etcd to be started on cp-3", quorate.ErrWaiting)
	st.Check(t, main.Member("cp-3").Wipe())
	st.Check(t, main.Member("cp-3").Join(ctx, plan(t, cp, quorate.Converge(), start, promote).Steps()[0].Env))
	st.Eventually(t, "the promotion", func() error { return cp.Apply(ctx, grow) })
	st.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3")

	config := configOf(t, etcd, "cp-1", "cp-2", "cp-3")
	config.Machines[1].Leaving = true
	cp = open(t, config)
	wantRefusal(t, observe(t, cp).CheckDestroy("cp-2"), "still-member", `quorate.Remove("cp-2")`)
	st.Check(t, cp.Apply(ctx, plan(t, cp, quorate.Converge(), "remove cp-2 from main")))
	st.Check(t, observe(t, cp).CheckDestroy("cp-2"))
	st.WantVoters(t, etcd, "cp-1", "cp-3")
}

// It runs alone, to count goroutines while the members are still there to keep them alive.
func TestCallsEndWithTheirContextOrWithClose(t *testing.T) {
	etcd := st.Start(t, sandbox.Options{Flags: noSettling})
	ctx, main := st.Context(t), etcd.Main()
	st.Check(t, main.MoveLeaderTo(ctx, "cp-1"))
	_, err := main.Member("cp-1").Client().Put(ctx, "/quorate/lock/1", "somebody")
	st.Check(t, err)
	before := goleak.IgnoreCurrent()
	config := configOf(t, etcd)
	config.ProbeTimeout = time.Hour // only cancellation can end a call
	cp := open(t, config)
	wantRefusal(t, observe(t, cp).CheckStop("cp-3"), "lock-held", "held by somebody")
	removal := plan(t, cp, quorate.Remove("cp-3"), "remove cp-3 from main")

	soon := func() context.Context {
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	closed := make(chan error, 2)
	go func() { closed <- cp.Apply(ctx, removal) }()
	wantError(t, cp.Apply(soon(), removal), "not finished", quorate.ErrWaiting, context.DeadlineExceeded)
	observe(t, cp) // the other Apply is still waiting

	st.Check(t, main.Member("cp-2").Freeze())
	_, err = cp.Observe(soon())
	wantError(t, err, "", context.DeadlineExceeded)
	go func() {
		_, err := cp.Observe(ctx)
		closed <- err
	}()
	_, err = cp.Observe(soon())
	wantError(t, err, "", context.DeadlineExceeded)

	cp.Close()
	for range 2 {
		wantError(t, <-closed, "is closed")
	}
	wantError(t, cp.Apply(ctx, removal), "is closed")
	goleak.VerifyNone(t, before)
	st.Check(t, main.Member("cp-2").Thaw())
	st.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3")
}

func TestCredentialsAndIdentity(t *testing.T) {
	t.Parallel()
	etcd := st.Start(t, sandbox.Options{Machines: sandbox.Machines(2), Flags: noSettling})
	ctx := st.Context(t)
	try := func(change func(*quorate.Cluster)) error {
		config := configOf(t, etcd)
		change(&config.Clusters[0])
		_, err := open(t, config).Observe(ctx)
		return err
	}
	wantRefusal(t, try(func(c *quorate.Cluster) { c.TLS = nil }), "unreachable", "Cluster.TLS.RootCAs")
	wantRefusal(t, try(func(c *quorate.Cluster) { c.ID = 7 }), "foreign-cluster", "Cluster.ID")

	st.Check(t, etcd.Main().MoveLeaderTo(ctx, "cp-1"))
	st.Check(t, etcd.Main().EnableAuth(ctx, "operator", "secret"))
	config := configOf(t, etcd)
	config.Clusters[0].User, config.Clusters[0].Password = "operator", "secret"
	cp := open(t, config)
	removal := plan(t, cp, quorate.Remove("cp-2"), "remove cp-2 from main")
	wantError(t, open(t, config).Apply(ctx, removal), "of this ControlPlane")

	state := observe(t, cp)
	wantError(t, state.CheckStop(), "at least one name")
	wantError(t, state.CheckDestroy(), "at least one name")
	wantError(t, state.CheckStop(" "), "an empty name")
	for words, goal := range map[string]quorate.Goal{
		"at least one name": quorate.Remove(), "an empty name": quorate.Remove(""), "Config.Machines is empty": quorate.Converge(), "was not made by": {},
	} {
		_, err := state.Plan(goal)
		wantError(t, err, words)
	}

	st.Check(t, cp.Apply(ctx, removal))
	st.WantVoters(t, etcd, "cp-1")
}

func TestZeroValuesNeverSayYes(t *testing.T) {
	for _, state := range []*quorate.State{nil, {}} {
		wantError(t, state.CheckStop("cp-1"), "not made by Observe")
		wantError(t, state.CheckDestroy("cp-1"), "not made by Observe")
		_, err := state.Plan(quorate.Converge())
		wantError(t, err, "not made by Observe")
	}
	for _, cp := range []*quorate.ControlPlane{nil, {}} {
		_, err := cp.Observe(t.Context())
		wantError(t, err, "not made by New")
		wantError(t, cp.Apply(t.Context(), &quorate.Plan{}), "the plan was not made")
		cp.Close()
	}
}
