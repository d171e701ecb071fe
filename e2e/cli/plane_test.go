package cli_test

import (
	"context"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const briefProbes = "--probe-timeout=4s"

var twoClusters = []sandbox.ClusterSpec{{Name: "main"}, {Name: "events", MemberName: "events-{name}"}}

// plane is a control plane under test.
type plane struct {
	*sandbox.ControlPlane
	t *testing.T
}

// strict starts etcd as it runs in production, settling rule and all.
func strict(t *testing.T, opts sandbox.Options) plane {
	t.Helper()
	t.Parallel()
	return plane{st.Start(t, opts), t}
}

// lax starts etcd without its own checks on membership changes. That saves five
// seconds, and leaves quorate's as the only ones.
func lax(t *testing.T, opts sandbox.Options) plane {
	t.Helper()
	opts.Flags = append(opts.Flags, "--strict-reconfig-check=false")
	return strict(t, opts)
}

// needAddresses skips a test where machines differ only in their ports, as on macOS.
func (p plane) needAddresses() {
	p.t.Helper()
	if p.SharedAddress() {
		p.t.Skip("needs an address for each machine")
	}
}

func machines(n int) sandbox.Options { return sandbox.Options{Machines: sandbox.Machines(n)} }

// steady is for a test whose steps depend on who leads.
func steady(opts sandbox.Options) sandbox.Options {
	opts.Flags = append(opts.Flags, st.SteadyLeader)
	return opts
}

func (p plane) ctx() context.Context { return st.Context(p.t) }

func (p plane) must(err error) {
	p.t.Helper()
	st.Check(p.t, err)
}

func (p plane) member(machine string) *sandbox.Member { return p.Main().Member(machine) }

// lead makes a machine the leader of every cluster, so that harming another costs
// no election.
func (p plane) lead(machine string) {
	p.t.Helper()
	for _, c := range p.Clusters {
		p.must(c.MoveLeaderTo(p.ctx(), machine))
	}
}

func (p plane) add(name, zone string) {
	p.t.Helper()
	st.AddMachine(p.t, p.ControlPlane, name, zone)
}

// inventory writes a file with working hooks. A name that ends in "-" is leaving.
func (p plane) inventory(names ...string) string {
	p.t.Helper()
	return p.inventoryWith(st.Hooks(p.t, p.ControlPlane), names...)
}

func (p plane) inventoryWith(hooks sandbox.Hooks, names ...string) string {
	p.t.Helper()
	inv := sandbox.Inventory{Hooks: hooks}
	for _, name := range names {
		if name, leaving := strings.CutSuffix(name, "-"); leaving {
			inv.Leaving = append(inv.Leaving, name)
		} else {
			inv.Present = append(inv.Present, name)
		}
	}
	return st.WriteInventory(p.t, p.ControlPlane, inv)
}

// direct appends the flags that reach the first cluster without an inventory.
func (p plane) direct(args ...string) []string { return append(args, p.Main().ConnectionFlags()...) }

// apply runs apply to its end, which must be that exit code.
func (p plane) apply(code int, file string, more ...string) st.Report {
	p.t.Helper()
	return st.RunJSON(p.t, code, append([]string{"apply", "--yes", "-f", file}, more...)...)
}

// wantMembers asks etcd itself for every cluster's voters and learner count.
func (p plane) wantMembers(learners int, voters ...string) {
	p.t.Helper()
	for _, c := range p.Clusters {
		st.WantMembers(p.t, c, learners, voters...)
	}
}

// write puts every cluster under load. The function that it returns checks that
// writes still succeed and that none that was acknowledged is lost.
func (p plane) write() (verify func()) {
	p.t.Helper()
	var writers []*sandbox.Writer
	for _, c := range p.Clusters {
		w := c.StartWriter(p.t.Context(), sandbox.WriterOptions{Writers: 2, Interval: 60 * time.Millisecond})
		p.must(w.WaitForWrites(p.ctx(), 5))
		writers = append(writers, w)
	}
	return func() {
		p.t.Helper()
		for _, w := range writers {
			p.must(w.WaitForWrites(p.ctx(), 5))
			p.must(w.Verify(p.ctx()))
		}
	}
}

func (p plane) client(c *sandbox.Cluster) *clientv3.Client {
	p.t.Helper()
	client, err := c.Client(p.ctx())
	p.must(err)
	return client
}

// lockKeys returns the keys under the lock's prefix, and the cluster's revision.
func (p plane) lockKeys(c *sandbox.Cluster) *clientv3.GetResponse {
	p.t.Helper()
	reply, err := p.client(c).Get(p.ctx(), "/quorate/lock/", clientv3.WithPrefix())
	p.must(err)
	return reply
}

// paste runs a remedy's commands as they were printed, in a shell, saying yes.
func (p plane) paste(commands []string) {
	p.t.Helper()
	if len(commands) == 0 {
		p.t.Fatal("the remedy has no command")
	}
	st.NewShell(p.t).Run(strings.Join(commands, " && ")).Want(p.t, 0)
}
