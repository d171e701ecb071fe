package reconcile

import (
	"sync"
	"time"
)

// longPause is a gap that no scheduler leaves: the process was stopped, or its
// host was asleep.
const longPause = 500 * time.Millisecond

// A pauseWatch notices when this process did not run. Whatever was observed before
// that is out of date, and a probe that timed out meanwhile proves nothing (rule 20).
type pauseWatch struct {
	stop chan struct{}

	mu            sync.Mutex
	tick, resumed time.Time
}

// watchPauses starts a watch, which the caller must close.
func watchPauses() *pauseWatch {
	w := &pauseWatch{stop: make(chan struct{}), tick: time.Now()}
	go func() {
		ticker := time.NewTicker(longPause / 5)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				w.lastResumed()
			case <-w.stop:
				return
			}
		}
	}()
	return w
}

func (w *pauseWatch) close() { close(w.stop) }

// pausedSince reports whether a pause has ended since then.
func (w *pauseWatch) pausedSince(t time.Time) bool { return w.lastResumed().After(t) }

func (w *pauseWatch) lastResumed() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	// The monotonic clock stands still while a host sleeps; the wall clock does not.
	if max(now.Sub(w.tick), now.Round(0).Sub(w.tick.Round(0))) > longPause {
		w.resumed = now
	}
	w.tick = now
	return w.resumed
}
