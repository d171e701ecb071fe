package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// logSegment is the size of one file of etcd's log, which it allocates as it starts.
const logSegment = 64_000_000

// nearestDir returns path, or the closest directory above it that exists.
func nearestDir(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	return path
}

// freeBytes is the room where path is, or would be.
func freeBytes(path string) (uint64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(nearestDir(path), &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	if stat.Files > 0 && stat.Ffree == 0 {
		return 0, nil
	}
	return stat.Bavail * uint64(stat.Bsize), nil
}

// checkRoom fails unless need bytes can be written at path.
func checkRoom(path string, need uint64) error {
	dir := nearestDir(path)
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("%s cannot be written to: %w", dir, err)
	}
	free, err := freeBytes(dir)
	if err == nil && free < need {
		err = fmt.Errorf("the disk that holds %s is full: it has %s free, and %s is needed. Make room there", dir, humanize.Bytes(free), humanize.Bytes(need))
	}
	return err
}

// checkWritable fails unless a settings file and its copy can be written.
func checkWritable(path string) error { return checkRoom(path, 64_000) }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// move renames a file or directory so that the move outlasts a power cut.
func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return errors.Join(syncDir(filepath.Dir(to)), syncDir(filepath.Dir(from)))
}

func statOf(info fs.FileInfo) *syscall.Stat_t {
	stat, _ := info.Sys().(*syscall.Stat_t) // as on every system that quorate is built for
	return stat
}

// isMountPoint misses a bind mount within one file system.
func isMountPoint(path string) bool {
	info, err := os.Stat(path)
	parent, parentErr := os.Stat(path + "/..")
	return err == nil && parentErr == nil && statOf(info).Dev != statOf(parent).Dev
}
