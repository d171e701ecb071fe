package datadir

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	etcdmembership "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// database is etcd's bbolt file, opened read-only. etcd's own backend cannot do
// that. While it is open, its shared lock keeps etcd from starting on the file.
type database struct {
	bolt *bolt.DB
	path string
	data *os.File // which bolt closes
	file fs.FileInfo
	// size leaves out preallocated space and a snapshot's checksum.
	size     int64
	applied  position
	revision int64
	version  Version
	auth     bool
	roster   roster
	alarms   []*etcdserverpb.AlarmMember
}

func openDatabase(path string) (*database, error) {
	f, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	return readDatabase(f, path)
}

// readDatabase takes f over. Messages call it path.
func readDatabase(f *os.File, path string) (*database, error) {
	info, err := f.Stat()
	if err == nil && info.Size() == 0 {
		err = damaged(path, "it is empty")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	db := &database{path: path, data: f, file: info, roster: newRoster()}
	err = guard(func() (err error) {
		opened := func(string, int, fs.FileMode) (*os.File, error) { return f, nil }
		if db.bolt, err = bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Nanosecond, OpenFile: opened}); err != nil {
			return err
		}
		return db.bolt.View(db.load)
	})
	if err == nil {
		return db, nil
	}
	db.close()
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%w: %s is locked", ErrRunning, path)
	}
	return nil, damaged(path, "it cannot be read as an etcd database (%w)", err)
}

func (db *database) close() {
	if db != nil && db.bolt != nil {
		_ = db.bolt.Close() // nothing was written
	}
}

func (db *database) load(tx *bolt.Tx) error {
	if db.size = tx.Size(); db.size > db.file.Size() {
		return fmt.Errorf("it has %d of its %d bytes", db.file.Size(), db.size)
	}
	get := func(bucket backend.Bucket, key []byte) []byte {
		if b := tx.Bucket(bucket.Name()); b != nil {
			return b.Get(key)
		}
		return nil
	}
	number := func(key []byte) uint64 {
		if v := get(schema.Meta, key); v != nil {
			return binary.BigEndian.Uint64(v)
		}
		return 0
	}
	db.version = parseVersion(string(get(schema.Cluster, schema.ClusterClusterVersionKeyName)))
	db.auth = bytes.Equal(get(schema.Auth, schema.AuthEnabledKeyName), []byte{1})
	db.applied.index = number(schema.MetaConsistentIndexKeyName)
	if !db.version.before(v3_5) { // 3.4 does not keep the term up to date
		db.applied.term = number(schema.MetaTermKeyName)
	}

	keys := tx.Bucket(schema.Key.Name())
	if keys == nil && db.applied.index == 0 {
		return errBlank
	} else if keys == nil {
		return errors.New("it has no key bucket")
	}
	// A compaction can have deleted the newest revisions themselves.
	newest, _ := keys.Cursor().Last()
	db.revision = 1
	for _, rev := range [][]byte{newest, get(schema.Meta, schema.ScheduledCompactKeyName), get(schema.Meta, schema.FinishedCompactKeyName)} {
		if rev != nil {
			db.revision = max(db.revision, mvcc.BytesToRev(rev).Main)
		}
	}

	return errors.Join(
		forEach(tx, schema.Members, func(_, v []byte) error {
			var m etcdmembership.Member
			err := json.Unmarshal(v, &m)
			db.roster.add(&m)
			return err
		}),
		forEach(tx, schema.MembersRemoved, func(k, _ []byte) error {
			id, err := types.IDFromString(string(k))
			db.roster.removed[membership.MemberID(id)] = true
			return err
		}),
		forEach(tx, schema.Alarm, func(k, _ []byte) error {
			alarm := &etcdserverpb.AlarmMember{}
			db.alarms = append(db.alarms, alarm)
			return proto.Unmarshal(k, alarm)
		}),
	)
}

func forEach(tx *bolt.Tx, bucket backend.Bucket, visit func(k, v []byte) error) error {
	if b := tx.Bucket(bucket.Name()); b != nil {
		return b.ForEach(visit)
	}
	return nil
}

// verify reads every page in use. bbolt's own check runs in a goroutine where a
// fault cannot be caught, as does the one it makes when opened for writing.
func (db *database) verify(ctx context.Context) error {
	err := guard(func() error {
		return db.bolt.View(func(tx *bolt.Tx) error {
			return tx.ForEach(func(name []byte, b *bolt.Bucket) error {
				return verifyBucket(ctx, b, bytes.Equal(name, schema.Key.Name()))
			})
		})
	})
	if err != nil && ctx.Err() == nil {
		return damaged(db.path, "%v", err)
	}
	return err
}

func verifyBucket(ctx context.Context, b *bolt.Bucket, revisions bool) error {
	var previous, buf []byte
	var kv mvccpb.KeyValue
	seeker := b.Cursor()
	return b.ForEach(func(k, v []byte) (err error) {
		if found, _ := seeker.Seek(k); bytes.Compare(previous, k) >= 0 || !bytes.Equal(found, k) {
			return errors.New("its keys are out of order")
		}
		previous = k
		if !revisions {
			return nil
		}
		rev := mvcc.BytesToRev(k).Main
		if buf, err = appendWithoutValue(buf[:0], v); err == nil {
			err = proto.Unmarshal(buf, &kv)
		}
		// Deletions, and the mark that a revision bump leaves, have no ModRevision.
		if err != nil || kv.ModRevision != 0 && kv.ModRevision != rev {
			return fmt.Errorf("revision %d is unreadable", rev)
		}
		return ctx.Err()
	})
}

// appendWithoutValue appends an encoded mvccpb.KeyValue, less its value.
func appendWithoutValue(dst, kv []byte) ([]byte, error) {
	const valueField = 5
	for len(kv) > 0 {
		field, _, n := protowire.ConsumeField(kv)
		if n < 0 {
			return nil, protowire.ParseError(n)
		}
		if field != valueField {
			dst = append(dst, kv[:n]...)
		}
		kv = kv[n:]
	}
	return dst, nil
}
