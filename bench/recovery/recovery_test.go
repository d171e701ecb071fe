//go:build bench

// Package recovery compares quorate recover with etcdutl snapshot restore. It
// needs about 8 GiB of disk.
package recovery

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/bench/stats"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const rounds = 3

var check = sandboxtest.Check

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// The first two shapes differ in the size of their values alone. The third has
// values of about the size that Kubernetes stores.
func TestRecoverAgainstRestore(t *testing.T) {
	for _, shape := range []struct{ keys, valueSize int }{{32 << 10, 1 << 10}, {32 << 10, 64 << 10}, {420 << 10, 4 << 10}} {
		t.Run(fmt.Sprintf("%d keys of %d KiB", shape.keys, shape.valueSize>>10), func(t *testing.T) {
			dataDir, snapshot := crashed(t, shape.keys, shape.valueSize)
			out := filepath.Join(t.TempDir(), "out")
			commands := map[string]func() *exec.Cmd{
				"etcdutl snapshot restore": func() *exec.Cmd {
					return exec.Command(sandboxtest.Tool(t, "etcdutl"), "snapshot", "restore", snapshot, "--data-dir", out)
				},
				"recover --data-dir": func() *exec.Cmd {
					return sandboxtest.Command(t, "recover", "--yes", "--data-dir", dataDir, "--out", out)
				},
				"recover --snapshot": func() *exec.Cmd {
					return sandboxtest.Command(t, "recover", "--yes", "--snapshot", snapshot, "--out", out)
				},
			}
			times, heap := map[string][]time.Duration{}, map[string]int{}
			for range rounds {
				for name, command := range commands {
					cmd := command()
					cmd.Env = append(cmd.Environ(), "GODEBUG=gctrace=1")
					syscall.Sync()
					result := sandboxtest.Spawn(t, cmd).Wait().Want(t, 0)
					if name == "recover --data-dir" {
						result.Want(t, 0).WantStderr(t, "replaying the log")
					}
					times[name], heap[name] = append(times[name], result.Elapsed), max(heap[name], stats.PeakHeap(result.Stderr))
					check(t, os.RemoveAll(out))
				}
			}
			info, err := os.Stat(snapshot)
			check(t, err)
			median := func(name string) float64 { return stats.Median(times[name]).Seconds() }
			for name := range commands {
				t.Logf("%4d MiB  %-24s  median %5.2f s  %.2f times etcdutl  peak heap %3d MiB  %v",
					info.Size()>>20, name, median(name), median(name)/median("etcdutl snapshot restore"), heap[name], times[name])
			}
		})
	}
}

// crashed fills a member, takes a snapshot, and kills the member while its log
// holds writes that its database lacks.
func crashed(t *testing.T, keys, valueSize int) (dataDir, snapshot string) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	cp := sandboxtest.Start(t, sandbox.Options{
		Machines: sandbox.Machines(1), Plain: true,
		Launcher: sandbox.Process{Path: sandboxtest.Tool(t, "etcd-3.7.4")},
		Flags:    []string{"--quota-backend-bytes=8589934592", "--snapshot-count=100"},
	})
	member, value := cp.Main().Member("cp-1"), strings.Repeat("v", valueSize)
	write := func(keys int) {
		var batch []clientv3.Op
		for i := range keys {
			batch = append(batch, clientv3.OpPut(fmt.Sprintf("/registry/bench/%07d", i), value))
			if len(batch) == min(128, 1<<20/valueSize) {
				_, err := member.Client().Txn(ctx).Then(batch...).Commit()
				check(t, err)
				batch = nil
			}
		}
	}
	write(keys)
	snapshot = filepath.Join(t.TempDir(), "snapshot.db")
	sandboxtest.Run(t, append([]string{"snapshot", snapshot}, cp.Main().ConnectionFlags()...)...).Want(t, 0)
	member.Flags = append(member.Flags, "--backend-batch-interval=1h", "--snapshot-count=100000")
	check(t, member.Restart(ctx))
	write(1024)
	member.Kill()
	return member.DataDir, snapshot
}
