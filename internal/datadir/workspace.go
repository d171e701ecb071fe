package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// workspace is a hidden directory beside an output, in which that output is
// assembled. Its name follows from the output's, so that the next run reclaims
// what a killed one left, and its lock tells a killed run from a live one.
type workspace struct {
	lock *os.File
	// output, which does not exist at first, becomes final when it is whole.
	dir, output, final string
}

func workspaceDir(final string) string {
	return filepath.Join(filepath.Dir(final), "."+filepath.Base(final)+".quorate-partial")
}

func newWorkspace(final string) (*workspace, error) {
	final, err := filepath.Abs(final)
	if err != nil {
		return nil, err
	}
	if err := checkAbsent(final); err != nil {
		return nil, err
	}
	w := &workspace{dir: workspaceDir(final), final: final}
	w.output = filepath.Join(w.dir, "output")
	if err := os.MkdirAll(filepath.Dir(final), 0o755); err != nil {
		return nil, err
	}
	err = os.Mkdir(w.dir, 0o700)
	created := err == nil
	if !created && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if w.lock, err = os.Open(w.dir); err != nil {
		return nil, err
	}
	if err := w.claim(created); err != nil {
		return nil, errors.Join(err, w.lock.Close())
	}
	return w, nil
}

func (w *workspace) claim(created bool) error {
	busy := fmt.Errorf("another run is writing %s", w.final)
	if err := unix.Flock(int(w.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return busy
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", w.dir, err)
	}
	locked, err := w.lock.Stat()
	if err != nil {
		return err
	}
	named, err := os.Lstat(w.dir)
	if err != nil {
		return busy
	}
	// The name is predictable and the output holds a cluster's secrets, so a
	// directory that someone else prepared will not do.
	if uid, _ := owner(locked); !os.SameFile(locked, named) || !created && uid != os.Geteuid() {
		return fmt.Errorf("%s is needed for temporary files, but it is not a directory that this user owns", w.dir)
	}
	return os.RemoveAll(w.output)
}

// publish puts the output on disk and then gives it its name.
func (w *workspace) publish() error {
	err := filepath.WalkDir(w.output, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path)
	})
	if err != nil {
		return err
	}
	// A link never replaces anything. Where there can be none, as for a
	// directory, a rename can replace only what appears after the check.
	if os.Link(w.output, w.final) != nil {
		if err := checkAbsent(w.final); err != nil {
			return err
		}
		if err := os.Rename(w.output, w.final); err != nil {
			return err
		}
	}
	return syncPath(filepath.Dir(w.final))
}

// close discards the workspace. What it cannot remove, the next run reclaims.
func (w *workspace) close() {
	_ = os.RemoveAll(w.dir)
	_ = w.lock.Close()
}

// chown gives the output to the owner of like, so that an etcd that runs as a
// user of its own can read what root recovered.
func (w *workspace) chown(like fs.FileInfo) error {
	uid, gid := owner(like)
	if os.Geteuid() != 0 || uid == 0 {
		return nil
	}
	return filepath.WalkDir(w.output, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, uid, gid)
	})
}

// CheckSpace makes sure that need bytes fit at final, counting as free what a
// killed run left in its workspace.
func CheckSpace(final string, need uint64) error {
	dir, free, err := freeSpace(final)
	if err != nil {
		return err
	}
	if free += leftOver(final); free < need {
		return fmt.Errorf("%w: %s needs %s, and %s has %s free", ErrNoSpace, final, humanize.Bytes(need), dir, humanize.Bytes(free))
	}
	return nil
}

// leftOver is the size of what a killed run left on its way to final. The next removes it.
func leftOver(final string) (size uint64) {
	_ = filepath.Walk(workspaceDir(final), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += uint64(info.Size())
		}
		return nil
	})
	return size
}

// freeSpace measures the directory that holds path, or would.
func freeSpace(path string) (dir string, free uint64, err error) {
	if dir, err = filepath.Abs(path); err == nil {
		dir, err = nearestExisting(dir)
	}
	if err != nil {
		return "", 0, err
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return "", 0, fmt.Errorf("measure the free space of %s: %w", dir, err)
	}
	return dir, stat.Bavail * uint64(stat.Bsize), nil
}
