//go:build bench

// Package defrag times quorate defrag beside etcdctl defrag --cluster, on three members
// that take writes and keep leases alive. At its default size it needs about 8 GiB of disk.
package defrag

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/bench/load"
	"github.com/quorate-etcd/quorate/bench/stats"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	size = flag.Int("mib", 1024, "size of each member's database, of which half is in use")
	runs = flag.Int("runs", 3, "runs of each command")
	etcd = flag.String("etcd", "etcd-3.6.17", "the etcd program's name among the tools")
)

// valueSize is about what Kubernetes stores.
const valueSize = 4 << 10

// leaseSeconds are a short lease, that of quorate's lock, and that of an API server.
var leaseSeconds = []int64{5, 10, 15}

func TestMain(m *testing.M) { st.Main(m) }

// figures are those of one command's runs.
type figures struct {
	times, gaps []time.Duration
	failed      int
	// lost are the lengths of the leases that expired.
	lost []int64
}

// TestDefragAgainstEtcdctl fails if a command does not do its job, or quorate loses a
// lease. The times depend on the host, so they are only reported.
func TestDefragAgainstEtcdctl(t *testing.T) {
	if *size < 16 || *runs < 1 {
		t.Fatal("it needs at least 16 MiB and one run")
	}
	st.Quorate(t) // Build it before any clock starts.
	c := st.Start(t, sandbox.Options{
		Machines: sandbox.Machines(3), Fsync: true, Launcher: sandbox.Process{Path: st.Tool(t, *etcd)},
		Flags: []string{"--quota-backend-bytes=8589934592", "--snapshot-count=1000"},
	}).Main()
	grow(t, c, "/live/", *size/2)

	ours, theirs := &figures{}, &figures{}
	commands := map[*figures]func() *exec.Cmd{
		ours: func() *exec.Cmd { return st.Command(t, append([]string{"defrag", "--yes"}, c.ConnectionFlags()...)...) },
		theirs: func() *exec.Cmd {
			return exec.Command(st.Tool(t, "etcdctl"), append([]string{"defrag", "--cluster", "--command-timeout=10m"}, c.ConnectionFlags()...)...)
		},
	}
	for run := range *runs {
		for _, f := range [][]*figures{{ours, theirs}, {theirs, ours}}[run%2] {
			bloat(t, c)
			before := largest(t, c)
			syscall.Sync()
			f.measure(t, c, commands[f]())
			if after := largest(t, c); after > before*3/4 {
				t.Fatalf("a database of %d bytes still has %d", before, after)
			}
		}
	}
	for name, f := range map[string]*figures{"quorate defrag": ours, "etcdctl defrag --cluster": theirs} {
		t.Logf("3 x %d MiB  %-24s  median %6.2f s  %.2f times etcdctl  longest write gap %v  failed writes %d  leases lost %v s  times %v  gaps %v",
			*size, name, stats.Median(f.times).Seconds(), stats.Median(f.times).Seconds()/stats.Median(theirs.times).Seconds(),
			slices.Max(f.gaps), f.failed, f.lost, f.times, f.gaps)
	}
	if len(ours.lost) > 0 {
		t.Error("quorate lost a lease")
	}
}

// grow writes under a prefix until the database has that many MiB.
func grow(t *testing.T, c *sandbox.Cluster, prefix string, mib int) {
	client, value := c.Member("cp-1").Client(), strings.Repeat("v", valueSize)
	for key := 0; largest(t, c) < int64(mib)<<20; {
		batch := make([]clientv3.Op, 128)
		for i := range batch {
			batch[i], key = clientv3.OpPut(fmt.Sprintf("%s%08d", prefix, key), value), key+1
		}
		_, err := client.Txn(t.Context()).Then(batch...).Commit()
		st.Check(t, err)
	}
}

// bloat brings every member to its full size, with the new half unused.
func bloat(t *testing.T, c *sandbox.Cluster) {
	grow(t, c, "/garbage/", *size)
	client := c.Member("cp-1").Client()
	_, err := client.Delete(t.Context(), "/garbage/", clientv3.WithPrefix())
	st.Check(t, err)
	last, err := client.Put(t.Context(), "/tick", "")
	st.Check(t, err)
	for _, m := range c.Seats() {
		// Each waits for its own compaction. All but the first then say that it is done already.
		_, _ = m.Client().Compact(t.Context(), last.Header.Revision, clientv3.WithCompactPhysical())
	}
	st.Eventually(t, "the space to be unused", func() error {
		_, err := client.Put(t.Context(), "/tick", "")
		for _, m := range c.Seats() {
			if status, _ := m.Client().Status(t.Context(), m.ClientURL); status == nil || status.DbSizeInUse > status.DbSize*2/3 {
				return fmt.Errorf("%s: %v", m, status)
			}
		}
		return err
	})
}

func largest(t *testing.T, c *sandbox.Cluster) (bytes int64) {
	for _, m := range c.Seats() {
		status, err := m.Client().Status(t.Context(), m.ClientURL)
		st.Check(t, err)
		bytes = max(bytes, status.DbSize)
	}
	return bytes
}

// measure runs a command among steady writes through all members. Leases of three lengths
// are renewed through every member too, as by a client that fails over, so that only a
// blocked leader can lose one.
func (f *figures) measure(t *testing.T, c *sandbox.Cluster, cmd *exec.Cmd) {
	var clients []*clientv3.Client
	for _, m := range c.Seats() {
		clients = append(clients, m.Client())
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var leases []clientv3.LeaseID
	for _, seconds := range leaseSeconds {
		lease, err := clients[0].Grant(ctx, seconds)
		st.Check(t, err)
		leases = append(leases, lease.ID)
		for _, client := range clients {
			go func() {
				for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
					_, _ = client.KeepAliveOnce(ctx, lease.ID) // What counts is whether it is there at the end.
				}
			}()
		}
	}
	gap, failed := load.During(t, func() {
		program := st.Spawn(t, cmd)
		_ = program.Child.Wait() // It may take longer than a test's patience.
		f.times = append(f.times, program.Wait().Want(t, 0).Elapsed.Round(time.Millisecond))
	}, clients...)

	f.gaps, f.failed = append(f.gaps, gap.Round(time.Millisecond)), f.failed+failed
	for i, lease := range leases {
		left, err := clients[0].TimeToLive(ctx, lease)
		if st.Check(t, err); left.TTL < 0 {
			f.lost = append(f.lost, leaseSeconds[i])
		}
	}
}
