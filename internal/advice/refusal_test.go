package advice_test

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// The words themselves are in the planner's scenarios.

func TestEveryCauseHasWordsAndACode(t *testing.T) {
	w := plannertest.Parse(t, "inventory declared: cp-1, cp-2, cp-3, cp-4",
		"cluster main locked=another nospace=1: cp-1 missing=5, cp-2, cp-3, cp-4 reborn, cp-5")
	view := w.Look(func(*membership.View) membership.Concern { return membership.Concern{Lock: true} })
	c := view.Clusters[0]
	for cause := planner.Cause(1); cause < planner.Causes; cause++ {
		r := advice.Explain(view, &planner.Refusal{
			Cause: cause, Cluster: c, Member: c.Members[0], Machine: view.Machines()[0], Others: c.Members[:2], Before: c.Roster(), After: c.Roster(),
			Name: "x", URLs: []string{"https://x:2380"}, Data: &planner.DataDir{}, Step: &planner.Step{Action: planner.Remove},
		})
		if r.Code == "" || r.Outcome == advice.OK || strings.Contains(r.Error(), "%!") {
			t.Errorf("cause %d has the code %q and the outcome %s: %v", cause, r.Code, r.Outcome, r)
		}
	}
	if r := advice.Explain(view, &planner.Refusal{Cause: planner.Causes}); r.Outcome != advice.Failed {
		t.Errorf("an unknown cause is %s: %v", r.Outcome, r)
	}
}
