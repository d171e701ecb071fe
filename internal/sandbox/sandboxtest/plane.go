package sandboxtest

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// Start starts a control plane that ends with the test, and shows its members'
// logs if that fails. By default it has three machines, a temporary directory
// and [Launcher].
func Start(t testing.TB, opts sandbox.Options) *sandbox.ControlPlane {
	t.Helper()
	cp := New(t, opts)
	Check(t, cp.Bootstrap(Context(t)))
	return cp
}

// New is [Start] without starting any member.
func New(t testing.TB, opts sandbox.Options) *sandbox.ControlPlane {
	t.Helper()
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	if opts.Machines == nil {
		opts.Machines = sandbox.Machines(3)
	}
	if opts.Launcher == nil {
		opts.Launcher = Launcher(t)
	}
	cp, err := sandbox.New(opts)
	Check(t, err)
	t.Cleanup(func() {
		if err := cp.Close(); err != nil {
			t.Errorf("closing the sandbox: %v", err)
		}
		for _, c := range cp.Clusters {
			for _, m := range c.Seats() {
				LogTailOnFailure(t, m.String(), m.LogFile)
			}
		}
	})
	return cp
}

// WriteInventory writes an inventory file and returns its path.
func WriteInventory(t testing.TB, cp *sandbox.ControlPlane, inv sandbox.Inventory) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "inventory.yaml")
	Check(t, cp.WriteInventory(path, inv))
	return path
}

// Hooks returns [sandbox.ControlPlane.Hooks].
func Hooks(t testing.TB, cp *sandbox.ControlPlane) sandbox.Hooks {
	t.Helper()
	hooks, err := cp.Hooks()
	Check(t, err)
	return hooks
}

// AddMachine returns [sandbox.ControlPlane.AddMachine].
func AddMachine(t testing.TB, cp *sandbox.ControlPlane, name, zone string) *sandbox.Machine {
	t.Helper()
	machine, err := cp.AddMachine(name, zone)
	Check(t, err)
	return machine
}

// StartLearner adds a machine's member as a learner and starts it. It does not
// wait for it to serve.
func StartLearner(t testing.TB, c *sandbox.Cluster, machine string) {
	t.Helper()
	_, env, err := c.AddLearner(Context(t), machine)
	Check(t, err)
	Check(t, c.Member(machine).Join(Context(t), env))
}

// Voters returns [sandbox.Cluster.Voters].
func Voters(t testing.TB, c *sandbox.Cluster) []string {
	t.Helper()
	voters, err := c.Voters(Context(t))
	Check(t, err)
	return voters
}

// WantMembers ends the test unless etcd itself lists the members of just these
// machines as voters, and that many learners.
func WantMembers(t testing.TB, c *sandbox.Cluster, learners int, voters ...string) {
	t.Helper()
	got := Voters(t, c)
	members, err := c.Members(Context(t))
	Check(t, err)
	if !slices.Equal(got, voters) || len(members) != len(voters)+learners {
		t.Fatalf("%s has %d members and the voters %v; want the voters %v and %d learners", c.Name, len(members), got, voters, learners)
	}
}

// WantVoters is [WantMembers] for every cluster, with no learner.
func WantVoters(t testing.TB, cp *sandbox.ControlPlane, voters ...string) {
	t.Helper()
	for _, c := range cp.Clusters {
		WantMembers(t, c, 0, voters...)
	}
}
