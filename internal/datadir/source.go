package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// State describes a stopped member's data, or a snapshot. A snapshot has no
// identity and no log: it ends at its applied index.
type State struct {
	Path string `json:"path"`
	Identity
	Name    string `json:"name"`
	Learner bool   `json:"learner"`
	// Removed is set if the member had learned of its own removal.
	Removed bool    `json:"removed"`
	Version Version `json:"version"`
	Auth    bool    `json:"authEnabled"`
	// LastTerm and LastIndex are the end of the log, committed or not.
	LastTerm  uint64 `json:"lastTerm"`
	LastIndex uint64 `json:"lastIndex"`
	// CommitIndex is the last entry that the log records as committed. It
	// trails the truth, because etcd saves it only along with later entries.
	CommitIndex uint64 `json:"commitIndex"`
	// AppliedIndex is the last entry in the database, and Revision the
	// database's revision at that entry.
	AppliedIndex uint64 `json:"appliedIndex"`
	Revision     int64  `json:"revision"`
	Size         int64  `json:"sizeBytes"`
	// TornTail is set if a crash cut the log's last record short.
	TornTail bool     `json:"tornTail"`
	Members  []Member `json:"members"`
}

// Compare orders the states of one cluster as raft orders logs: the greater
// holds every committed entry that the lesser holds.
func (s State) Compare(other State) int {
	return cmp.Or(cmp.Compare(s.LastTerm, other.LastTerm), cmp.Compare(s.LastIndex, other.LastIndex))
}

// Source is a data directory or a snapshot that is open for reading. etcd
// cannot start on it until it is closed.
type Source struct {
	State
	// db is what a recovery starts from. It is held, unless the member stopped
	// between receiving a database from its leader and switching to it.
	db, held *database
	log      *raftLog // nil for a snapshot
	// owned is the file whose owner gets the output.
	owned fs.FileInfo
	// leftOut is set for a bare database that lies beside a longer log.
	leftOut *loss
	// The requests that the log holds and the database does not.
	pendingRequests int
	pendingBytes    int64
}

// OpenDirectory opens a stopped member's data. walDir is etcd's --wal-dir, and
// empty if the log is in its usual place.
func OpenDirectory(ctx context.Context, dataDir, walDir string) (*Source, error) {
	s := &Source{State: State{Path: dataDir}}
	if err := s.openDirectory(ctx, cmp.Or(walDir, datadir.ToWALDir(dataDir))); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Source) openDirectory(ctx context.Context, walDir string) error {
	if info, err := os.Stat(s.Path); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, not a data directory. For a snapshot, use --snapshot", s.Path)
	}
	files, err := logFiles(walDir)
	if err != nil {
		return err
	}
	dbPath := datadir.ToBackendFileName(s.Path)
	s.held, err = openDatabase(dbPath)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && len(files) == 0:
		return fmt.Errorf("%w in %s: a data directory holds member/snap and member/wal", ErrNoData, s.Path)
	case missing:
		return damaged(s.Path, "there is a log, but %s is missing", dbPath)
	case err != nil:
		return err
	case len(files) == 0:
		return fmt.Errorf("%s has a database, but %s has no log. If etcd ran with --wal-dir, pass the same here", s.Path, walDir)
	}
	if err := checkLogUnlocked(files[len(files)-1]); err != nil {
		return err
	}
	s.db, s.owned = s.held, s.held.file
	if s.log, err = scanLog(ctx, files, s.db.applied.index); err == nil {
		err = s.chooseDatabase()
	}
	if errors.Is(err, ErrDamaged) || errors.Is(err, errGap) {
		if lost := measureLoss(ctx, files, s.held.applied.index); lost != nil {
			return fmt.Errorf("%w. Without the log, %s", err, lost)
		}
	}
	if err != nil {
		return err
	}
	s.describeDatabase()
	return s.describeLog(ctx)
}

// errGap is the mismatch of a database that the log has left behind.
var errGap = fmt.Errorf("%w", ErrMismatch)

// chooseDatabase settles on a database from which the log carries on.
func (s *Source) chooseDatabase() error {
	mark := s.log.snapshot()
	if mark.index <= s.held.applied.index {
		return s.log.checkContinues(s.held.applied)
	}
	received, err := openDatabase(filepath.Join(datadir.ToSnapDir(s.Path), fmt.Sprintf("%016x.snap.db", mark.index)))
	if err == nil && received.applied.index >= mark.index {
		s.db = received
		return s.log.checkContinues(received.applied)
	}
	received.close()
	// etcd would not start, but it keeps log files from before its snapshots. A
	// blank database will not do: a restored cluster's log lacks the restored keys.
	if s.held.applied.index > 0 && s.log.leadsTo(mark, s.held.applied.index) {
		return s.log.checkContinues(s.held.applied)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w: %s starts from a snapshot at entry %d, and the database ends at entry %d", errGap, s.log.dir(), mark.index, s.held.applied.index)
}

func (s *Source) describeDatabase() {
	db := s.db
	s.Version, s.Auth, s.Revision, s.Size = db.version, db.auth, db.revision, db.size
	s.LastTerm, s.LastIndex = db.applied.term, db.applied.index
	s.CommitIndex, s.AppliedIndex = db.applied.index, db.applied.index
	s.Members = db.roster.members()
}

// describeLog adds what the log knows and the database does not know yet.
func (s *Source) describeLog(ctx context.Context) error {
	last, members := s.log.last(), s.db.roster
	s.Identity, s.TornTail = s.log.identity, s.log.torn
	s.LastTerm, s.LastIndex, s.CommitIndex = last.term, last.index, s.log.commit
	err := s.log.entriesAfter(ctx, s.AppliedIndex, func(e *raftpb.Entry) error {
		switch r := decodeRequest(e); {
		case changesData(r):
			s.pendingRequests++
			s.pendingBytes += int64(len(e.Data))
			s.Auth = s.Auth || r.AuthEnable != nil
		case r.GetClusterVersionSet() != nil:
			s.Version = parseVersion(r.ClusterVersionSet.Ver)
		default:
			members.apply(e, s.CommitIndex)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.Members, s.Removed = members.members(), members.removed[s.MemberID]
	if self := members.known[s.MemberID]; self != nil {
		s.Name, s.Learner = self.Name, self.Learner
	} else if !s.Removed {
		return fmt.Errorf("%w: %s was written by member %s, which the database does not list. The log is from another cluster, or the member never finished joining",
			ErrMismatch, s.log.dir(), s.MemberID)
	}
	return nil
}

// Self returns the member whose data this is. A snapshot does not say, so
// there it is the member called name, or the only one.
func (s *Source) Self(name string) Member {
	id := s.MemberID
	if s.log == nil {
		id = onlyMember(s.Members, name)
	}
	if m := s.db.roster.known[id]; m != nil {
		return *m
	}
	return Member{}
}

func onlyMember(members []Member, name string) (id membership.MemberID) {
	for _, m := range members {
		if len(members) == 1 || name != "" && m.Name == name {
			if id != 0 {
				return 0
			}
			id = m.ID
		}
	}
	return id
}

// Close releases the source.
func (s *Source) Close() {
	s.db.close()
	s.held.close()
}
