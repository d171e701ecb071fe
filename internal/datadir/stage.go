package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// Place is where one etcd keeps its data. WALDir is as for [OpenDirectory].
//
// A rebuild changes it in three moves, each of which is whole or not made: new data is
// staged inside the data directory, which is often the only one on its file system;
// the old data is moved aside; and the new data takes its name.
type Place struct{ DataDir, WALDir string }

// StagedName is that of the staged data, inside a data directory. etcd ignores it.
const StagedName = "quorate-recovered"

func (p Place) staged() string { return filepath.Join(p.DataDir, StagedName) }

// LeftOver is the space that a killed rebuild still takes up, and the next one frees.
func (p Place) LeftOver() uint64 { return leftOver(p.staged()) }

// Examine says what the place holds. Staged data stands for it, unless etcd has gone on
// with the old data since that was made.
func (p Place) Examine(ctx context.Context) (membership.Disk, error) {
	disk, err := examine(ctx, p.DataDir, p.WALDir)
	if err != nil || disk.Running {
		return disk, err
	}
	staged, err := examine(ctx, p.staged(), "")
	if err != nil || staged.Record == nil {
		return disk, err
	}
	halfMoved := disk.ClusterID == 0 || checkAbsent(datadir.ToMemberDir(p.DataDir)) == nil
	if staged.Staged = halfMoved || staged.Record.Supersedes(&disk); staged.Staged {
		return staged, nil
	}
	return disk, nil
}

// Stage plans new data for the place, as [Source.Plan] does. That holds the record,
// completed with the new cluster's ID, and belongs to the owner of the data directory.
func (p Place) Stage(ctx context.Context, from *Source, opts Options, record membership.RebuildRecord) (plan *Plan, err error) {
	opts.Out, opts.record, opts.PeerURLs = p.staged(), &record, record.PeerURLs
	if from.log == nil {
		if from.owned, err = os.Stat(p.DataDir); err != nil {
			return nil, err
		}
	}
	return from.Plan(ctx, opts)
}

// File reads a snapshot as etcd sent it, for [ReadSnapshot] on another machine.
func (s *Source) File() *io.SectionReader {
	return io.NewSectionReader(s.db.data, 0, s.db.file.Size())
}

// WrittenBy reports whether an etcd binary, which may be "", is of the source's minor version.
func (s *Source) WrittenBy(ctx context.Context, binary string) bool {
	_, err := checkBinary(ctx, binary, s.Version)
	return err == nil
}

// ReplayWarnings are those of [Plan.Warnings] that a rebuild's own plan cannot give.
func (p *Plan) ReplayWarnings() (warnings []advice.Finding) {
	for _, w := range p.Warnings {
		if w.Code == codeReplayMayDiffer {
			w.Remedy.Text = "If entries were rejected, run quorate recover --etcd-binary on the old data, and compare"
			warnings = append(warnings, w)
		}
	}
	return warnings
}

// Install puts the staged data where etcd reads it. The old data must have been moved aside.
func (p Place) Install() error {
	member := datadir.ToMemberDir(p.DataDir)
	// This fails unless it is empty.
	if err := os.Remove(member); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if p.WALDir != "" {
		if err := p.copyLog(); err != nil {
			return fmt.Errorf("copy the new log to %s: %w", p.WALDir, err)
		}
	}
	if err := os.Rename(datadir.ToMemberDir(p.staged()), member); err != nil {
		return err
	}
	if p.WALDir != "" {
		if err := os.RemoveAll(datadir.ToWALDir(p.DataDir)); err != nil {
			return err
		}
	}
	return errors.Join(os.Remove(p.staged()), syncPath(p.DataDir))
}

// copyLog gives a log directory, which is as a rule on another disk, the staged log.
func (p Place) copyLog() error {
	files, err := logFiles(datadir.ToWALDir(p.staged()))
	if err != nil {
		return err
	}
	like, err := os.Stat(p.staged())
	if err != nil {
		return err
	}
	uid, gid := owner(like)
	if err := os.Mkdir(p.WALDir, 0o700); err == nil {
		if err := os.Chown(p.WALDir, uid, gid); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, file := range files {
		err := writeFile(filepath.Join(p.WALDir, filepath.Base(file)), func(to *os.File) error {
			from, err := os.Open(file)
			if err != nil {
				return err
			}
			defer from.Close()
			_, err = io.Copy(to, from)
			return errors.Join(err, to.Chown(uid, gid), to.Sync())
		})
		if err != nil {
			return err
		}
	}
	return syncPath(p.WALDir)
}

// Unstage discards staged data that does not stand for the place, and what a killed
// run has left of any. It is a copy on which etcd has never run.
func (p Place) Unstage() error {
	// The record goes first, so that what a crash leaves is not taken for whole.
	return errors.Join(Place{DataDir: p.staged()}.DropRecord(), os.RemoveAll(p.staged()), os.RemoveAll(workspaceDir(p.staged())))
}
