//go:build bench

package speed

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// newEtcd lays out a cluster as production has it: mutual TLS, default timers and
// checks, and a log that is synced to disk, which the lock's writes must pay for.
func newEtcd(t *testing.T, members int) *sandbox.ControlPlane {
	t.Helper()
	return st.New(t, sandbox.Options{
		Machines: sandbox.Machines(members), Fsync: true,
		Launcher: sandbox.Process{Path: st.Tool(t, *etcd)},
	})
}

func startEtcd(t *testing.T, members int) *sandbox.ControlPlane {
	t.Helper()
	cp := newEtcd(t, members)
	bootstrap(t, cp)
	return cp
}

func bootstrap(t *testing.T, planes ...*sandbox.ControlPlane) {
	t.Helper()
	group, ctx := errgroup.WithContext(st.Context(t))
	for _, cp := range planes {
		group.Go(func() error { return cp.Bootstrap(ctx) })
	}
	st.Check(t, group.Wait())
}
