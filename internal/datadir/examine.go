package datadir

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	etcdmembership "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/snap"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v2store"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// examine says what a data directory holds, even while etcd runs on it, and as far as it
// can be read if it is damaged. walDir is as for [OpenDirectory].
func examine(ctx context.Context, dataDir, walDir string) (membership.Disk, error) {
	var disk membership.Disk
	s, err := OpenDirectory(ctx, dataDir, walDir)
	switch {
	case err == nil:
		disk = s.Disk()
		s.Close()
	case errors.Is(err, ErrNoData):
		return disk, nil
	case errors.Is(err, fs.ErrPermission):
		return disk, err
	case errors.Is(err, ErrRunning):
		disk = examineRunning(ctx, dataDir, walDir)
	default:
		disk = examineDamaged(ctx, dataDir, walDir, err)
	}
	if err := ctx.Err(); err != nil {
		return disk, err
	}
	record, err := readRecord(dataDir)
	if record != nil && record.ClusterID == disk.ClusterID {
		disk.Record = record
	}
	return disk, err
}

// Disk describes the source for a rebuild.
func (s *Source) Disk() membership.Disk {
	disk := membership.Disk{Revision: s.Revision, Room: room(s.Size, s.pendingBytes), Corrupt: s.corrupt()}
	disk.Last = membership.LogPosition{Term: s.LastTerm, Index: s.LastIndex}
	if s.db.roster.describe(&disk); s.log != nil {
		s.log.describe(&disk)
	}
	return disk
}

func (r roster) describe(d *membership.Disk) {
	d.Members, d.Removed = r.members(), slices.Sorted(maps.Keys(r.removed))
}

// examineRunning gives no error, since a log that is being written can look damaged.
func examineRunning(ctx context.Context, dataDir, walDir string) membership.Disk {
	disk, _ := examineLog(ctx, dataDir, walDir)
	if disk.Running = true; disk.ClusterID == 0 {
		id, _ := ReadIdentity(cmp.Or(walDir, dataDir))
		disk.ClusterID, disk.MemberID, disk.Grown = id.ClusterID, id.MemberID, true
	}
	return disk
}

// examineDamaged tries the log and the database apart.
func examineDamaged(ctx context.Context, dataDir, walDir string, damage error) membership.Disk {
	disk, logErr := examineLog(ctx, dataDir, walDir)
	disk.Damage = damage.Error()
	db, err := openDatabase(datadir.ToBackendFileName(dataDir))
	// A start that failed leaves a blank database, and no log.
	blank := errors.Is(err, errBlank) || err == nil && db.applied.index == 0 && db.revision <= 1
	neverStarted := blank && errors.Is(logErr, ErrNoData)
	disk.EndUnknown = logErr != nil && !neverStarted || disk.Commit > disk.Last.Index
	if err != nil {
		return disk
	}
	defer db.close()
	if disk.Revision = db.revision; len(disk.Members) == 0 {
		db.roster.describe(&disk)
	}
	disk.EndUnknown = disk.EndUnknown || db.applied.index > disk.Last.Index
	disk.Unwritten = disk.Unwritten && db.revision <= 1
	return disk
}

// examineLog does without the database. After an error, it returns what it has read.
func examineLog(ctx context.Context, dataDir, walDir string) (disk membership.Disk, err error) {
	if info, err := os.Stat(datadir.ToBackendFileName(dataDir)); err == nil {
		disk.Room = room(info.Size(), 0)
	}
	files, err := logFiles(cmp.Or(walDir, datadir.ToWALDir(dataDir)))
	if len(files) == 0 {
		return disk, cmp.Or(err, ErrNoData)
	}
	members, index := snapshotRoster(dataDir)
	log, err := scanLog(ctx, files, index)
	if log == nil {
		return disk, err
	}
	log.describe(&disk)
	for _, e := range log.history.aboutMembers {
		if e.GetIndex() > index {
			members.apply(e, log.commit)
		}
	}
	members.describe(&disk)
	return disk, err
}

// snapshotRoster returns the members in the newest raft snapshot that can be read, and
// its index. Without one, the log goes back to the cluster's first entry.
func snapshotRoster(dataDir string) (roster, uint64) {
	members, dir := newRoster(), datadir.ToSnapDir(dataDir)
	entries, _ := os.ReadDir(dir) // the members are then taken from the log alone
	for _, entry := range slices.Backward(entries) {
		if filepath.Ext(entry.Name()) != ".snap" {
			continue
		}
		var snapshot *raftpb.Snapshot
		err := guard(func() (err error) {
			store := v2store.New()
			if snapshot, err = snap.Read(storageLogger(), filepath.Join(dir, entry.Name())); err != nil {
				return err
			} else if err := store.Recovery(snapshot.Data); err != nil {
				return err
			}
			present, removed := etcdmembership.MembersFromStore(storageLogger(), store)
			for _, m := range present {
				members.add(m)
			}
			for id := range removed {
				members.removed[membership.MemberID(id)] = true
			}
			return nil
		})
		if err == nil {
			return members, snapshot.GetMetadata().GetIndex()
		}
	}
	return members, 0
}
