// Package rebuild_test runs quorate rebuild against etcd processes, which hooks start
// and stop. It needs only Go. e2e/hosts has the tests on real machines.
package rebuild_test

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	// More at once would starve e2e/cli, which go test runs beside these. A -parallel on the
	// command line still wins.
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	st.SetProbeTimeout(4 * time.Second)
	st.Main(m)
}

var all = []string{"cp-1", "cp-2", "cp-3"}

// site is a control plane under test, led by cp-2 and under load.
type site struct {
	*sandbox.ControlPlane
	t       *testing.T
	writers []*sandbox.Writer
	// inventory lists all machines.
	inventory string
}

func start(t *testing.T, opts sandbox.Options) *site {
	t.Helper()
	t.Parallel()
	opts.Flags = append(opts.Flags, "--strict-reconfig-check=false")
	s := &site{ControlPlane: st.Start(t, opts), t: t}
	for _, c := range s.Clusters {
		s.must(c.MoveLeaderTo(s.ctx(), "cp-2"))
		w := c.StartWriter(t.Context(), sandbox.WriterOptions{Writers: 2, Interval: 5 * time.Millisecond, Through: []string{"cp-2"}})
		t.Cleanup(func() { w.Stop() })
		s.writers = append(s.writers, w)
	}
	s.write()
	s.inventory = s.list(sandbox.Inventory{Present: all})
	return s
}

func (s *site) ctx() context.Context { return st.Context(s.t) }

func (s *site) must(err error) {
	s.t.Helper()
	st.Check(s.t, err)
}

// list writes an inventory whose hooks keep data.
func (s *site) list(inv sandbox.Inventory) string {
	inv.Hooks = st.Hooks(s.t, s.ControlPlane)
	return st.WriteInventory(s.t, s.ControlPlane, inv)
}

// write waits for more writes.
func (s *site) write() {
	s.t.Helper()
	for _, w := range s.writers {
		s.must(w.WaitForWrites(s.ctx(), 10))
	}
}

// crash kills machines under load, and then ends the load.
func (s *site) crash(machines ...string) {
	s.Kill(machines...)
	for _, w := range s.writers {
		w.Stop()
	}
}

func (s *site) wipe(machines ...string) {
	for _, c := range s.Clusters {
		for _, machine := range machines {
			s.must(c.Member(machine).Wipe())
		}
	}
}

// rebuild runs the command on the whole inventory.
func (s *site) rebuild(args ...string) st.Result {
	s.t.Helper()
	return st.Run(s.t, append([]string{"rebuild", "-f", s.inventory}, args...)...)
}

// refused ends the test unless the command is refused for that reason, and changes nothing.
func (s *site) refused(code, inventory string, args ...string) st.ReportedFinding {
	s.t.Helper()
	hooks, data := len(s.HookCalls()), s.dataDirs()
	finding := st.RunJSON(s.t, 3, append([]string{"rebuild", "--yes", "-f", inventory}, args...)...).Finding(s.t, code)
	want(s.t, "hooks that were run", s.HookCalls()[hooks:], "[]")
	want(s.t, "data directories", s.dataDirs(), data)
	return finding
}

// dataDirs finds every directory that has a member's log, wherever it has been moved.
func (s *site) dataDirs() (dirs []string) {
	_ = filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, _ error) error { // a running etcd's files come and go
		if dir, found := strings.CutSuffix(path, "/member/wal"); found {
			dirs = append(dirs, dir)
		}
		return nil
	})
	return dirs
}

// oldData describes what is left of the first cluster's old members, which must be stopped.
func (s *site) oldData() (found []string) {
	s.t.Helper()
	for _, dir := range s.dataDirs() {
		var report struct {
			Result struct {
				Directories []struct {
					ClusterID, Name     string
					LastTerm, LastIndex int
				}
			}
		}
		st.Run(s.t, "inspect", "-o", "json", dir).JSON(s.t, &report)
		if d := report.Result.Directories; len(d) == 1 && d[0].ClusterID == s.Main().ID.String() {
			found = append(found, fmt.Sprint(d[0]))
		}
	}
	slices.Sort(found)
	return found
}

// wantWhole asks etcd itself: these are the voters of new clusters, with equal data
// and every write that was acknowledged.
func (s *site) wantWhole(machines ...string) {
	s.t.Helper()
	s.wantEqual(machines...)
	for _, w := range s.writers {
		s.must(w.Verify(s.ctx()))
	}
}

func (s *site) wantEqual(machines ...string) {
	s.t.Helper()
	st.WantVoters(s.t, s.ControlPlane, machines...)
	for _, c := range s.Clusters {
		st.Eventually(s.t, "equal hashes", func() error {
			var hashes []string
			for _, machine := range machines {
				m := c.Member(machine)
				reply, err := m.Client().HashKV(s.ctx(), m.ClientURL, 0)
				if err != nil {
					return err
				}
				if reply.Header.ClusterId == uint64(c.ID) {
					s.t.Fatalf("%s is still in the old cluster", m)
				}
				hashes = append(hashes, fmt.Sprint(reply.Header.ClusterId, reply.Header.Revision, reply.Hash))
			}
			if len(slices.Compact(slices.Clone(hashes))) != 1 {
				return fmt.Errorf("the members have %q", hashes)
			}
			return nil
		})
	}
}

func want(t *testing.T, what string, got, wanted any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(wanted) {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}
