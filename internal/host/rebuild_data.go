package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// settle makes sure that the data is as it was seen, and leaves it where etcd reads it,
// with nothing staged. It returns where data is that had to make way.
func (e *instance) settle(ctx context.Context, seen membership.Stamp) (string, error) {
	if stopped, err := e.stopped(ctx); err != nil || !stopped {
		return "", cmp.Or(err, fmt.Errorf("%w on %s, or is about to start", datadir.ErrRunning, e.dataDir))
	}
	switch disk, err := e.place().Examine(ctx); {
	case err != nil:
		return "", err
	case disk.Stamp != seen:
		return "", fmt.Errorf("the data in %s has changed since it was examined", e.dataDir)
	case disk.Staged:
		return e.install(ctx)
	}
	return "", e.place().Unstage()
}

func (e *instance) install(ctx context.Context) (string, error) {
	movedTo, err := e.empty(ctx)
	if err != nil {
		return "", err
	}
	return movedTo, e.place().Install()
}

// empty moves aside whatever data there is.
func (e *instance) empty(ctx context.Context) (string, error) {
	now, err := e.look(ctx)
	if err != nil {
		return "", err
	}
	return e.moveAside(ctx, now)
}

func (e *instance) setAside(ctx context.Context, seen membership.Stamp) (string, error) {
	earlier, err := e.settle(ctx, seen)
	if err != nil {
		return "", err
	}
	movedTo, err := e.empty(ctx)
	return cmp.Or(earlier, movedTo), err
}

func (e *instance) recover(ctx context.Context, r Recovery, snapshot io.Reader) (made Recovered, err error) {
	earlier, err := e.settle(ctx, r.Seen)
	if err != nil {
		return made, err
	}
	if made, err = e.stage(ctx, r, snapshot); err != nil {
		return made, err
	}
	movedTo, err := e.install(ctx)
	made.MovedTo = cmp.Or(earlier, movedTo)
	return made, err
}

func (e *instance) stage(ctx context.Context, r Recovery, snapshot io.Reader) (made Recovered, err error) {
	var source *datadir.Source
	if r.Record.SnapshotRevision == 0 {
		source, err = datadir.OpenDirectory(ctx, e.dataDir, e.place().WALDir)
	} else {
		source, err = e.receive(ctx, snapshot)
	}
	if err != nil {
		return made, err
	}
	defer source.Close()
	opts := datadir.Options{Name: r.Name, Bump: r.Bump}
	if source.ReplayMayDiffer() && source.WrittenBy(ctx, e.binary()) {
		opts.EtcdBinary = e.binary()
	}
	plan, err := e.place().Stage(ctx, source, opts, r.Record)
	if err != nil {
		return made, err
	}
	made.Warnings = plan.ReplayWarnings()
	made.Result, err = plan.Run(ctx, func(string) {})
	return made, err
}

// receive keeps a snapshot on etcd's own disk, which is known to have room for it.
func (e *instance) receive(ctx context.Context, snapshot io.Reader) (*datadir.Source, error) {
	if err := cmp.Or(e.makeDataDir(), os.MkdirAll(e.dataDir, 0o700)); err != nil {
		return nil, err
	}
	file, err := datadir.ScratchFile(e.dataDir, 0)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(file, snapshot); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	// The sender has decided whether it needs a checksum. If it has one, that must hold.
	return datadir.ReadSnapshot(ctx, file, "the snapshot", datadir.SnapshotOptions{Bare: true})
}

// binary is the etcd that a unit runs, or "". A Pod's is out of reach.
func (e *instance) binary() string {
	u, isUnit := e.supervisor.(unit)
	if !isUnit {
		return ""
	}
	return cmp.Or(seq.Filter(u.etcd.Unit.Command, func(word string) bool { return path.IsAbs(word) && path.Base(word) == "etcd" })...)
}
