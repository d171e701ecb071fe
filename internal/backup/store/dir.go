package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	lockFile = ".quorate-lock"
	// partialFile is the one file that the holder of the lock is writing.
	partialFile = ".quorate-partial"
)

// A Dir is a store in a directory. What it creates only its owner can read.
type Dir string

// Locate implements [Store]. It cleans nothing, since ".." after a link is not a step back.
func (d Dir) Locate(name string) string {
	if d == "" || name == "" || strings.HasSuffix(string(d), "/") {
		return cmp.Or(string(d)+name, ".")
	}
	return string(d) + "/" + name
}

// List implements [Store].
func (d Dir) List(context.Context) (map[string]int64, error) {
	entries, err := os.ReadDir(d.Locate(""))
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		// What cannot be seen is missing, be it a broken link or just pruned.
		if info, err := os.Stat(d.Locate(entry.Name())); errors.Is(err, fs.ErrPermission) && entry.Type().IsRegular() {
			return nil, err
		} else if err == nil && info.Mode().IsRegular() {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes, nil
}

// Open implements [Store]. The content is an [*os.File].
func (d Dir) Open(_ context.Context, name string) (io.ReadCloser, int64, error) {
	// Look first, since opening a pipe blocks.
	info, err := os.Stat(d.Locate(name))
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a file", d.Locate(name))
	}
	f, err := os.Open(d.Locate(name))
	if err != nil {
		return nil, 0, err
	}
	return f, info.Size(), nil
}

// Put implements [Store]. It needs the lock.
func (d Dir) Put(ctx context.Context, name string, content io.Reader, _ int64) error {
	return d.Create(name, func(f *os.File) error {
		_, err := io.Copy(f, Interruptible(ctx, content))
		return err
	})
}

// Create is Put for a writer that must read the file before it gets its name.
func (d Dir) Create(name string, fill func(*os.File) error) error {
	partial := d.Locate(partialFile)
	f, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(partial, d.Locate(name))
	}
	if err != nil {
		_ = os.Remove(partial) // or else the next holder of the lock does
		return err
	}
	return d.sync()
}

func (d Dir) sync() error {
	dir, err := os.Open(d.Locate(""))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Remove implements [Store].
func (d Dir) Remove(_ context.Context, name string) error {
	if err := os.Remove(d.Locate(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Lock implements [Store]. It creates the directory, and clears what a killed writer
// left. The lock is on a file, since NFS does not share one on a directory.
func (d Dir) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(d.Locate(""), 0o700); err != nil {
		return nil, err
	}
	path := d.Locate(lockFile)
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	switch {
	case errors.Is(err, unix.EWOULDBLOCK), err == nil && !isNamed(f, path):
		err = fmt.Errorf("%w in %s", ErrBusy, d.Locate(""))
	case err != nil:
		err = fmt.Errorf("lock %s: %w", path, err)
	default:
		err = d.Remove(ctx, partialFile)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() {
		_ = os.Remove(path) // one that stays is not held
		_ = f.Close()
	}, nil
}

// isNamed reports whether f is still the file at path. The last holder removes it.
func isNamed(f *os.File, path string) bool {
	opened, openedErr := f.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}
