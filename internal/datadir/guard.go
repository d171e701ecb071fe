package datadir

import (
	"fmt"
	"runtime/debug"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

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
