package datadir

import (
	"errors"
	"fmt"
)

// The reasons for which a source or an output is refused.
var (
	// ErrRunning means that a process, as a rule etcd, holds the source open.
	ErrRunning = errors.New("etcd is running")
	// ErrDamaged means that a log, database or snapshot cannot be read to its end.
	ErrDamaged = errors.New("damaged")
	// ErrMismatch means that a log and a database do not belong together.
	ErrMismatch = errors.New("the log does not belong to the database")
	// ErrNoChecksum means that a snapshot lacks the checksum that etcd appends.
	ErrNoChecksum = errors.New("no checksum")
	// ErrExists means that something already has the output's name.
	ErrExists = errors.New("already exists")
	// ErrNoSpace means that the output would not fit on its file system.
	ErrNoSpace = errors.New("not enough disk space")

	// errBlank means that a database has no keys, and has applied no entry.
	errBlank = errors.New("it is blank")
)

func damaged(path, format string, args ...any) error {
	return fmt.Errorf("%s is %w: %w", path, ErrDamaged, fmt.Errorf(format, args...))
}
