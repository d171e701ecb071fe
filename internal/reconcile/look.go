package reconcile

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Look observes every cluster, and gathers what else the question needs. It writes
// nothing.
func (l *Loop) Look(ctx context.Context, question membership.Question) (*membership.View, error) {
	o := observer{Loop: l, pauses: watchPauses(), scope: membership.PeerPorts, question: question}
	defer o.pauses.close()
	return o.look(ctx, nil)
}

// An observer takes the looks for one question.
type observer struct {
	*Loop
	pauses   *pauseWatch
	scope    membership.Scope
	question membership.Question
	// reports are kept from look to look, until a machine may have changed.
	reports membership.HostReports
}

// look observes until the view is steady. The clusters must still be those of the
// earlier view, if there is one.
func (o *observer) look(ctx context.Context, earlier *membership.View) (*membership.View, error) {
	var since time.Time
	var patience time.Duration
	if o.Hosts != nil && o.reports == nil {
		o.reports = membership.HostReports{}
	}
	for {
		began := time.Now()
		view, err := o.observe(ctx, earlier)
		if err != nil {
			return nil, err
		}
		// Asking a machine takes time, so the members are observed again after it.
		if o.describe(ctx, view) || o.pauses.pausedSince(began) {
			continue
		}
		if since.IsZero() {
			since = time.Now()
		}
		if patience = max(patience, view.Patience()); view.Patience() == 0 || time.Since(since) > patience {
			return view, nil
		}
		pause(ctx, since)
	}
}

// observe is one round: the probes, and then whatever they leave to be asked.
func (o *observer) observe(ctx context.Context, earlier *membership.View) (*membership.View, error) {
	inv, err := o.Inventory(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("listing the machines: %w", err)
	}
	inv.Hosts = o.reports
	observations := o.probe(ctx, inv, earlier)
	probed := time.Now()
	view := o.inquire(ctx, inv, observations)
	if time.Since(probed) > maxEvidenceAge {
		// The members may have failed while others were slow to testify.
		again := o.probe(ctx, inv, earlier)
		for i := range again {
			again[i].Testimony = observations[i].Testimony
			again[i].Testimony.Lock, again[i].Testimony.Processes = nil, nil
			if hearing := again[i].Testimony.Hearing; hearing != nil && hearing.Problem == "" {
				again[i].Testimony.Hearing = nil // the next is quick
			}
		}
		view = o.inquire(ctx, inv, again)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return view, nil
}

func (o *observer) probe(ctx context.Context, inv membership.Inventory, earlier *membership.View) []membership.Observation {
	observations := make([]membership.Observation, len(inv.Clusters))
	var wg sync.WaitGroup
	for i, spec := range inv.Clusters {
		wg.Go(func() {
			observations[i] = o.Clusters[spec.Name].Observe(ctx, spec, inv.Machines, o.scope)
			if earlier != nil && earlier.Cluster(spec.Name) != nil {
				observations[i].Pinned = earlier.Cluster(spec.Name).ID
			}
		})
	}
	wg.Wait()
	return observations
}

// inquire adds testimony to the observations until the view leaves nothing to ask,
// or ctx ends.
func (o *observer) inquire(ctx context.Context, inv membership.Inventory, observations []membership.Observation) *membership.View {
	for {
		view := membership.Assess(inv, observations)
		inquiries := view.Inquiries(o.question)
		if inquiries == nil || ctx.Err() != nil {
			return view
		}
		var wg sync.WaitGroup
		for i, q := range inquiries {
			wg.Go(func() { observations[i].Testimony.Add(o.Clusters[inv.Clusters[i].Name].Inquire(ctx, q)) })
		}
		wg.Wait()
	}
}
