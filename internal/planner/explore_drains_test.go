package planner_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// A node is all that the drain guard can tell of a machine that has a voter.
type node struct {
	up, cordoned, reserved bool
	guard                  planner.Guard
}

// mayStop reports whether the machine is down, or nothing keeps it from going down.
func (n node) mayStop() bool {
	return !n.up || n.reserved || n.cordoned && n.guard != planner.GuardRunning
}

// nodes are a control plane, whose first machine that is up leads.
type nodes []node

// TestEveryDrainState judges one pass of the drain guard from every state. Whatever
// happens between two passes leads to another of these states.
func TestEveryDrainState(t *testing.T) {
	var all []node
	for bits := range 3 << 3 {
		all = append(all, node{bits&1 != 0, bits&2 != 0, bits&4 != 0, planner.Guard(bits >> 3)})
	}
	tally := map[ending]int{}
	for chosen := range multisets(all, *runSize+1) {
		ns := nodes(chosen)
		if err := errors.Join(ns.checkPass(tally), ns.checkEnds()); err != nil {
			t.Fatalf("in the state %+v: %v", ns, err)
		}
		tally["states"]++
	}
	for _, end := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%9d %s", tally[end], end)
	}
	if len(tally) < 4 {
		t.Errorf("only %v", tally)
	}
}

// pass returns the state once the controller has done what the planner says.
func (ns nodes) pass() nodes {
	s := newState(seq.Map(ns, func(n node) kind {
		return kind{condition: map[bool]model.Condition{true: model.Up, false: model.Down}[n.up], wish: wanted}
	}))
	s.inv.Source, s.inv.Platform = membership.Observed, membership.Platform{}
	s.Elect()
	guards := map[string]planner.Guard{}
	for i, n := range ns {
		m := s.Members[i]
		if s.inv.Machines[i].Cordoned, guards[m.Name] = n.cordoned, n.guard; n.reserved {
			s.Reserve(m.Name, m.ID).Holder = planner.DrainHolder
		}
	}
	view := s.look(func(v *membership.View) membership.Concern { return membership.Concern{Losing: planner.Cordoned(v)} })
	drains := planner.PlanDrains(view, guards, true)

	next := slices.Clone(ns)
	for i, m := range s.Members {
		switch n := &next[i]; {
		case drains.Next != nil && drains.Next.Machine == m.Name:
			n.reserved, n.guard = true, 0
		case slices.Contains(drains.Guarded, view.Inventory.Machine(m.Name)):
			n.guard = max(n.guard, planner.GuardStarting)
		default:
			n.guard = 0
		}
		if slices.ContainsFunc(drains.Release, func(h planner.Holding) bool { return h.Machine == m.Name }) {
			next[i].reserved = false
		}
	}
	return next
}

// bears reports whether a majority is left without the machines that satisfy gone.
func (ns nodes) bears(gone func(node) bool) bool { return 2*seq.Count(ns, gone) < len(ns) }

func (ns nodes) checkPass(tally map[ending]int) error {
	next, small := ns.pass(), len(ns) <= 2
	for i, was := range ns {
		now := next[i]
		switch letGo := was.guard == planner.GuardRunning && now.guard == 0; {
		case !small && now.guard == 0 && (!now.reserved || !now.cordoned):
			return fmt.Errorf("machine %d has no guard, and no drain that was cleared", i+1)
		case letGo && was.cordoned && was.up && !next.bears(node.mayStop):
			return fmt.Errorf("the drain of machine %d may lose quorum", i+1)
		case letGo && was.cordoned:
			tally["let a drain go"]++
		case was.reserved && !now.reserved && (was.cordoned || !was.up || !small && was.guard != planner.GuardRunning):
			return fmt.Errorf("machine %d is released before it is back", i+1)
		case was.reserved && !now.reserved:
			tally["end a reservation"]++
		case was.cordoned && now.guard == planner.GuardRunning:
			tally["hold a drain up"]++
		}
	}
	return nil
}

// checkEnds requires that nothing wedges. Once every machine is up, and each drain that is
// let go finishes, all end uncordoned, with no reservation.
func (ns nodes) checkEnds() error {
	if slices.ContainsFunc(ns, func(n node) bool { return !n.up }) {
		return nil
	}
	if len(ns) > 2 && !ns.bears(func(n node) bool { return n.reserved && n.cordoned }) {
		return nil // The cluster has shrunk under these drains, and each waits for the other.
	}
	for range 4 * len(ns) {
		ns = ns.pass()
		for i := range ns {
			// One or two machines can spare none, so there the operator uncordons.
			if n := &ns[i]; n.cordoned && (n.guard != planner.GuardRunning || len(ns) <= 2) {
				n.cordoned = false
			} else if n.guard == planner.GuardStarting {
				n.guard = planner.GuardRunning
			}
		}
		if !slices.ContainsFunc(ns, func(n node) bool { return n.cordoned || n.reserved }) {
			return nil
		}
	}
	return fmt.Errorf("it wedges at %+v", ns)
}
