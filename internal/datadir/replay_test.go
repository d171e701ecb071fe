package datadir

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/pkg/v3/pbutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"
)

func (s script) snapshot(term, index uint64) {
	must(s.t, s.SaveSnapshot(&walpb.Snapshot{Term: &term, Index: &index, ConfState: &raftpb.ConfState{Voters: []uint64{1}}}))
}

func TestWhichEntriesStand(t *testing.T) {
	for name, tc := range map[string]struct {
		write      func(script)
		want       map[string]string
		pastCommit uint64
	}{
		"entries past the commit index": {func(l script) {
			l.put(2, 2, "a", "committed")
			l.commit(2, 2)
			l.put(2, 3, "b", "acknowledged")
		}, map[string]string{"a": "committed", "b": "acknowledged"}, 1},
		"a new leader overwrote a longer tail": {func(l script) {
			l.put(2, 2, "a", "kept")
			l.put(2, 3, "b", "overwritten")
			l.put(2, 4, "c", "overwritten")
			l.put(3, 3, "d", "kept")
		}, map[string]string{"a": "kept", "d": "kept"}, 2},
		"the overwriting entry is already applied": {func(l script) {
			l.put(2, 2, "a", "overwritten")
			l.put(2, 3, "b", "overwritten")
			l.put(3, 2, "c", "applied")
			l.commit(3, 2)
			l.applied(3, 2)
		}, map[string]string{}, 0},
		"a leader's snapshot replaced a log of a higher term": {func(l script) {
			l.put(3, 2, "a", "abandoned")
			l.put(3, 3, "b", "abandoned")
			l.snapshot(2, 2)
			l.commit(4, 2)
			l.applied(2, 2)
		}, map[string]string{}, 0},
		"a snapshot that never took effect": {func(l script) {
			l.put(2, 2, "a", "kept")
			l.snapshot(2, 90)
		}, map[string]string{"a": "kept"}, 1},
		"a compaction among the entries": {func(l script) {
			l.put(2, 2, "a", "1")
			l.put(2, 3, "a", "2")
			l.request(2, 4, &pb.InternalRaftRequest{Compaction: &pb.CompactionRequest{Revision: 3}})
			l.put(2, 5, "b", "3")
		}, map[string]string{"a": "2", "b": "3"}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			out, result := rebuild(t, open(t, stage(t, "3.6.0", tc.write)))
			if diff := cmp.Diff(tc.want, contents(t, out)); diff != "" || result.PastCommit != tc.pastCommit {
				t.Errorf("%d entries past the commit index, want %d; keys:\n%s", result.PastCommit, tc.pastCommit, diff)
			}
		})
	}
}

// The outline must agree with a log that keeps every entry.
func TestOutlineAgainstASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var outline raftLog
		var whole [][2]uint64 // the term and ordinal of entry i+1
		term := uint64(1)
		for ordinal := range rapid.Uint64Range(1, 40).Draw(t, "entries") {
			if rapid.IntRange(0, 4).Draw(t, "election") == 0 {
				term += rapid.Uint64Range(0, 2).Draw(t, "terms")
				whole = whole[:rapid.IntRange(0, len(whole)).Draw(t, "kept")]
			}
			whole = append(whole, [2]uint64{term, ordinal})
			outline.append(position{term, uint64(len(whole))}, ordinal)
		}
		var got [][2]uint64
		for _, s := range outline.spans {
			for i := range s.last - s.first + 1 {
				got = append(got, [2]uint64{s.term, s.ordinal + i})
			}
		}
		if !slices.Equal(got, whole) || outline.checkContinues(position{}) != nil {
			t.Fatalf("got %v, want %v", got, whole)
		}
	})
}

func TestReportsRejectionsAndClearsAlarms(t *testing.T) {
	out, result := rebuild(t, open(t, stage(t, "3.6.0", func(l script) {
		l.request(2, 2, &pb.InternalRaftRequest{Put: &pb.PutRequest{Key: []byte("leased"), Lease: 7}})
		l.put(2, 3, "a", "1")
		l.request(2, 4, &pb.InternalRaftRequest{Alarm: &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 9, Alarm: pb.AlarmType_NOSPACE}})
		l.put(2, 5, "b", "2")
	})))
	want := Result{
		Identity: result.Identity, Revision: 2 + DefaultBump, Replayed: 4, PastCommit: 4, ClearedAlarms: []string{"NOSPACE"},
		Rejected: []Rejection{{2, "put", "leased", "lease not found"}, {5, "put", "b", "etcdserver: no space"}},
	}
	if diff := cmp.Diff(want, result); diff != "" {
		t.Error(diff)
	}
	if alarms := open(t, out).db.alarms; len(alarms) > 0 {
		t.Errorf("alarms are left: %v", alarms)
	}
}

// Up to 3.4, a compaction deletes the newest revision if that is a deletion.
func TestBumpsFromACompactedRevision(t *testing.T) {
	_, result := rebuild(t, open(t, stage(t, "3.4.0", func(l script) { mvcc.SetFinishedCompact(l.be.BatchTx(), 33) })))
	if result.Revision != 33+DefaultBump {
		t.Errorf("revision %d, want 33 bumped", result.Revision)
	}
}

func TestUsesAReceivedDatabase(t *testing.T) {
	var received string
	dir := stage(t, "3.6.0", func(l script) {
		l.put(2, 2, "stale", "")
		l.snapshot(3, 50)
		l.commit(3, 50)
		l.put(3, 51, "after", "")
		l.applied(3, 50)
		f, err := os.Create(filepath.Join(t.TempDir(), "db"))
		must(t, err)
		snapshot := l.be.Snapshot()
		_, err = snapshot.WriteTo(f)
		must(t, err)
		must(t, snapshot.Close())
		must(t, f.Close())
		received = f.Name()
		l.applied(1, 1)
	})
	wantRefusal(t, dir, ErrMismatch, "starts from a snapshot at entry 50")
	must(t, os.Rename(received, filepath.Join(datadir.ToSnapDir(dir), "0000000000000032.snap.db")))
	out, _ := rebuild(t, open(t, dir))
	if diff := cmp.Diff(map[string]string{"after": ""}, contents(t, out)); diff != "" {
		t.Error(diff)
	}
}

// A restored cluster's keys are in its database alone, so no log can stand in for that.
func TestOldDatabaseCatchesUpUnlessItIsBlank(t *testing.T) {
	behind := func(applied uint64) string {
		return stage(t, "3.6.0", func(l script) {
			l.put(1, 1, "first", "")
			puts(3, "")(l)
			l.snapshot(2, 3)
			l.commit(2, 4)
			put(l.be, schema.Meta, schema.MetaConsistentIndexKeyName, binary.BigEndian.AppendUint64(nil, applied))
		})
	}
	if out, _ := rebuild(t, open(t, behind(1))); len(contents(t, out)) != 3 {
		t.Errorf("got %v, want the keys of entries 2 to 4", contents(t, out))
	}
	wantRefusal(t, behind(0), ErrMismatch, "the database ends at entry 0")
}

func TestWarnings(t *testing.T) {
	withAuth := func(l script) { put(l.be, schema.Auth, schema.AuthEnabledKeyName, []byte{1}) }
	for name, tc := range map[string]struct {
		version string
		write   func(script)
		want    string
	}{
		"plain":                   {"3.5.0", puts(1, ""), ""},
		"3.4":                     {"3.4.0", puts(1, ""), "replay-may-differ"},
		"auth":                    {"3.6.0", func(l script) { withAuth(l); l.put(2, 2, "a", "") }, "replay-may-differ"},
		"auth, nothing to replay": {"3.6.0", withAuth, ""},
		"auth enabled in the log": {"3.6.0", func(l script) {
			l.request(2, 2, &pb.InternalRaftRequest{AuthEnable: &pb.AuthEnableRequest{}})
		}, "replay-may-differ"},
		"corrupt": {"3.6.0", func(l script) {
			put(l.be, schema.Alarm, pbutil.MustMarshalMessage(&pb.AlarmMember{Alarm: pb.AlarmType_CORRUPT}), nil)
		}, "source-corrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			var got string
			for _, c := range plan(t, open(t, stage(t, tc.version, tc.write))).Warnings {
				got += string(c.Code)
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestHeapDoesNotHoldTheValues(t *testing.T) {
	const entries, size = 256, 256 << 10
	defer func(small int64) { wal.SegmentSizeBytes = small }(wal.SegmentSizeBytes)
	wal.SegmentSizeBytes = 32 << 20 // each new file costs a sync
	dir := stage(t, "3.6.0", puts(entries, strings.Repeat("v", size)))
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, done, peak := live(), make(chan struct{}), make(chan uint64)
	go func() {
		for most := before; ; most = max(most, live()) {
			select {
			case <-done:
				peak <- most - before
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	out, _ := rebuild(t, open(t, dir))
	close(done)
	grew := <-peak
	t.Logf("the heap grew by %d MiB", grew>>20)
	if grew > entries*size*3/4 {
		t.Errorf("the heap grew by %d MiB for %d MiB of values", grew>>20, entries*size>>20)
	}
	if got := contents(t, out); len(got) != entries || len(got[fmt.Sprint("key-", entries-1)]) != size {
		t.Errorf("got %d keys, want %d", len(got), entries)
	}
}
