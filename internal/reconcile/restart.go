package reconcile

import (
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/planner"
)

// startGrace is how long a launched etcd is given to join or to give up.
const startGrace = 5 * time.Second

// forgetOvertakenStarts lets the planner start a learner again if a removal has
// followed its start. etcd exits when its settings list a member that has gone,
// so a repair in that moment would leave the run waiting for ever. The grace
// keeps the hook from finding the doomed process still running.
func (r *run) forgetOvertakenStarts() {
	if time.Since(r.lastRemoval) < startGrace {
		return
	}
	var kept []planner.Step
	for i, step := range r.req.Done {
		overtaken := step.Action == planner.Start && slices.ContainsFunc(r.req.Done[i:], func(later planner.Step) bool {
			return later.Action == planner.Remove && later.Cluster == step.Cluster
		})
		if !overtaken {
			kept = append(kept, step)
		}
	}
	r.req.Done = kept
}
