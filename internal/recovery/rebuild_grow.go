package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/history"
	"github.com/quorate-etcd/quorate/internal/host"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// This file takes the steps on new clusters that run.

const (
	// lookEvery spaces out the looks for a member or an API server that is starting.
	lookEvery = 100 * time.Millisecond
	// askEvery spaces out the questions to its machine.
	askEvery = time.Second
)

// open returns the ordinary loop, for the new clusters.
func (r *rebuildRun) open() *controlplane.Session {
	if r.session != nil {
		return r.session
	}
	plane, target := *r.Plane, r.Last.Target()
	plane.Inventory = func(context.Context) (membership.Inventory, error) { return target, nil }
	plane.Connections = nil
	for _, c := range r.Last.Clusters {
		// The old endpoints may be gone, or be another machine's by now.
		cfg := r.connection(c.Spec.Name)
		cfg.Endpoints, cfg.Dial = []string{c.Spec.ClientURL(c.Source.Machine)}, trustRefusals(cfg.Dial)
		cfg.HashTogether = true // the outage is not over yet
		plane.Connections = append(plane.Connections, cfg)
	}
	r.session = plane.Open(r.Command, r.ProbeTimeout)
	r.session.Notify = r.Progress.Notify
	r.Fleet.Serve(r.session.Loop)
	return r.session
}

// await calls pending until it gives nothing to wait for.
func await(ctx context.Context, every time.Duration, notify func(reconcile.Event), pending func() (string, error)) error {
	for {
		what, err := pending()
		if what == "" || err != nil {
			return err
		}
		notify(reconcile.Event{Kind: reconcile.Waiting, For: what})
		select {
		case <-time.After(every):
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting for %s", context.Cause(ctx), what)
		}
	}
}

func (r *rebuildRun) startFirst(ctx context.Context, site host.Site, c *planner.ClusterRebuild) error {
	if err := site.Start(ctx, c.Settings()); err != nil {
		return err
	}
	url, asked, stopped := c.Spec.ClientURL(c.Source.Machine), time.Now(), 0
	return await(ctx, lookEvery, r.Progress.Notify, func() (string, error) {
		what := "etcd to serve at " + url
		for _, a := range r.open().Admins[c.Spec.Name].Observe(ctx, c.Spec, nil, membership.HealthOnly).Answers {
			if a.Linearizable && a.ClusterID == c.Record.ClusterID {
				return "", nil
			} else if a.Reach == membership.Blocked {
				what += " (" + a.Detail + ")"
			}
		}
		if time.Since(asked) < askEvery {
			return what, nil
		}
		// Nothing tells that a hook's etcd is about to run, so it is given some time.
		const patience = 15
		now, err := site.Describe(ctx)
		if asked = time.Now(); err == nil && now.Stopped {
			stopped++
		}
		if stopped >= patience {
			return "", errors.New("etcd does not stay up. Its log on that machine says why")
		}
		return what, nil
	})
}

func (r *rebuildRun) addMembers(ctx context.Context, step *StepRecord) error {
	req := planner.Request{Goal: planner.Goal{Kind: planner.Converge}}
	view, err := r.open().Look(ctx, req.Concern)
	if err != nil {
		return err
	}
	result := r.session.Run(ctx, view, req)
	if step.Steps, r.View = result.Steps, result.View; result.Outcome == advice.OK {
		return nil
	}
	r.Outcome, r.Err, r.Refusals = result.Outcome, result.Err, result.Refusals
	return errReported
}

func (r *rebuildRun) compare(ctx context.Context) error {
	view, err := r.open().Until(ctx, planner.HashIfComplete, func(view *membership.View) string {
		if machine := planner.Unfinished(view); machine != nil {
			return machine.Name + " to be a healthy voter"
		} else if m := planner.HashesMayFollow(view); m != nil {
			return "the hash of " + m.Label()
		}
		return ""
	})
	if view != nil {
		r.View = view
	}
	if err != nil {
		return err
	}
	if refusals := advice.ExplainData(view).Refusals; len(refusals) > 0 {
		return r.refuse(refusals)
	}
	return nil
}

func (r *rebuildRun) awaitAPIServer(ctx context.Context, site host.Site, step planner.RebuildStep) error {
	return await(ctx, askEvery, r.Progress.Notify, func() (string, error) {
		problem, err := site.CheckKubernetes(ctx, step.Cluster.Record.Revision)
		if problem != "" {
			problem = fmt.Sprintf("the API server on %s (%s)", step.Machine(), problem)
		}
		return problem, err
	})
}

// finish also notes the rebuild in the new cluster's history, which has the old one's records.
func (r *rebuildRun) finish(ctx context.Context, site host.Site, c *planner.ClusterRebuild) error {
	if err := site.DropRecord(ctx); err != nil {
		return err
	}
	r.open().Remember(history.Record{
		Cluster: c.Spec.Name, Action: "rebuild", Name: c.Settings().Name, Machine: c.Source.Machine.Name,
		Reason: advice.RebuildOrigin(c.Record), State: reconcile.Done,
	})
	return nil
}
