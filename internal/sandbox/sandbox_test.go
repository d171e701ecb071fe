package sandbox_test

import (
	"os/exec"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var noSettling = []string{"--strict-reconfig-check=false"}

func TestProcessesSurviveFaults(t *testing.T) {
	t.Parallel()
	ctx := sandboxtest.Context(t)
	c := sandboxtest.Start(t, sandbox.Options{}).Main()
	w := c.StartWriter(ctx, sandbox.WriterOptions{})
	sandboxtest.Check(t, c.MoveLeaderTo(ctx, "cp-2"))
	before, err := c.Term(ctx)
	sandboxtest.Check(t, err)

	frozen := c.Member("cp-2")
	sandboxtest.Check(t, frozen.Freeze())
	if after, err := c.Term(ctx); err != nil || after <= before {
		t.Fatalf("freezing the leader took the term from %d to %d: %v", before, after, err)
	}
	sandboxtest.Check(t, frozen.Thaw())
	sandboxtest.Check(t, frozen.Restart(ctx))
	sandboxtest.Check(t, w.WaitForWrites(ctx, 10))
	sandboxtest.Check(t, w.Verify(ctx))
	sandboxtest.WantMembers(t, c, 0, "cp-1", "cp-2", "cp-3")
}

func TestEmbeddedMembersComeAndGo(t *testing.T) {
	t.Parallel()
	ctx := sandboxtest.Context(t)
	cp := sandboxtest.Start(t, sandbox.Options{
		Launcher: sandbox.Embedded{}, SharedAddress: true, Flags: noSettling, Machines: sandbox.Machines(2),
		Clusters: []sandbox.ClusterSpec{{Name: "main"}, {Name: "events", MemberName: "events-{name}"}},
	})
	sandboxtest.AddMachine(t, cp, "cp-3", "c")
	events := cp.Cluster("events")
	sandboxtest.Check(t, events.AddVoter(ctx, "cp-3"))
	sandboxtest.Check(t, events.MoveLeaderTo(ctx, "cp-3"))
	sandboxtest.Check(t, events.Remove(ctx, events.Member("cp-1").ID()))
	sandboxtest.Check(t, events.Member("cp-1").WaitExit(ctx))
	sandboxtest.WantMembers(t, events, 0, "cp-2", "cp-3")
	sandboxtest.WantMembers(t, cp.Main(), 0, "cp-1", "cp-2")
}

func TestHooksStartAndStopMembers(t *testing.T) {
	t.Parallel()
	ctx := sandboxtest.Context(t)
	cp := sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1)})
	sandboxtest.AddMachine(t, cp, "cp-2", "b")
	_, env, err := cp.Main().AddLearner(ctx, "cp-2")
	sandboxtest.Check(t, err)
	run := func(hook []string, machine string) sandboxtest.Result {
		cmd := exec.Command(hook[0], hook[1:]...)
		cmd.Env = append(append(cmd.Environ(), env...), "QUORATE_CLUSTER=main", "QUORATE_MACHINE="+machine)
		return sandboxtest.Spawn(t, cmd).Wait()
	}
	hooks, newcomer := sandboxtest.Hooks(t, cp), cp.Main().Member("cp-2")

	run(hooks.Start, "cp-2").Want(t, 0)
	run(hooks.Start, "cp-2").Want(t, 0)
	sandboxtest.Eventually(t, "the learner to serve", func() error {
		_, err := newcomer.Client().Get(ctx, "key", clientv3.WithSerializable())
		return err
	})
	run(hooks.Stop, "cp-2").Want(t, 0)
	if newcomer.Running() {
		t.Error("the stop hook left the member running")
	}
	run(hooks.Stop, "cp-9").Want(t, 1).WantStderr(t, `no machine "cp-9"`)
}

func TestVerifyNamesLostWrites(t *testing.T) {
	t.Parallel()
	ctx := sandboxtest.Context(t)
	c := sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1), Plain: true}).Main()
	sandboxtest.Check(t, c.EnableAuth(ctx, "admin", "secret"))
	w := c.StartWriter(ctx, sandbox.WriterOptions{})
	sandboxtest.Check(t, w.WaitForWrites(ctx, 3))
	sandboxtest.Check(t, w.Verify(ctx))

	_, err := c.Member("cp-1").Client().Delete(ctx, "/sandbox/", clientv3.WithPrefix())
	sandboxtest.Check(t, err)
	if err := w.Verify(ctx); err == nil || !strings.Contains(err.Error(), "are lost, among them /sandbox/") {
		t.Fatalf("Verify returned %v after the writes were deleted", err)
	}
}
