package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// openRegular opens a file for reading. It looks first, since opening a pipe blocks.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	return os.Open(path)
}

// copyTo copies the first size bytes of the database's file, in pieces so that
// it can be cancelled. Between files, the kernel does the copying.
func (db *database) copyTo(ctx context.Context, dst io.Writer, size int64) error {
	if _, err := db.data.Seek(0, io.SeekStart); err != nil {
		return err
	}
	const piece = 64 << 20
	for ; size > 0 && ctx.Err() == nil; size -= piece {
		if _, err := io.CopyN(dst, db.data, min(size, piece)); err != nil {
			return fmt.Errorf("copy %s: %w", db.path, err)
		}
	}
	return ctx.Err()
}

// writeFile creates a private file, and the directories above it.
func writeFile(path string, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func owner(info fs.FileInfo) (uid, gid int) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid), int(stat.Gid)
	}
	return os.Geteuid(), os.Getegid()
}

func checkAbsent(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		return fmt.Errorf("%s %w", path, ErrExists)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// nearestExisting returns the real path of an absolute path, or of the closest
// directory above it that exists.
func nearestExisting(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		return nearestExisting(filepath.Dir(path))
	}
	return resolved, err
}

// isWithin reports whether path is, or would be, dir or something under it.
func isWithin(path, dir string) bool {
	want, err := os.Stat(dir)
	if err != nil {
		return false
	}
	if path, err = filepath.Abs(path); err == nil {
		path, err = nearestExisting(path)
	}
	for ; err == nil; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, want) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}
