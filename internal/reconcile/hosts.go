package reconcile

import (
	"context"
	"fmt"
	"sync"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Host is one cluster's etcd on one machine. Every call may be repeated.
type Host interface {
	Describe(ctx context.Context) (membership.Host, error)
	Stop(ctx context.Context) error
	Start(ctx context.Context, settings *membership.Settings) error
	MoveAside(ctx context.Context, seen membership.Host) (string, error)
}

// describe asks the machines that the question needs and that have yet to answer, and
// reports whether there were any.
func (o *observer) describe(ctx context.Context, view *membership.View) bool {
	if o.reports == nil || o.question == nil {
		return false
	}
	var refs []membership.HostRef
	for _, ref := range o.question(view).Hosts {
		if _, asked := o.reports.Get(ref); !asked {
			refs = append(refs, ref)
		}
	}
	reports := make([]membership.HostReport, len(refs))
	var wg sync.WaitGroup
	for i, ref := range refs {
		wg.Go(func() {
			var err error
			if reports[i].Host, err = o.Hosts(ref.Machine, ref.Cluster).Describe(ctx); err != nil {
				reports[i].Problem = err.Error()
			}
		})
	}
	wg.Wait()
	for i, ref := range refs {
		o.reports.Set(ref, reports[i])
	}
	return len(refs) > 0
}

// act takes a step on its machine, and notes in it where any data went.
func (r *run) act(ctx context.Context, step *planner.Step) error {
	if len(step.Hosts) == 0 {
		return r.Hook(ctx, *step)
	}
	defer r.reports.Forget(step.Machine)
	for _, work := range step.Hosts {
		var err error
		switch host := r.Hosts(step.Machine, work.Cluster); step.Action {
		case planner.Stop:
			err = host.Stop(ctx)
		case planner.MoveAside:
			step.MovedTo, err = host.MoveAside(ctx, work.Seen)
		case planner.Start:
			err = host.Start(ctx, work.Settings)
		case planner.Restart:
			if err = host.Stop(ctx); err == nil {
				err = host.Start(ctx, work.Settings)
			}
		default:
			err = fmt.Errorf("%q is not done on a machine", step.Action)
		}
		if err != nil {
			return fmt.Errorf("could not %s: %w", step, err)
		}
	}
	return nil
}
