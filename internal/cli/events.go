package cli

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/render"
)

// eventGrace is the longest that a command waits at its end for Events to be written.
const eventGrace = 2 * time.Second

// announceRemovals has each removal leave a Kubernetes Event, where there is an API
// server. No step waits for that. The command calls finish before it ends.
func (s *session) announceRemovals(ctx context.Context) (finish func()) {
	if s.plane.AnnounceRemoval == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var writing errgroup.Group
	record := s.Ended
	s.Ended = func(r reconcile.Record) {
		if record(r); r.Action == planner.Remove && r.State == reconcile.Done {
			message := fmt.Sprintf("Done by %s: %s (member %s), because %s", s.Holder, r.Step, r.Member, advice.Reason(r.Step))
			writing.Go(func() error { return s.plane.AnnounceRemoval(ctx, r.Machine, message) })
		}
	}
	return func() {
		defer cancel()
		defer time.AfterFunc(eventGrace, cancel).Stop()
		switch err := writing.Wait(); {
		case err == nil:
		case ctx.Err() != nil:
			s.log.Textf(0, render.Faint, "The removal may have left no Event: the API server did not answer within %s.", eventGrace)
		default:
			s.log.Textf(0, render.Faint, "The removal left no Event: %v", err)
		}
	}
}
