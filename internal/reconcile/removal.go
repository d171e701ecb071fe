package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// A removal has been made, and is not reported until a view shows it and it would
// outlast a crash of the members that remain.
type removal struct {
	planner.Step
	// volatile is nil once it is on disk, and until then says why it is not.
	volatile error
}

var errNotFlushed = errors.New("no member could be asked")

// flushes reports whether a step counts only once it is on disk.
func flushes(step planner.Step) bool {
	spec, _ := step.Action.Spec() // an unknown action is never sent
	return spec.Flush
}

// flush makes a removal durable through the member at that URL.
func (r *run) flush(ctx context.Context, rm *removal, via string) {
	if rm.volatile != nil && via != "" {
		call, cancel := detach(ctx)
		defer cancel()
		rm.volatile = r.Clusters[rm.Cluster].Flush(call, via)
	}
}

// confirmSent records the steps that the view shows to be done.
func (r *run) confirmSent(ctx context.Context) *ending {
	// Already done is success, whoever did it and whatever the reply was.
	if step := r.current.step; flushes(step) && step.DoneIn(r.view) {
		r.removed, r.current = append(r.removed, &removal{step, errNotFlushed}), attempt{}
	}
	for _, rm := range slices.Clone(r.removed) {
		if r.view.Cluster(rm.Cluster).QuorumState != membership.HasQuorum {
			continue
		}
		listed := !rm.DoneIn(r.view)
		if r.flush(ctx, rm, planner.RoutesOf(r.view)[rm.Cluster]); rm.volatile != nil && !listed {
			continue
		}
		r.removed = slices.DeleteFunc(r.removed, func(other *removal) bool { return other == rm })
		if listed {
			return r.fail(rm.Step, fmt.Errorf("etcd says that %s (%s) is removed, but %s still lists it. "+
				"Its members disagree about the membership; compare `etcdctl member list` on each before going on", rm.Name, rm.Member, rm.Cluster))
		}
		r.record(rm.Step, Done)
	}
	if r.current.step.DoneIn(r.view) {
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
