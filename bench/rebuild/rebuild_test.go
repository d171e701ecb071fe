//go:build bench

// Package rebuild compares quorate rebuild with a script of the manual steps, on three
// real hosts. It needs root, and disk for about ten times the database.
package rebuild

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/bench/stats"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	size   = flag.Int64("mib", 1024, "size of the database")
	rounds = flag.Int("rounds", 3, "runs of each way")
)

//go:embed manual.sh
var manual string

const prefix = "/registry/bench/"

func TestMain(m *testing.M) { rig.Main(m) }

func TestRebuildAgainstTheManualSteps(t *testing.T) {
	f := rig.StartFleet(t, rig.FleetOptions{Etcd: "etcd-3.6.17", Settings: []string{"ETCD_QUOTA_BACKEND_BYTES=8589934592", "ETCD_SNAPSHOT_COUNT=100"}})
	first, second, third := f.Host("cp-1"), f.Host("cp-2"), f.Host("cp-3")
	keys := fill(t, first)
	inventory := f.WriteInventory(t, rig.Inventory{})
	ways := []struct {
		name    string
		command func() *exec.Cmd
		times   []time.Duration
	}{
		{name: "manual steps", command: func() *exec.Cmd {
			return f.Command(t, "sh", "-c", manual, "manual.sh", sandboxtest.Tool(t, "etcdctl"), first.ClientURL(), first.PeerURL(), second.PeerURL(), third.PeerURL())
		}},
		{name: "quorate rebuild", command: func() *exec.Cmd {
			return f.Command(t, sandboxtest.Quorate(t), "rebuild", "--yes", "--ssh", "-f", inventory)
		}},
	}
	for round := range *rounds {
		for i := range ways {
			way := &ways[(round+i)%len(ways)]
			first.Lead(t)
			second.Do(t, "systemctl stop etcd")
			third.Do(t, "systemctl stop etcd")
			syscall.Sync()

			began := time.Now()
			if out, err := way.command().CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", way.name, err, out)
			}
			way.times = append(way.times, time.Since(began).Round(time.Millisecond))

			f.WaitHealthy(t)
			f.WantEqualData(t)
			reply, err := third.Etcd(t).Get(sandboxtest.Context(t), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
			if sandboxtest.Check(t, err); reply.Count != keys {
				t.Fatalf("after %s there are %d keys of %d", way.name, reply.Count, keys)
			}
			for _, h := range f.Hosts() {
				h.Do(t, fmt.Sprintf("find /var/lib/etcd -maxdepth 2 -type d ! -path %[1]s ! -path %[1]s/member ! -path /var/lib/etcd -prune -exec rm -r {} +; systemctl reset-failed", rig.EtcdDataDir))
			}
		}
	}
	for _, way := range ways {
		median := stats.Median(way.times).Seconds()
		t.Logf("%4d MiB  %-15s  median %5.1f s  %.2f times the manual steps  %v",
			first.Status(t).DbSize>>20, way.name, median, median/stats.Median(ways[0].times).Seconds(), way.times)
	}
}

// fill writes values of about the size that Kubernetes stores, and returns their number.
func fill(t *testing.T, h *rig.Host) (keys int64) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	value := strings.Repeat("v", 7<<10)
	for h.Status(t).DbSize < *size<<20 {
		var batch []clientv3.Op
		for range 128 {
			batch, keys = append(batch, clientv3.OpPut(fmt.Sprintf("%s%07d", prefix, keys), value)), keys+1
		}
		sandboxtest.Eventually(t, "a write", func() error {
			_, err := h.Etcd(t).Txn(ctx).Then(batch...).Commit()
			return err
		})
	}
	return keys
}
