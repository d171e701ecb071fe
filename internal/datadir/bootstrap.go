package datadir

import (
	"crypto/rand"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/pkg/v3/pbutil"
	"go.etcd.io/etcd/server/v3/etcdserver"
	etcdmembership "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/snap"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A new cluster's log starts from a snapshot here. Since nothing precedes it, a
// member that joins is sent the database, which no log could rebuild.
const firstTerm, firstIndex uint64 = 1, 1

// withBackend opens a database in a workspace for writing.
func withBackend(path string, use func(backend.Backend) error) error {
	return guard(func() error {
		cfg := backend.DefaultBackendConfig(storageLogger())
		cfg.Path = path
		cfg.BackendFreelistType = bolt.FreelistMapType
		cfg.UnsafeNoFsync = true // the workspace is synced once, when it is whole
		// Commit in this goroutine only, where a full disk can be reported.
		cfg.BatchInterval = 24 * time.Hour
		be := backend.New(cfg)
		// Not deferred: after a panic the backend is locked, and Close would hang.
		return errors.Join(use(be), be.Close())
	})
}

// bootstrap makes dataDir, whose database is be, that of the first of voters in
// a cluster with a new ID. extend, if not nil, may add to the log.
//
// etcdutl's restore writes the same files, but only around a copy of its own,
// which would double the time and the disk space that a recovery needs.
func bootstrap(dataDir string, be backend.Backend, voters []Member, extend func(*wal.WAL) error) (Identity, error) {
	lg := storageLogger()
	peers := types.URLsMap{}
	for _, m := range voters {
		urls, err := types.NewURLs(m.PeerURLs)
		if err != nil {
			return Identity{}, err
		}
		peers[m.Name] = urls
	}
	// IDs are hashes of the URLs and this token. With IDs of its own, the new
	// cluster and what is left of the old one reject each other's messages.
	cluster, err := etcdmembership.NewClusterFromURLsMap(lg, rand.Text(), peers)
	if err != nil {
		return Identity{}, err
	}
	self := uint64(cluster.MemberByName(voters[0].Name).ID)

	stored := schema.NewMembershipBackend(lg, be)
	stored.MustCreateBackendBuckets()
	conf := &raftpb.ConfState{}
	tx := be.BatchTx()
	tx.LockOutsideApply()
	for _, bucket := range []backend.Bucket{schema.Members, schema.MembersRemoved} {
		tx.UnsafeDeleteBucket(bucket)
		tx.UnsafeCreateBucket(bucket)
	}
	for _, id := range cluster.MemberIDs() {
		conf.Voters = append(conf.Voters, uint64(id))
	}
	schema.UnsafeUpdateConsistentIndexForce(tx, firstIndex, firstTerm)
	schema.MustUnsafeSaveConfStateToBackend(lg, tx, conf)
	tx.Unlock()
	for _, m := range cluster.Members() {
		stored.MustSaveMemberToBackend(m)
	}
	be.ForceCommit()

	// Up to 3.5, etcd reads its members from the v2 store in this file.
	err = snap.New(lg, datadir.ToSnapDir(dataDir)).SaveSnap(&raftpb.Snapshot{
		Data:     etcdserver.GetMembershipInfoInV2Format(lg, cluster),
		Metadata: &raftpb.SnapshotMetadata{Term: new(firstTerm), Index: new(firstIndex), ConfState: conf},
	})
	if err != nil {
		return Identity{}, err
	}
	metadata := &etcdserverpb.Metadata{NodeID: new(self), ClusterID: new(uint64(cluster.ID()))}
	log, err := wal.Create(lg, datadir.ToWALDir(dataDir), pbutil.MustMarshalMessage(metadata))
	if err != nil {
		return Identity{}, err
	}
	err = errors.Join(
		log.SaveSnapshot(&walpb.Snapshot{Term: new(firstTerm), Index: new(firstIndex), ConfState: conf}),
		log.Save(&raftpb.HardState{Term: new(firstTerm), Commit: new(firstIndex)}, nil),
	)
	if err == nil && extend != nil {
		err = extend(log)
	}
	return Identity{membership.ClusterID(cluster.ID()), membership.MemberID(self)}, errors.Join(err, log.Close())
}
