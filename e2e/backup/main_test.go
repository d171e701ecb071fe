//go:build e2e

// Package backup_test saves and restores backups of real etcd, in directories and in
// MinIO. It has a network of its own, so it can reach no cloud. It needs root and
//
//	hack/install-tools etcd backup
package backup_test

import (
	"flag"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	st.SetProbeTimeout(15 * time.Second)
	rig.Main(m)
}

// startEtcd starts one machine, with a key in each cluster.
func startEtcd(t *testing.T, clusters ...sandbox.ClusterSpec) *sandbox.ControlPlane {
	t.Helper()
	cp := st.Start(t, sandbox.Options{Machines: sandbox.Machines(1), Clusters: clusters})
	for _, c := range cp.Clusters {
		put(t, c, "owner", c.Name)
	}
	return cp
}

// put writes a key, and returns the revision.
func put(t *testing.T, c *sandbox.Cluster, key, value string) int64 {
	t.Helper()
	client, err := c.Client(st.Context(t))
	st.Check(t, err)
	reply, err := client.Put(st.Context(t), key, value)
	st.Check(t, err)
	return reply.Header.Revision
}

// wantServes starts cp-1 on a data directory, and checks one of its keys.
func wantServes(t *testing.T, c *sandbox.Cluster, dataDir, key, value string) {
	t.Helper()
	m := c.Member("cp-1")
	st.Check(t, m.StartFrom(dataDir))
	st.Check(t, m.WaitReady(st.Context(t)))
	reply, err := m.Client().Get(st.Context(t), key)
	st.Check(t, err)
	if len(reply.Kvs) != 1 || string(reply.Kvs[0].Value) != value {
		t.Fatalf("%s has %v, want %s=%s", dataDir, reply.Kvs, key, value)
	}
}

// newKey returns a file with a new private key of age, and its public key.
func newKey(t *testing.T, flags ...string) (identity, recipient string) {
	t.Helper()
	identity = filepath.Join(t.TempDir(), "key.txt")
	tool(t, "age-keygen", append(flags, "-o", identity)...)
	return identity, strings.TrimSpace(tool(t, "age-keygen", "-y", identity))
}

func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	return st.Spawn(t, exec.Command(st.Tool(t, name), args...)).Wait().Want(t, 0).Stdout
}

// A backup is what the tests read of one in JSON. It shares no type with the product.
type backup struct {
	Path, Cluster, ClusterID, Member, EtcdVersion, File, SHA256 string

	Generation          int
	Revision, SizeBytes int64
	Time                time.Time
}

type report struct {
	st.Report
	Warnings []st.ReportedFinding
	Result   struct{ Backups, Pruned, Snapshots []backup }
}

func codes(findings []st.ReportedFinding) (all []string) {
	for _, f := range findings {
		all = append(all, f.Code)
	}
	return all
}

func paths(backups ...backup) (all []string) {
	for _, b := range backups {
		all = append(all, b.Path)
	}
	return all
}

// A user runs quorate with the variables that reach a store.
type user struct{ env []string }

func (u user) with(env ...string) user { return user{slices.Concat(u.env, env)} }

func (u user) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := st.Command(t, args...)
	cmd.Env = append(cmd.Env, u.env...)
	return cmd
}

func (u user) run(t *testing.T, args ...string) st.Result {
	t.Helper()
	return unwrapped(st.Spawn(t, u.command(t, args...)).Wait())
}

func (u user) report(t *testing.T, code int, args ...string) (r report) {
	t.Helper()
	u.run(t, append(args, "-o", "json")...).Want(t, code).JSON(t, &r)
	return r
}

// A store is a place for backups, and a way to its files that does not use quorate.
type store struct {
	user
	files
	location string
}

type files interface {
	// names returns those of all files, hidden or in folders, in order.
	names(t *testing.T) []string
	read(t *testing.T, name string) string
	write(t *testing.T, name, content string)
	remove(t *testing.T, name string)
}

// inBothStores runs a test with a new directory, and with a new bucket.
func inBothStores(t *testing.T, test func(*testing.T, store)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) store{"directory": newDirectory, "S3": newBucket} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func (s store) saveArgs(cp *sandbox.ControlPlane, flags ...string) []string {
	return slices.Concat([]string{"backup", "save", s.location}, cp.Main().ConnectionFlags(), flags)
}

// save returns the one backup that it must make.
func (s store) save(t *testing.T, cp *sandbox.ControlPlane, flags ...string) backup {
	t.Helper()
	saved := s.report(t, 0, s.saveArgs(cp, flags...)...).Result.Backups
	if len(saved) != 1 {
		t.Fatalf("saved %+v, want one backup", saved)
	}
	return saved[0]
}

// wantOnly ends the test unless just these backups are listed, and the store has
// nothing but them and the other files.
func (s store) wantOnly(t *testing.T, backups []backup, others ...string) {
	t.Helper()
	wantSame(t, "the backups", paths(s.report(t, 0, "backup", "list", s.location).Result.Backups...), paths(backups...))
	for _, b := range backups {
		others = append(others, path.Base(b.Path), path.Base(b.Path)+".json")
	}
	wantSame(t, "the store's files", s.names(t), others)
}

func wantSame(t *testing.T, what string, got, wanted []string) {
	t.Helper()
	if diff := cmp.Diff(wanted, got, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(wanted) {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

// unwrapped joins the lines of the output, whose breaks depend on the length of paths.
func unwrapped(r st.Result) st.Result {
	r.Stdout, r.Stderr = strings.Join(strings.Fields(r.Stdout), " "), strings.Join(strings.Fields(r.Stderr), " ")
	return r
}

func wantFailure(t *testing.T, r st.Result, phrases ...string) {
	t.Helper()
	unwrapped(r).Want(t, 1).WantStderr(t, phrases...)
}
