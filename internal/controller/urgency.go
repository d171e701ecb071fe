package controller

import (
	"sync"
	"time"
)

// rightOfWay is the longest that an urgent pass holds up routine looks, and that one of
// those waits. A pass that takes longer is waiting for etcd, and not for a core.
const rightOfWay = time.Second

// An urgency counts the passes that a changed Machine or Node is waiting for. Routine
// looks let them go first: they are mostly TLS handshakes, and where cores are short they
// stretch a pass until its evidence is too old to act on (rule 20), and it starts again.
type urgency struct {
	mu     sync.Mutex
	passes int
	// none is closed when the last pass ends.
	none chan struct{}
}

// begin counts a pass until end is called, or for rightOfWay.
func (u *urgency) begin() (end func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.passes++; u.passes == 1 {
		u.none = make(chan struct{})
	}
	finish := sync.OnceFunc(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.passes--; u.passes == 0 {
			close(u.none)
		}
	})
	overdue := time.AfterFunc(rightOfWay, finish)
	return func() {
		overdue.Stop()
		finish()
	}
}

// over returns a channel that is closed once no pass is counted.
func (u *urgency) over() <-chan struct{} {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.none == nil {
		u.none = make(chan struct{})
		close(u.none)
	}
	return u.none
}
