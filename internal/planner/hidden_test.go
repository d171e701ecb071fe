package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// TestEveryState starts from probes that tell the truth. In these states they do
// not: members that work are out of sight, or work only thanks to the leader.

// TestNoHiddenMemberIsTakenForDead tries each way of seeing each of five voters,
// where the inventory lists only the first.
func TestNoHiddenMemberIsTakenForDead(t *testing.T) {
	conditions := []model.Condition{model.Up, model.Down, model.Frozen, model.Hidden, model.Slow, model.Unresolved, model.Walled, model.BadTLS}
	removals := 0
	for n := range 8 * 8 * 8 * 8 {
		members := []string{"cp-1"}
		for i := range 4 {
			members = append(members, fmt.Sprintf("cp-%d %s", i+2, conditions[n>>(3*i)&7]))
		}
		w := model.Parse(t, "inventory observed: cp-1", "cluster main: "+strings.Join(members, ", "))
		e, req := w.Clusters["main"], &planner.Request{}
		view := w.Look(req.Concern)
		for _, m := range view.Clusters[0].Members {
			if m.Health == membership.Down && e.HasQuorum() && e.Member(m.ID).Working() {
				t.Fatalf("of %v, %s is called down", members, m.Name)
			}
		}
		for _, step := range planner.Make(view, *req).Steps {
			if removals++; e.Member(step.Member).Working() {
				t.Fatalf("of %v, the plan is to %s", members, step)
			}
		}
	}
	if removals == 0 {
		t.Error("no dead member was removed")
	}
}

// TestThoseWhoRemainCanElect tries every set of broken links between the followers
// of three to five voters, with every set of machines stopped and each one removed.
func TestThoseWhoRemainCanElect(t *testing.T) {
	for voters := 3; voters <= 5; voters++ {
		var names []string
		var pairs [][2]int
		for i := range voters {
			names = append(names, fmt.Sprint("cp-", i+1))
			for j := 1; j < i; j++ {
				pairs = append(pairs, [2]int{i, j})
			}
		}
		for broken := range 1 << len(pairs) {
			w := model.Parse(t, "inventory none", "cluster main: "+strings.Join(names, ", "))
			e := w.Clusters["main"]
			for _, pair := range subset(pairs, broken) {
				e.Members[pair[0]].Cut = append(e.Members[pair[0]].Cut, e.Members[pair[1]].ID)
			}
			for set := 1; set < 1<<voters; set++ {
				check := planner.Check(planner.Outage{Machines: subset(names, set)}.Check)
				rest := subset(e.Members, ^set)
				verdict := check(w.Look(check.Concern))
				if yes := len(verdict.Refusals) == 0; yes != (len(winners(e, rest, voters)) > 0) {
					t.Fatalf("with %v cut, stopping %v: %v", subset(pairs, broken), subset(names, set), verdict.Refusals)
				}
				if len(rest) == voters-1 {
					judgeRemoval(t, w, subset(names, set), winners(e, rest, len(rest)))
				}
			}
		}
	}
}

func judgeRemoval(t *testing.T, w *model.World, targets []string, winners []membership.MemberID) {
	t.Helper()
	req := planner.Request{Goal: planner.Goal{Kind: planner.RemoveNamed, Targets: targets}}
	plan := planner.Make(w.Look(req.Concern), req)
	switch {
	case (len(plan.Steps) > 0) != (len(winners) > 0):
		t.Fatalf("of %+v, removing %v: %v, %v", w.Clusters["main"].Members, targets, plan.Steps, plan.Refusals)
	case len(plan.Steps) > 1 && !slices.Contains(winners, plan.Steps[0].Member):
		t.Fatalf("of %+v, the plan is to %s", w.Clusters["main"].Members, plan.Steps[0])
	}
}

// winners returns those of the members that a majority of the voters would elect.
func winners(e *model.Etcd, members []model.Member, voters int) []membership.MemberID {
	var all []membership.MemberID
	for _, candidate := range members {
		votes := 0
		for _, m := range members {
			if e.Linked(candidate.ID, m.ID) {
				votes++
			}
		}
		if votes > voters-votes {
			all = append(all, candidate.ID)
		}
	}
	return all
}

// subset returns the elements whose bits are set.
func subset[T any](all []T, bits int) []T {
	var chosen []T
	for i, element := range all {
		if bits>>i&1 == 1 {
			chosen = append(chosen, element)
		}
	}
	return chosen
}

func TestHealthyClusterIsAskedNothing(t *testing.T) {
	for _, members := range []string{"cp-1, cp-2, cp-3 lag=7, cp-4 learner", "cp-1 peer-port=drops, cp-2 peer-port=drops, cp-3 peer-port=drops"} {
		w := model.Parse(t, "inventory none", "cluster main: "+members)
		if inquiries := membership.Assess(w.Inventory, w.Observe()).Inquiries(nil); inquiries != nil {
			t.Errorf("a look at %s asks %+v", members, inquiries)
		}
	}
}

func TestLeaderThatWasDeposedIsNoWitness(t *testing.T) {
	w := model.Parse(t, "inventory none", "cluster main: cp-1, cp-2, cp-3 down")
	for _, hearing := range []*membership.Hearing{nil, {Problem: "it no longer leads", Inconclusive: true}} {
		observations := w.Observe()
		observations[0].Testimony.Hearing = hearing
		if m := membership.Assess(w.Inventory, observations).Clusters[0].Member(0xa3); m.Health != membership.Unverified {
			t.Errorf("with the hearing %+v, it is %s", hearing, m.Health)
		}
	}
}
