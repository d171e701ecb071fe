//go:build bench

// Package backup compares quorate backup save with etcdctl snapshot save followed by
// etcdutl snapshot status. It needs root, and disk for four times the largest size.
package backup

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/minio/minio-go/v7"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/bench/stats"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	sizes     = flag.String("sizes", "200,2048", "the sizes of the database, in MiB and rising")
	valueSize = flag.Int("value-size", 4<<10, "the size of a value, in bytes")
	runs      = flag.Int("runs", 5, "how often each way is timed")
)

func TestMain(m *testing.M) { rig.Main(m) }

// A way is commands that run one after another, and what they have cost.
type way struct {
	name     string
	commands func() []*exec.Cmd

	times, cpu []time.Duration
	heap       int
}

func (w *way) measure(t *testing.T) {
	var elapsed, cpu time.Duration
	syscall.Sync()
	for _, cmd := range w.commands() {
		cmd.Env = append(cmd.Environ(), "GODEBUG=gctrace=1")
		result := st.Spawn(t, cmd).Wait().Want(t, 0)
		elapsed += result.Elapsed
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		w.heap = max(w.heap, stats.PeakHeap(result.Stderr))
	}
	w.times, w.cpu = append(w.times, elapsed.Round(time.Millisecond)), append(w.cpu, cpu)
}

func TestBackup(t *testing.T) {
	etcd := st.Start(t, sandbox.Options{
		Machines: sandbox.Machines(1),
		Launcher: sandbox.Process{Path: st.Tool(t, "etcd-3.7.4")},
		Flags:    []string{"--quota-backend-bytes=8589934592", "--snapshot-count=100"},
	}).Main()
	s3 := rig.StartS3(t, t.TempDir())
	t.Cleanup(s3.Process.Kill)
	st.Check(t, s3.MakeBucket(t.Context(), "backups", minio.MakeBucketOptions{}))
	key, err := age.GenerateX25519Identity()
	st.Check(t, err)
	identity, dir := st.WriteFile(t, filepath.Join(t.TempDir(), "key.txt"), key.String()), t.TempDir()
	snapshot := filepath.Join(dir, "snapshot.db")
	quorate := func(args ...string) func() []*exec.Cmd {
		return func() []*exec.Cmd {
			cmd := st.Command(t, args...)
			cmd.Env = append(cmd.Env, s3.Env()...)
			return []*exec.Cmd{cmd}
		}
	}
	save := func(args ...string) func() []*exec.Cmd {
		return quorate(append(append([]string{"backup", "save"}, args...), etcd.ConnectionFlags()...)...)
	}

	for text := range strings.SplitSeq(*sizes, ",") {
		mib, err := strconv.ParseInt(text, 10, 64)
		st.Check(t, err)
		size, keys := fill(t, etcd.Member("cp-1"), mib<<20)
		local := []*way{
			{name: "etcdctl, then etcdutl", commands: func() []*exec.Cmd {
				return []*exec.Cmd{
					exec.Command(st.Tool(t, "etcdctl"), append(etcd.ConnectionFlags(), "snapshot", "save", snapshot)...),
					exec.Command(st.Tool(t, "etcdutl"), "snapshot", "status", snapshot),
				}
			}},
			{name: "save to a directory", commands: save(dir)},
		}
		for range *runs {
			for _, w := range local {
				w.measure(t)
				st.Check(t, os.RemoveAll(dir))
				st.Check(t, os.Mkdir(dir, 0o700))
			}
		}
		// These have no target for their time, so one run does.
		remote := []*way{
			{name: "save to S3, encrypted", commands: save("s3://backups", "--keep", "1", "--encrypt-to", key.Recipient().String())},
			{name: "verify that", commands: quorate("backup", "verify", "s3://backups", "--identity", identity)},
		}
		for _, w := range remote {
			w.measure(t)
		}

		t.Logf("%d MiB, %d keys. The targets are 1.2 times to a directory, and a heap under 100 MiB.", size>>20, keys)
		for _, w := range append(local, remote...) {
			median := stats.Median(w.times).Seconds()
			t.Logf("  %-22s  median %6.2f s  %.2f times  CPU %6.2f s  peak heap %3d MiB  %v",
				w.name, median, median/stats.Median(local[0].times).Seconds(), stats.Median(w.cpu).Seconds(), w.heap, w.times)
		}
	}
}

// fill adds keys until the database has that size.
func fill(t *testing.T, member *sandbox.Member, size int64) (reached, keys int64) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	client, value := member.Client(), strings.Repeat("v", *valueSize)
	batch := make([]clientv3.Op, min(128, 1<<20 / *valueSize))
	for {
		status, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
		st.Check(t, err)
		revision := status.Header.Revision
		if status.DbSize >= size {
			return status.DbSize, (revision - 1) * int64(len(batch))
		}
		for i := range batch {
			batch[i] = clientv3.OpPut(fmt.Sprintf("/registry/bench/%07d/%03d", revision, i), value)
		}
		_, err = client.Txn(ctx).Then(batch...).Commit()
		st.Check(t, err)
	}
}
