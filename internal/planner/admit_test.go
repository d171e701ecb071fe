package planner_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// Rule 2 refuses this too, but its remedy is to repair voters, and there are none to repair.
func TestLastVoterIsRefusedAsSuch(t *testing.T) {
	w := model.Parse(t, "inventory none", "cluster main: cp-1")
	req := planner.Request{Goal: planner.Goal{Kind: planner.RemoveNamed, Targets: []string{"cp-1"}}}
	plan := planner.Make(w.Look(req.Concern), req)
	if len(plan.Steps) > 0 || len(plan.Refusals) != 1 || plan.Refusals[0].Cause != planner.LastVoter {
		t.Errorf("got the steps %v and the refusals %+v", plan.Steps, plan.Refusals)
	}
}
