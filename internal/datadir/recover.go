package datadir

import (
	"context"
	"fmt"
	"os"
	"slices"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// Result describes a recovered data directory.
type Result struct {
	Identity
	// Revision is the bumped revision, at which the history is compacted.
	Revision int64 `json:"revision"`
	// Replayed counts the log entries that the database lacked.
	Replayed uint64 `json:"replayedEntries"`
	// PastCommit counts the entries past the log's commit index, which
	// --force-new-cluster can discard.
	PastCommit uint64 `json:"entriesPastCommit"`
	// Rejected is nil if an etcd binary did the replay, since it does not tell.
	Rejected      []Rejection `json:"rejected"`
	ClearedAlarms []string    `json:"clearedAlarms"`
}

// Run carries the plan out, and tells progress of each stage as it begins.
func (p *Plan) Run(ctx context.Context, progress func(stage string)) (Result, error) {
	work, err := newWorkspace(p.Out)
	if err != nil {
		return Result{}, err
	}
	defer work.close()
	s := p.source
	result := Result{Replayed: s.LastIndex - s.AppliedIndex, PastCommit: s.LastIndex - s.CommitIndex, Rejected: []Rejection{}}

	progress("copying the database")
	dbPath := datadir.ToBackendFileName(work.output)
	if err := writeFile(dbPath, func(f *os.File) error { return s.db.copyTo(ctx, f, s.Size) }); err != nil {
		return Result{}, err
	}

	if s.pendingRequests > 0 {
		progress("replaying the log")
		if p.EtcdBinary != "" {
			result.Rejected, err = nil, s.replayWithBinary(ctx, p.EtcdBinary, work)
		} else {
			result.Rejected, err = s.replay(ctx, dbPath)
		}
		if err != nil {
			return Result{}, fmt.Errorf("replay the log: %w", err)
		}
	}

	progress("creating the new cluster")
	if err := p.createCluster(work.output, &result); err != nil {
		return Result{}, fmt.Errorf("create the new cluster: %w", err)
	}
	if err := p.writeRecord(work.output, result); err != nil {
		return Result{}, err
	}
	if err := work.chown(s.owned); err != nil {
		return Result{}, err
	}

	progress("syncing to disk")
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	return result, work.publish()
}

// createCluster turns the up-to-date database in dataDir into a new cluster's.
func (p *Plan) createCluster(dataDir string, result *Result) error {
	dbPath := datadir.ToBackendFileName(dataDir)
	db, err := openDatabase(dbPath)
	if err != nil {
		return err
	}
	db.close()
	result.Revision = db.revision + p.Bump
	result.ClearedAlarms = []string{}
	err = withBackend(dbPath, func(be backend.Backend) error {
		// An alarm outlives its member, and would keep the new cluster read-only.
		for _, alarm := range db.alarms {
			schema.NewAlarmBackend(storageLogger(), be).MustDeleteAlarm(alarm)
			result.ClearedAlarms = append(result.ClearedAlarms, alarm.Alarm.String())
		}
		bumpRevision(be, result.Revision)
		result.Identity, err = bootstrap(dataDir, be, []Member{{Name: p.Name, PeerURLs: p.PeerURLs}}, nil)
		return err
	})
	slices.Sort(result.ClearedAlarms)
	result.ClearedAlarms = slices.Compact(result.ClearedAlarms)
	return err
}

// bumpRevision leaves the same marks as etcdutl's --bump-revision and
// --mark-compacted. A client that resumes a watch is then told to list again,
// where it would otherwise wait for revisions that now mean something else.
func bumpRevision(be backend.Backend, revision int64) {
	tx := be.BatchTx()
	tx.LockOutsideApply()
	defer tx.Unlock()
	tx.UnsafePut(schema.Key, mvcc.RevToBytes(mvcc.Revision{Main: revision}, mvcc.NewRevBytes()), []byte{})
	mvcc.UnsafeSetScheduledCompact(tx, revision)
}
