package datadir

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// position is a place in a raft log.
type position struct{ term, index uint64 }

// span is a run of entries of one term that were written one after the other.
type span struct {
	term, first, last uint64
	// ordinal counts the entry records written before the first of these.
	ordinal uint64
}

// raftLog is the outline of a member's log. The files are append-only, so they
// also hold entries that a later leader overwrote; the spans say which stand.
type raftLog struct {
	files     []string
	identity  Identity
	commit    uint64
	spans     []span
	snapshots []position
	torn      bool
	// entries counts the entry records, whether or not they stand.
	entries uint64
	history history
}

// scanLog outlines the log from the file that holds index onward.
func scanLog(ctx context.Context, files []string, index uint64) (*raftLog, error) {
	files, err := filesFrom(files, index)
	if err != nil {
		return nil, err
	}
	l := &raftLog{files: files}
	for _, path := range files {
		id, err := readFileIdentity(path)
		if err != nil {
			return nil, err
		}
		if l.identity != (Identity{}) && id != l.identity {
			return nil, damaged(l.dir(), "it mixes the files of members %s and %s", l.identity.MemberID, id.MemberID)
		}
		l.identity = id
	}
	l.torn, err = readRecords(ctx, files, func(path string, rec *walpb.Record) error {
		if _, err := l.add(rec); err != nil {
			return damaged(path, "%v", err)
		}
		return nil
	})
	return l, err
}

// add takes in the next record, and returns its entry if it holds one.
func (l *raftLog) add(rec *walpb.Record) (e *raftpb.Entry, err error) {
	switch rec.GetType() {
	case wal.EntryType:
		e = &raftpb.Entry{}
		err = proto.Unmarshal(rec.Data, e)
		l.append(position{e.GetTerm(), e.GetIndex()}, l.entries)
		l.entries++
		l.history.add(e)
	case wal.StateType:
		var state raftpb.HardState
		err = proto.Unmarshal(rec.Data, &state)
		l.commit = state.GetCommit()
	case wal.SnapshotType:
		var snap walpb.Snapshot
		err = proto.Unmarshal(rec.Data, &snap)
		l.addSnapshot(position{snap.GetTerm(), snap.GetIndex()})
	case wal.MetadataType:
	default:
		err = fmt.Errorf("unknown record type %d", rec.GetType())
	}
	return e, err
}

func (l *raftLog) dir() string { return filepath.Dir(l.files[0]) }

// append adds an entry, which as in raft replaces all from its index onward.
func (l *raftLog) append(p position, ordinal uint64) {
	l.truncate(p.index)
	if n := len(l.spans); n > 0 {
		s := &l.spans[n-1]
		if s.term == p.term && s.last+1 == p.index && s.ordinal+(p.index-s.first) == ordinal {
			s.last = p.index
			return
		}
	}
	l.spans = append(l.spans, span{term: p.term, first: p.index, last: p.index, ordinal: ordinal})
}

// truncate drops the entries from index onward.
func (l *raftLog) truncate(index uint64) {
	l.history.truncate(index)
	for n := len(l.spans); n > 0; n-- {
		if s := &l.spans[n-1]; s.first < index {
			s.last = min(s.last, index-1)
			return
		}
		l.spans = l.spans[:n-1]
	}
}

// addSnapshot notes a snapshot. One that contradicts the log came from a
// leader, and the entries behind it belong to a history that was abandoned.
func (l *raftLog) addSnapshot(p position) {
	if term, ok := l.termAt(p.index); ok && term != p.term {
		l.truncate(p.index)
	}
	l.snapshots = append(l.snapshots, p)
}

func (l *raftLog) termAt(index uint64) (uint64, bool) {
	for _, s := range l.spans {
		if s.first <= index && index <= s.last {
			return s.term, true
		}
	}
	return 0, false
}

// snapshot returns the newest snapshot that took effect. A crash can leave the
// record of a later one, without the commit index that would make it count.
func (l *raftLog) snapshot() position {
	for _, p := range slices.Backward(l.snapshots) {
		if p.index <= l.commit {
			return p
		}
	}
	return position{}
}

// last returns the end of the log.
func (l *raftLog) last() position {
	last := l.snapshot()
	if n := len(l.spans); n > 0 && l.spans[n-1].last > last.index {
		return position{l.spans[n-1].term, l.spans[n-1].last}
	}
	return last
}

// leadsTo reports whether the log has every entry after index up to a snapshot.
// By raft's log matching, entries that end in the snapshot's term and index are
// the very ones that it stands for.
func (l *raftLog) leadsTo(snapshot position, index uint64) bool {
	for _, s := range l.spans {
		if s.first > index+1 {
			return false
		}
		if s.last >= snapshot.index {
			return s.term == snapshot.term
		}
		index = max(index, s.last)
	}
	return false
}

// checkContinues makes sure that the log carries on, without a gap, from the
// last entry that a database applied. A term of zero is not known.
func (l *raftLog) checkContinues(applied position) error {
	last := l.last().index
	if l.commit > last {
		return damaged(l.dir(), "it ends at entry %d, but entry %d was committed", last, l.commit)
	}
	if applied.index > last {
		return fmt.Errorf("%w: %s ends at entry %d, and the database has applied entry %d", ErrMismatch, l.dir(), last, applied.index)
	}
	if term, ok := l.termAt(applied.index); ok && applied.term != 0 && term != applied.term {
		return fmt.Errorf("%w: entry %d has term %d in %s, and term %d in the database", ErrMismatch, applied.index, term, l.dir(), applied.term)
	}
	next := applied.index + 1
	for _, s := range l.spans {
		if s.first > next {
			return damaged(l.dir(), "entries %d to %d are missing", next, s.first-1)
		}
		next = max(next, s.last+1)
	}
	return nil
}

// entriesAfter reads the files again and visits, in order, the entries after
// index that stand, committed or not.
func (l *raftLog) entriesAfter(ctx context.Context, index uint64, visit func(*raftpb.Entry) error) error {
	if index >= l.last().index {
		return nil
	}
	spans, next := l.spans, index+1
	var seen uint64
	_, err := readRecords(ctx, l.files, func(path string, rec *walpb.Record) error {
		if rec.GetType() != wal.EntryType {
			return nil
		}
		ordinal := seen
		seen++
		for len(spans) > 0 && spans[0].last < next {
			spans = spans[1:]
		}
		if len(spans) == 0 || ordinal != spans[0].ordinal+(next-spans[0].first) {
			return nil
		}
		var e raftpb.Entry
		if err := proto.Unmarshal(rec.Data, &e); err != nil || e.GetIndex() != next {
			return fmt.Errorf("%s changed while it was being read", path)
		}
		next++
		return visit(&e)
	})
	if err == nil && next <= l.last().index {
		return fmt.Errorf("%s changed while it was being read", l.dir())
	}
	return err
}
