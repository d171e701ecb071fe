package etcdadmin

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// cacheIdle is how long a probe is kept outstanding with nobody asking for its result.
const cacheIdle = time.Minute

// A probeFunc must return when its context ends, and call progress whenever the
// far end shows life. Its result is conclusive if waiting longer could add nothing.
type probeFunc[T any] func(ctx context.Context, progress func()) (result T, conclusive bool)

// A probeCache spares every round but the first the wait for an address that never
// replies. Once a probe has run out of time, another is kept outstanding in the
// background. For as long as that one hangs too, "no reply for a whole timeout,
// up to this moment" is known at once, and it is all that waiting would tell.
// A conclusive result is never kept: it would prove nothing in a later round.
type probeCache[T any] struct {
	mu     sync.Mutex
	last   *T // set while a probe is outstanding
	asked  time.Time
	cancel context.CancelFunc
}

// run returns the result of probe.
func (v *probeCache[T]) run(ctx context.Context, c *Cluster, probe probeFunc[T]) T {
	v.mu.Lock()
	last := v.last
	v.asked = time.Now()
	v.mu.Unlock()
	if last != nil {
		return *last
	}
	result, hung := within(ctx, c.cfg.ProbeTimeout, probe)
	if hung && v.keep(result) {
		life, cancel := context.WithCancel(c.life)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.cancel = cancel
		c.tasks.Go(func() {
			defer cancel()
			for {
				result, hung := within(life, c.cfg.ProbeTimeout, probe)
				if !hung || !v.keep(result) {
					break
				}
			}
			v.mu.Lock()
			defer v.mu.Unlock()
			v.last = nil
		})
	}
	return result
}

// keep stores a result, unless nobody wants it any more.
func (v *probeCache[T]) keep(result T) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Since(v.asked) > cacheIdle {
		return false
	}
	v.last = &result
	return true
}

// end stops the probe in the background, if there is one.
func (v *probeCache[T]) end() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.cancel != nil {
		v.cancel()
	}
}

var errProbeTimeout = errors.New("probe timed out")

// maxReplies is how many replies a probe may wait for in turn: to the connection,
// the handshake, the login and three calls, with one to spare.
const maxReplies = 7

// within runs a probe and reports whether it hung. The timeout is for each reply,
// so that a distant member is not taken for a silent one. The probe sees no
// deadline, which gRPC would pass on for the server to time out first.
func within[T any](ctx context.Context, timeout time.Duration, probe probeFunc[T]) (result T, hung bool) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	start := time.Now()
	var heard atomic.Int64 // how long after start
	go func() {
		for due := timeout; pause(ctx, due-time.Since(start)); {
			now := time.Since(start)
			// A timer that is far overdue was paused with the whole process, and the
			// reply may be waiting to be read.
			if now-due > leastPatience {
				due = now + timeout
			} else if due = min(time.Duration(heard.Load())+timeout, maxReplies*timeout); due <= now {
				cancel(errProbeTimeout)
			}
		}
	}()
	result, conclusive := probe(ctx, func() { heard.Store(int64(time.Since(start))) })
	return result, !conclusive && errors.Is(context.Cause(ctx), errProbeTimeout)
}
