package datadir

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/auth"
	etcdmembership "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3alarm"
	"go.etcd.io/etcd/server/v3/etcdserver/apply"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/raft/v3/raftpb"
	"golang.org/x/crypto/bcrypt"
)

// Rejection is a log entry that etcd's rules turned down during replay, such as
// a write under a lease that had ended. As a rule its client was told the same.
type Rejection struct {
	Index     uint64 `json:"index"`
	Operation string `json:"operation"`
	// Key is the first key that the request names, if it names any.
	Key    string `json:"key"`
	Reason string `json:"reason"`
}

// A transaction keeps what it wrote in memory, so these bound the heap.
const (
	commitBytes     = 4 << 20
	compactionBatch = 32
)

// replay applies the log's pending requests to the database at path with the
// code that an etcd server uses, and no server.
func (s *Source) replay(ctx context.Context, path string) ([]Rejection, error) {
	rejected := []Rejection{}
	err := withBackend(path, func(be backend.Backend) error {
		applier, stop, err := newApplier(be)
		if err != nil {
			return err
		}
		uncommitted := 0
		err = s.log.entriesAfter(ctx, s.AppliedIndex, func(e *raftpb.Entry) error {
			r := decodeRequest(e)
			if !changesData(r) {
				return nil
			}
			result := applier.Apply(&apply.InternalRaftRequestWrapper{InternalRaftRequest: r, SkipRangeExecution: true}, etcdmembership.ApplyBoth)
			if result.Err != nil {
				rejected = append(rejected, Rejection{e.GetIndex(), operation(r), string(firstKey(r)), result.Err.Error()})
			}
			if result.Physc != nil {
				<-result.Physc
			}
			if uncommitted += len(e.Data); uncommitted >= commitBytes {
				be.ForceCommit()
				uncommitted = 0
			}
			return nil
		})
		return errors.Join(err, stop())
	})
	return rejected, err
}

func newApplier(be backend.Backend) (_ apply.UberApplier, stop func() error, _ error) {
	lg := storageLogger()
	alarms, err := v3alarm.NewAlarmStore(lg, schema.NewAlarmBackend(lg, be))
	if err != nil {
		return nil, nil, err
	}
	noTokens, err := auth.NewTokenProvider(lg, "", nil, 0)
	if err != nil {
		return nil, nil, err
	}
	cluster := etcdmembership.NewCluster(lg)
	cluster.SetBackend(schema.NewMembershipBackend(lg, be))
	cluster.UnsafeLoad()
	// The lessor is never promoted, so no lease expires however long this takes.
	lessor := lease.NewLessor(lg, be, cluster, lease.LessorConfig{})
	indexing := &indexingBackend{Backend: be}
	kv := mvcc.NewStore(lg, indexing, lessor, mvcc.StoreConfig{CompactionBatchLimit: compactionBatch, CompactionSleepInterval: time.Nanosecond})
	indexing.done.Store(true)
	users := auth.NewAuthStore(lg, schema.NewAuthBackend(lg, be), noTokens, bcrypt.DefaultCost)
	applier := apply.NewUberApplier(apply.ApplierOptions{
		Logger: lg, Backend: be, KV: kv, Lessor: lessor, AuthStore: users, AlarmStore: alarms, Cluster: cluster,
		RaftStatus:                   noRaft{},
		TxnModeWriteWithSharedBuffer: true,
		QuotaBackendBytesCfg:         -1, // a quota rejects only through its alarm, which is in the log
		WarningApplyDuration:         math.MaxInt64,
	})
	return applier, func() error {
		lessor.Stop()
		return errors.Join(kv.Close(), users.Close())
	}, nil
}

// indexingBackend hides values from the key-value store while it builds its
// index. The store would hold up to 10,000 of them in memory, and use none.
type indexingBackend struct {
	backend.Backend
	done atomic.Bool
}

func (b *indexingBackend) ReadTx() backend.ReadTx {
	if b.done.Load() {
		return b.Backend.ReadTx()
	}
	return valuelessTx{b.Backend.ReadTx()}
}

type valuelessTx struct{ backend.ReadTx }

func (tx valuelessTx) UnsafeRange(bucket backend.Bucket, key, end []byte, limit int64) (keys, values [][]byte) {
	keys, values = tx.ReadTx.UnsafeRange(bucket, key, end, limit)
	if bucket.ID() == schema.Key.ID() {
		for i, v := range values {
			if short, err := appendWithoutValue(nil, v); err == nil {
				values[i] = short
			}
		}
	}
	return keys, values
}

// noRaft fills in the headers of responses that nobody reads.
type noRaft struct{}

func (noRaft) MemberID() types.ID     { return 0 }
func (noRaft) Leader() types.ID       { return 0 }
func (noRaft) CommittedIndex() uint64 { return 0 }
func (noRaft) AppliedIndex() uint64   { return 0 }
func (noRaft) Term() uint64           { return 0 }
