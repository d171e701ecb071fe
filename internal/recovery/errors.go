package recovery

import (
	"errors"
	"fmt"
	"runtime/debug"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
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
	ErrNoSpace = errors.New("too little disk space")
)

func damaged(path, format string, args ...any) error {
	return fmt.Errorf("%s is %w: %s", path, ErrDamaged, fmt.Sprintf(format, args...))
}

// guard runs f and returns its panic as an error. Panicking is how bbolt and
// etcd's storage report bad data, and a bad page can fault in mapped memory.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	return f()
}

// storageLogger is silent, and turns what would exit the process into a panic
// that carries the logged cause.
func storageLogger() *zap.Logger {
	return zap.New(zapcore.NewNopCore(), zap.WithFatalHook(panicWithCause{}), zap.WithPanicHook(panicWithCause{}))
}

type panicWithCause struct{}

func (panicWithCause) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	for _, f := range fields {
		if err, ok := f.Interface.(error); ok {
			panic(fmt.Errorf("%s: %w", entry.Message, err))
		}
	}
	panic(entry.Message)
}
