package reconcile

import (
	"context"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

const (
	// largeDatabase is the size from which copying one takes long enough to show progress.
	largeDatabase = 16 << 20
	// nudgeEvery is how often a log entry is made for a learner that is awaited.
	nudgeEvery = time.Second
)

// awaitLearner waits for a learner that runs, and cannot be promoted yet.
func (r *run) awaitLearner(ctx context.Context, step planner.Step) *ending {
	cluster, learner := r.Clusters[step.Cluster], step.Awaited

	// etcd does not count a snapshot as applied until an entry follows it. On an idle
	// cluster none would, and the learner would never serve.
	if a := &r.current; a.nudged.IsZero() {
		a.nudged = time.Now()
	} else if time.Since(a.nudged) >= nudgeEvery {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		_ = cluster.Flush(call, r.plan.Routes[step.Cluster]) // the next may work
		cancel()
		a.nudged = time.Now()
	}

	// A learner can announce its name before it has the database.
	var transfer membership.Transfer
	if leader := learner.Cluster.Leader; learner.URL == "" && leader != nil && leader.Status.DBSize >= largeDatabase {
		transfer = cluster.Transfer(ctx, membership.Respondent{ID: leader.ID, URL: leader.URL}, learner.ID)
	}
	return r.wait(ctx, step, advice.Copying(step, transfer))
}
