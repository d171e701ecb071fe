package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// underwayEvery is how often a long call is reported to be under way.
const underwayEvery = time.Second

// sendLong makes a call that takes as long as the database is large, and tells of it
// meanwhile. An interrupt gives it the grace to end. Giving up does not stop etcd, but a
// member that is still at work proves no health, so no other run counts on it.
func (r *run) sendLong(ctx context.Context, step planner.Step, via string, grace time.Duration) (abandoned bool, err error) {
	call, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	reply := make(chan error, 1)
	go func() { reply <- r.Clusters[step.Cluster].Send(call, step, via) }()

	ticker := time.NewTicker(underwayEvery)
	defer ticker.Stop()
	var expired <-chan time.Time
	for stopped := ctx.Done(); ; {
		select {
		case err := <-reply:
			return false, err
		case <-ticker.C:
			r.notify(Event{Kind: Waiting, Step: step, For: advice.Underway(step)})
		case <-stopped:
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				grace = 0
			}
			stopped, expired = nil, time.After(grace)
		case <-expired:
			cancel()
			<-reply
			return true, fmt.Errorf("%w while waiting for %s. etcd goes on with that", context.Cause(ctx), advice.Underway(step))
		}
	}
}
