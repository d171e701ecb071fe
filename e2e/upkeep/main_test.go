// Package upkeep_test runs quorate's upkeep commands against etcd processes. It needs
// only Go, except for the files that have the e2e tag.
package upkeep_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for etcd's timers. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	st.SetProbeTimeout(15 * time.Second)
	st.Main(m)
}

var twoClusters = []sandbox.ClusterSpec{{Name: "main"}, {Name: "events", MemberName: "events-{name}"}}

// site is a control plane under test, led by cp-1.
type site struct {
	*sandbox.ControlPlane
	t *testing.T
}

func start(t *testing.T, opts sandbox.Options) site {
	t.Helper()
	t.Parallel()
	opts.Flags = append(opts.Flags, "--strict-reconfig-check=false")
	s := site{st.Start(t, opts), t}
	for _, c := range s.Clusters {
		s.must(c.MoveLeaderTo(s.ctx(), "cp-1"))
	}
	return s
}

func (s site) ctx() context.Context { return st.Context(s.t) }

func (s site) must(err error) {
	s.t.Helper()
	st.Check(s.t, err)
}

func (s site) member(machine string) *sandbox.Member { return s.Main().Member(machine) }

// args is a command line, with the flags that reach the first cluster.
func (s site) args(line string) []string {
	return append(strings.Fields(line), s.Main().ConnectionFlags()...)
}

func (s site) run(line string) st.Result {
	s.t.Helper()
	return st.Run(s.t, s.args(line)...)
}

func (s site) report(code int, line string) st.Report {
	s.t.Helper()
	return st.RunJSON(s.t, code, s.args(line)...)
}

func (s site) client() *clientv3.Client {
	s.t.Helper()
	client, err := s.Main().Client(s.ctx())
	s.must(err)
	return client
}

// put writes a key, and returns the revision.
func (s site) put(key, value string) int64 {
	s.t.Helper()
	reply, err := s.client().Put(s.ctx(), key, value)
	s.must(err)
	return reply.Header.Revision
}

// paste runs a remedy's commands as they were printed, in a shell, saying yes.
func (s site) paste(commands []string) st.Result {
	s.t.Helper()
	if len(commands) == 0 {
		s.t.Fatal("the remedy has no command")
	}
	return st.NewShell(s.t).Run(strings.Join(commands, " && "))
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(wanted) {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("want %q in:\n%s", phrase, text)
		}
	}
}
