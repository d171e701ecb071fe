package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/planner"
)

// callTimeout bounds one call to etcd that is not a step.
const callTimeout = 5 * time.Second

// locks are the locks that one run holds (rule 10).
type locks struct {
	loop *Loop
	held []string
}

// route keeps each lock on a member that is healthy and stays.
func (l *locks) route(routes planner.Routes) {
	for name, via := range routes {
		l.loop.Clusters[name].Route(via)
	}
}

// take locks every routed cluster, in name order. It reports whether it took a
// new lock, after which everything must be observed again.
func (l *locks) take(ctx context.Context, routes planner.Routes) (fresh bool, err error) {
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		if slices.Contains(l.held, name) {
			continue
		}
		call, cancel := detach(ctx)
		err := l.loop.Clusters[name].TryLock(call, l.loop.Holder)
		cancel()
		if err != nil {
			// A cluster that regains quorum is locked late; waiting for it while
			// holding a later one could deadlock.
			l.free(ctx, func(other string) bool { return other > name })
			return false, fmt.Errorf("locking %s: %w", name, err)
		}
		l.held, fresh = append(l.held, name), true
	}
	return fresh, nil
}

// verify proves that the lock of every routed cluster is still held.
func (l *locks) verify(ctx context.Context, routes planner.Routes) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, name := range l.held {
		if _, routed := routes[name]; !routed {
			continue
		}
		if err := l.loop.Clusters[name].VerifyLock(ctx); err != nil {
			return fmt.Errorf("verifying the lock of %s: %w", name, err)
		}
	}
	return nil
}

func (l *locks) free(ctx context.Context, which func(name string) bool) {
	l.held = slices.DeleteFunc(l.held, func(name string) bool {
		if !which(name) {
			return false
		}
		call, cancel := detach(ctx)
		defer cancel()
		_ = l.loop.Clusters[name].Unlock(call) // it expires within seconds anyway
		return true
	})
}

// release frees the locks of the routed clusters. The others have no quorum to
// free theirs with, and are left to expire.
func (l *locks) release(ctx context.Context, routes planner.Routes) {
	l.free(ctx, func(name string) bool { return routes[name] != "" })
	for _, name := range l.held {
		l.loop.Clusters[name].Abandon()
	}
	l.held = nil
}

// awaited says what to wait for after an error from take or verify, or nothing
// if waiting will not help.
func awaited(err error) string {
	if held, ok := errors.AsType[*planner.LockHeldError](err); ok {
		return "the lock, which is held by " + held.Holder
	}
	if errors.Is(err, planner.ErrTransient) {
		return fmt.Sprintf("the lock (%v)", err)
	}
	return ""
}

// detach returns a context for one call that an interrupt must not cut short,
// since that would leave its outcome unknown.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
}
