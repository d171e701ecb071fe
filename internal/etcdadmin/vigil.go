package etcdadmin

import (
	"context"
	"errors"
	"sync"
	"time"
)

// vigilIdle is how long a vigil is kept up with nobody asking for its result.
const vigilIdle = time.Minute

// A vigil spares every round but the first the wait for an address that never
// replies. Once a probe has run out of time, another is kept outstanding in the
// background. For as long as that one hangs too, "no reply for a whole timeout,
// up to this moment" is known at once, and it is all that waiting would tell.
type vigil[T any] struct {
	mu    sync.Mutex
	last  *T // set while a vigil is being kept
	asked time.Time
}

// run returns the result of probe, which must return when its context ends, and
// whether that result was kept from before this call.
func (v *vigil[T]) run(ctx context.Context, c *Cluster, probe func(context.Context) T) (result T, kept bool) {
	v.mu.Lock()
	last := v.last
	v.asked = time.Now()
	v.mu.Unlock()
	if last != nil {
		return *last, true
	}
	result, timedOut := within(ctx, c.cfg.ProbeTimeout, probe)
	if timedOut && v.keep(result) {
		c.tasks.Go(func() {
			for {
				result, timedOut := within(c.life, c.cfg.ProbeTimeout, probe)
				if !timedOut || !v.keep(result) {
					break
				}
			}
			v.mu.Lock()
			defer v.mu.Unlock()
			v.last = nil
		})
	}
	return result, false
}

// keep stores a result, unless nobody wants it any more.
func (v *vigil[T]) keep(result T) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Since(v.asked) > vigilIdle {
		return false
	}
	v.last = &result
	return true
}

var errProbeTimeout = errors.New("probe timed out")

// within runs a probe and reports whether it used up its own time. The probe
// sees no deadline, which gRPC would pass on for the server to time out first.
func within[T any](ctx context.Context, timeout time.Duration, probe func(context.Context) T) (T, bool) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(timeout, func() { cancel(errProbeTimeout) }).Stop()
	result := probe(ctx)
	return result, errors.Is(context.Cause(ctx), errProbeTimeout)
}
