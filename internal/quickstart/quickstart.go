// Package quickstart puts off the process's first garbage collection. It is
// imported for that effect alone.
//
// The Kubernetes and etcd libraries allocate more as they initialise than the
// 4 MiB at which Go first collects, and nearly all of it stays live. Collecting
// then frees nothing and takes a quarter of a short command's time. main is too
// late to prevent it; this package imports so little that it runs ahead of them.
package quickstart

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstPercent scales Go's least heap, so the first collection comes at 16 MiB.
const firstPercent = 400

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(firstPercent)
	// The first collection finds this object unreachable.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
