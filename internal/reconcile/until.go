package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Until looks again and again, until pending gives nothing to wait for. What it gives
// completes "waiting for". A look that fails is tried again. If ctx ends first, the
// error says what was awaited, and the view is the last one, if there was any.
func (l *Loop) Until(ctx context.Context, question membership.Question, pending func(*membership.View) string) (*membership.View, error) {
	o := observer{Loop: l, pauses: watchPauses(), scope: membership.PeerPorts, question: question}
	defer o.pauses.close()
	var last *membership.View
	what := "the members to answer"
	for since := time.Now(); ; pause(ctx, since.Add(-2*time.Second)) {
		switch view, err := o.look(ctx, nil); {
		case ctx.Err() != nil:
			return last, fmt.Errorf("%w while waiting for %s", context.Cause(ctx), what)
		case err != nil:
			what = fmt.Sprintf("the list of machines (%v)", err)
		default:
			if last, what = view, pending(view); what == "" {
				return view, nil
			}
		}
		l.notify(Event{Kind: Waiting, For: what})
	}
}
