package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A removal has been made, and is not reported until a view shows it and it would
// outlast a crash of the members that remain.
type removal struct {
	membership.Step
	// volatile is nil once it is on disk, and until then says why it is not.
	volatile error
}

var errNotFlushed = errors.New("no member could be asked")

// flush makes a removal durable through the member at that URL.
func (r *run) flush(ctx context.Context, rm *removal, via string) {
	if rm.volatile != nil && via != "" {
		call, cancel := detach(ctx)
		defer cancel()
		rm.volatile = r.Clusters[rm.Cluster].Flush(call, via)
	}
}

// reckon brings the books up to date with the view.
func (r *run) reckon(ctx context.Context) *ending {
	// Already done is success, whoever did it and whatever the reply was.
	if step := r.current.step; step.Action == membership.Remove && r.view.Shows(step) {
		r.removed, r.current = append(r.removed, &removal{step, errNotFlushed}), attempt{}
	}
	for _, rm := range slices.Clone(r.removed) {
		if r.view.Cluster(rm.Cluster).Standing != membership.HasQuorum {
			continue
		}
		listed := !r.view.Shows(rm.Step)
		if r.flush(ctx, rm, r.view.Routes()[rm.Cluster]); rm.volatile != nil && !listed {
			continue
		}
		r.removed = slices.DeleteFunc(r.removed, func(other *removal) bool { return other == rm })
		if listed {
			return r.fail(rm.Step, fmt.Errorf("etcd says that %s (%s) is removed, but %s still lists it. "+
				"Its members disagree about the membership; compare `etcdctl member list` on each before going on", rm.Name, rm.Member, rm.Cluster))
		}
		r.record(rm.Step, Done)
	}
	if r.current.step.Action != "" && r.view.Shows(r.current.step) {
		r.record(r.current.step, Done)
	}
	return nil
}

// closeRemovals records those that no view has confirmed, and returns why one of
// them may not last, if that is so.
func (r *run) closeRemovals() error {
	var errs []error
	for _, rm := range r.removed {
		if rm.volatile == nil {
			r.record(rm.Step, Done)
			continue
		}
		r.record(rm.Step, Failed)
		errs = append(errs, fmt.Errorf("%s is removed from %s, but that may not be on disk (%w). Restart no member until %s has taken a write",
			rm.Name, rm.Cluster, rm.volatile, rm.Cluster))
	}
	return errors.Join(errs...)
}
