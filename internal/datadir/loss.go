package datadir

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
)

// loss is what a database lacks of the log that it lies beside.
type loss struct {
	applied, last uint64
	// writes counts the entries that could be read and that change data.
	writes int
	// exact is set if every entry could be read.
	exact bool
}

func (l *loss) String() string {
	if l.last <= l.applied {
		return fmt.Sprintf("all writes after entry %d are lost; the log is too damaged to count them", l.applied)
	}
	if l.exact {
		return fmt.Sprintf("entries %d to %d are lost, of which %d are writes", l.applied+1, l.last, l.writes)
	}
	return fmt.Sprintf("at least %d entries are lost, from entry %d on. Of those that can still be read, %d are writes", l.last-l.applied, l.applied+1, l.writes)
}

// measureLoss reads whatever can be read of a log, past gaps and damaged files.
// It returns nil if the log is whole and has no write after entry applied.
func measureLoss(ctx context.Context, files []string, applied uint64) *loss {
	if later, err := filesFrom(files, applied); err == nil {
		files = later
	}
	var log raftLog
	var writes []uint64
	readable := true
	for _, path := range files {
		_, _, err := readLogFile(ctx, path, 0, func(_ string, rec *walpb.Record) error {
			e, err := log.add(rec)
			if e != nil {
				standing, _ := slices.BinarySearch(writes, e.GetIndex()) // an entry replaces all from its index on
				if writes = writes[:standing]; e.GetIndex() > applied && changesData(decodeRequest(e)) {
					writes = append(writes, e.GetIndex())
				}
			}
			return err
		})
		readable = readable && err == nil
	}
	last := max(log.last().index, log.commit)
	whole := last <= applied || log.leadsTo(log.last(), applied) && log.last().index == last
	if readable && whole && len(writes) == 0 {
		return nil
	}
	return &loss{applied, last, len(writes), readable && whole}
}

// lossBeside is measureLoss for a database that may still be in its data directory.
func lossBeside(ctx context.Context, dbPath string, applied uint64) *loss {
	dataDir := filepath.Join(dbPath, "..", "..", "..")
	if filepath.Base(dbPath) != "db" {
		return nil
	}
	files, err := logFiles(datadir.ToWALDir(dataDir))
	if err != nil {
		return &loss{applied: applied}
	}
	return measureLoss(ctx, files, applied)
}
