package datadir

import (
	"errors"
	"fmt"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestRecoversARealCluster(t *testing.T) {
	ctx := sandboxtest.Context(t)
	cp := sandboxtest.Start(t, sandbox.Options{Flags: []string{"--strict-reconfig-check=false"}})
	main := cp.Main()
	survivor := main.Member("cp-1")
	wantRefusal(t, survivor.DataDir, ErrRunning, "locked")
	old, err := ReadIdentity(survivor.DataDir)
	if err != nil || old != (Identity{main.ID, survivor.ID()}) {
		t.Fatalf("a running member's identity is %v, %v", old, err)
	}

	// With cp-3 down, every acknowledged write is in the survivor's log.
	must(t, main.MoveLeaderTo(ctx, "cp-2"))
	cp.Kill("cp-3")
	writer := main.StartWriter(ctx, sandbox.WriterOptions{Writers: 8})
	must(t, writer.WaitForWrites(ctx, 200))
	survivor.Kill()
	writer.Stop()
	// The other two go on, and a client sees revisions that the survivor lacks.
	must(t, main.Member("cp-3").Restart(ctx))
	var seen int64
	for i := range 20 {
		sandboxtest.Eventually(t, "a write", func() error {
			reply, err := main.Member("cp-3").Client().Put(ctx, fmt.Sprint("later-", i), "")
			if err == nil {
				seen = reply.Header.Revision
			}
			return err
		})
	}
	cp.Kill("cp-2", "cp-3")

	source, newer := open(t, survivor.DataDir), open(t, main.Member("cp-3").DataDir)
	newer.Close()
	if source.Name != "cp-1" || len(source.Members) != 3 || source.Compare(newer.State) >= 0 {
		t.Errorf("the survivor is %+v, and cp-3 %+v", source.State, newer.State)
	}
	out, result := rebuild(t, source)
	if result.ClusterID == old.ClusterID || result.MemberID == old.MemberID {
		t.Errorf("the new identity %v shares an ID with the old", result.Identity)
	}
	must(t, survivor.StartFrom(out))
	must(t, survivor.WaitReady(ctx))
	must(t, writer.Verify(ctx))

	t.Run("a watcher that has seen later revisions lists again", func(t *testing.T) {
		reply := <-survivor.Client().Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(seen+1))
		if !errors.Is(reply.Err(), rpctypes.ErrCompacted) || reply.CompactRevision != result.Revision {
			t.Errorf("got %v, compacted at %d; want compaction at %d", reply.Err(), reply.CompactRevision, result.Revision)
		}
	})

	t.Run("members that rejoin have the same hash", func(t *testing.T) {
		must(t, main.AddVoter(ctx, "cp-2"))
		must(t, main.AddVoter(ctx, "cp-3"))
		put, err := survivor.Client().Put(ctx, "after", "")
		must(t, err)
		hashes := map[uint32]bool{}
		for _, m := range main.Seats() {
			sandboxtest.Eventually(t, "the hash of "+m.Name, func() error {
				reply, err := m.Client().HashKV(ctx, m.ClientURL, put.Header.Revision)
				if err == nil {
					hashes[reply.Hash] = true
				}
				return err
			})
		}
		if len(hashes) != 1 {
			t.Errorf("the hashes differ: %v", hashes)
		}
	})
}
