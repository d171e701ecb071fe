//go:build e2e

// Package recovery tests quorate recover against released etcd binaries and a
// real API server.
package recovery

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var runs = flag.Int("runs", 2, "crashes to stage on each version of etcd; every second one has authentication on")

var (
	versions = []string{"3.5.36", "3.6.17", "3.7.4"}
	check    = sandboxtest.Check
)

func TestMain(m *testing.M) { rig.Main(m) }

func start(t *testing.T, version string, machines int) *sandbox.ControlPlane {
	return sandboxtest.Start(t, sandbox.Options{
		Machines: sandbox.Machines(machines), Fsync: true,
		Launcher: sandbox.Process{Path: sandboxtest.Tool(t, "etcd-"+version)},
		Flags:    []string{"--strict-reconfig-check=false", "--snapshot-count=500"},
	})
}

// outage is a cluster whose leader and only follower died in the same instant.
type outage struct {
	survivor *sandbox.Member
	writer   *sandbox.Writer
	accounts *accounts
}

func crash(t *testing.T, version string, auth bool) outage {
	ctx := sandboxtest.Context(t)
	cp := start(t, version, 3)
	main := cp.Main()
	if auth {
		check(t, main.EnableAuth(ctx, "admin", "secret"))
	}
	check(t, main.MoveLeaderTo(ctx, "cp-2"))
	// cp-3 goes first, or it could hold acknowledged writes that cp-1 never saw.
	cp.Kill("cp-3")
	o := outage{survivor: main.Member("cp-1"), accounts: openAccounts(ctx, main.Member("cp-2").Client())}
	o.writer = main.StartWriter(ctx, sandbox.WriterOptions{Writers: 8, Interval: time.Nanosecond})
	check(t, o.writer.WaitForWrites(ctx, 700))
	cp.Kill("cp-1", "cp-2")
	o.writer.Stop()
	o.accounts.stop()
	return o
}

// verify starts the survivor, with no special flag, on a recovered directory.
func (o outage) verify(t *testing.T, dataDir string) {
	ctx := sandboxtest.Context(t)
	check(t, o.survivor.StartFrom(dataDir))
	check(t, o.survivor.WaitReady(ctx))
	check(t, o.writer.Verify(ctx))
	o.accounts.verify(t, o.survivor.Client())
}

func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			var acknowledged, forcedLost, forcedRuns int
			for run := range *runs {
				t.Run(fmt.Sprint(run), func(t *testing.T) {
					auth := run%2 == 1
					o := crash(t, version, auth)
					source := o.survivor.DataDir
					o.verify(t, recoverFrom(t, "--data-dir", source))
					if status, err := o.survivor.Client().AuthStatus(t.Context()); err != nil || status.Enabled != auth {
						t.Errorf("authentication is %v, %v; want %v", status, err, auth)
					}

					// The same directory again, by etcd's own remedy.
					o.survivor.Flags = append(slices.Clone(o.survivor.Flags), "--force-new-cluster")
					check(t, o.survivor.StartFrom(source))
					lost, err := o.writer.Lost(sandboxtest.Context(t))
					check(t, err)
					acknowledged += o.writer.Stats().Acknowledged
					forcedLost += len(lost)
					forcedRuns += min(len(lost), 1)
				})
			}
			if !t.Failed() {
				t.Logf("%d runs, %d acknowledged keys: recover lost none; --force-new-cluster lost %d, in %d runs",
					*runs, acknowledged, forcedLost, forcedRuns)
			}
		})
	}
}

func TestReplayByTheUsersOwnBinary(t *testing.T) {
	for _, version := range append([]string{"3.4.16", "3.5.21"}, versions[1:]...) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			o := crash(t, version, true)
			out := recoverFrom(t, "--data-dir", o.survivor.DataDir, "--etcd-binary", sandboxtest.Tool(t, "etcd-"+version))
			o.verify(t, out)
			check(t, o.survivor.Cluster.AddVoter(sandboxtest.Context(t), "cp-2"))
		})
	}
}

func TestFromALearner(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			ctx := sandboxtest.Context(t)
			cp := start(t, version, 1)
			main := cp.Main()
			writer := main.StartWriter(ctx, sandbox.WriterOptions{Interval: time.Nanosecond})
			check(t, writer.WaitForWrites(ctx, 100))
			writer.Stop()
			sandboxtest.AddMachine(t, cp, "cp-2", "b")
			learner := main.Member("cp-2")
			sandboxtest.StartLearner(t, main, "cp-2")
			_, err := main.Member("cp-1").Client().Put(ctx, "last", "")
			check(t, err)
			sandboxtest.Eventually(t, "the learner to catch up", func() error {
				reply, err := learner.Client().Get(ctx, "last", clientv3.WithSerializable())
				if err == nil && reply.Count == 0 {
					return os.ErrNotExist
				}
				return err
			})
			cp.Kill("cp-1", "cp-2")

			check(t, learner.StartFrom(recoverFrom(t, "--data-dir", learner.DataDir)))
			check(t, writer.Verify(ctx))
			check(t, main.AddVoter(ctx, "cp-1"))
		})
	}
}

// recoverFrom runs quorate recover and returns the new directory.
func recoverFrom(t *testing.T, source ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "recovered")
	sandboxtest.Run(t, append([]string{"recover", "--yes", "--out", out}, source...)...).Want(t, 0)
	return out
}

func TestFromASnapshotTakenWithoutQuorum(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			ctx := sandboxtest.Context(t)
			cp := start(t, version, 3)
			main := cp.Main()
			survivor := main.Member("cp-1")
			writer := main.StartWriter(ctx, sandbox.WriterOptions{Through: []string{"cp-1"}, Interval: time.Nanosecond})
			check(t, writer.WaitForWrites(ctx, 100))
			cp.Kill("cp-2", "cp-3")
			writer.Stop()

			file := filepath.Join(t.TempDir(), "snapshot.db")
			sandboxtest.Run(t, append([]string{"snapshot", file, "--probe-timeout=5s"}, main.ConnectionFlags()...)...).Want(t, 0)
			sandboxtest.Spawn(t, exec.Command(sandboxtest.Tool(t, "etcdutl"), "snapshot", "restore", file, "--data-dir", t.TempDir())).Wait().Want(t, 0)
			check(t, survivor.Wipe())
			out := filepath.Join(t.TempDir(), "recovered")
			page := manual.Open(t, map[string]string{
				"backup.db":               file,
				"/var/lib/etcd-recovered": out,
				"https://192.0.2.1:2380":  survivor.PeerURL,
			})
			sandboxtest.NewShell(t).Run(page.Block(manual.RecoveryNoSurvivor, "sh")).Want(t, 0)
			check(t, survivor.StartFrom(out))
			check(t, writer.Verify(ctx))
		})
	}
}

func TestFullDiskAndOwner(t *testing.T) {
	cp := start(t, "3.6.17", 1)
	member, small := cp.Main().Member("cp-1"), t.TempDir()
	_, err := member.Client().Put(sandboxtest.Context(t), "key", strings.Repeat("v", 1<<20))
	check(t, err)
	check(t, syscall.Mount("tmpfs", small, "tmpfs", 0, "size=512k"))
	t.Cleanup(func() { check(t, syscall.Unmount(small, 0)) })

	sandboxtest.Run(t, append([]string{"snapshot", small + "/main.db", "--probe-timeout=30s"}, cp.Main().ConnectionFlags()...)...).Want(t, 1).WantStderr(t, "no space left")
	member.Kill()
	sandboxtest.RunJSON(t, 3, "recover", "--yes", "--data-dir", member.DataDir, "--out", small+"/new").Finding(t, "output-no-space")
	if left, _ := os.ReadDir(small); len(left) > 0 {
		t.Errorf("%v is left", left)
	}

	rig.Configure(t, "chown -R 998:997 "+member.DataDir)
	rig.Configure(t, `wrong=$(find `+recoverFrom(t, "--data-dir", member.DataDir)+` ! -uid 998 -o ! -gid 997 -o -perm /077 ! -name '*.snap')
		echo "$wrong"; test -z "$wrong"`)
}
