// Package cli_test runs the quorate binary against etcd processes that can be
// killed and frozen. It needs only Go.
package cli_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/cli"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	if os.Getenv(dieAfterStep) != "" {
		env := cli.OSEnv()
		env.Err = &assassin{}
		os.Exit(cli.Main(context.Background(), env, os.Args[1:]))
	}
	// These tests mostly wait for etcd's timers, so more run at once than there
	// are cores. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	// That many at once can keep a healthy member from answering within 2 s. A
	// test that has to wait for a silent member asks for less.
	if err := os.Setenv("QUORATE_PROBE_TIMEOUT", "15s"); err != nil {
		panic(err)
	}
	st.Main(m)
}

// dieAfterStep makes the test binary be quorate, and be killed the moment that it
// has taken one step. No signal from outside could be timed that well.
const dieAfterStep = "QUORATE_TEST_DIE_AFTER_STEP"

type assassin struct{ hook bool }

func (a *assassin) Write(line []byte) (int, error) {
	switch text := strings.TrimSpace(string(line)); {
	case strings.HasPrefix(text, "->"):
		a.hook = strings.HasPrefix(text, "-> stop") // every run repeats these
	case text == "done" && !a.hook:
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return os.Stderr.Write(line)
}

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

func machines(n int) sandbox.Options { return sandbox.Options{Machines: sandbox.Machines(n)} }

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
	_, err := p.AddMachine(name, zone)
	p.must(err)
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
		got, err := c.Voters(p.ctx())
		p.must(err)
		members, err := c.Members(p.ctx())
		p.must(err)
		if !slices.Equal(got, voters) || len(members) != len(voters)+learners {
			p.t.Fatalf("%s has %d members and the voters %v; want the voters %v and %d learners", c.Name, len(members), got, voters, learners)
		}
	}
}

// write puts every cluster under load. The function that it returns checks that
// writes still succeed and that none that was acknowledged is lost.
func (p plane) write() (verify func()) {
	p.t.Helper()
	var writers []*sandbox.Writer
	for _, c := range p.Clusters {
		w := c.StartWriter(p.t.Context(), sandbox.WriterOptions{Writers: 2})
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
	bin := p.t.TempDir()
	p.must(os.Symlink(st.Quorate(p.t), filepath.Join(bin, "quorate")))
	if len(commands) == 0 {
		p.t.Fatal("the remedy has no command")
	}
	shell := exec.Command("sh", "-c", strings.Join(commands, " --yes && ")+" --yes")
	shell.Env = environ(p.t, "PATH="+bin+":"+os.Getenv("PATH"))
	st.Spawn(p.t, shell).Wait().Want(p.t, 0)
}

// environ is quorate's environment in a test, with more.
func environ(t *testing.T, more ...string) []string {
	t.Helper()
	return slices.Concat(st.Command(t).Env, more)
}

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%q does not say %q", text, phrase)
		}
	}
}

func wantNoPanic(t *testing.T, logFile string) {
	t.Helper()
	log, err := os.ReadFile(logFile)
	st.Check(t, err)
	if _, after, found := strings.Cut(string(log), "panic: "); found {
		t.Fatalf("etcd panicked: %.200s", after)
	}
}
