package planner_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// TestEveryReservedState reserves each set of machines in each state with quorum. A reserved
// machine may stop at any moment, so no step and no further reservation may need one.
func TestEveryReservedState(t *testing.T) {
	endings := explore(t, *runSize, func(s state, tally map[ending]int) error {
		if !s.HasQuorum() {
			return nil
		}
		names := make([]string, len(s.inv.Machines))
		for i, machine := range s.inv.Machines {
			names[i] = machine.Name
		}
		for set := range 1 << len(names) {
			reserved := state{s.Clone(), s.inv}
			for i, name := range names {
				if set>>i&1 == 1 {
					reserved.Reserve(name, 0)
				}
			}
			if err := errors.Join(reserved.checkReservedPlan(tally), reserved.checkClaims(names, tally)); err != nil {
				return fmt.Errorf("with %v: %w", reserved.Reservations, err)
			}
		}
		return nil
	})
	if len(endings) < 4 && !t.Failed() {
		t.Errorf("only %v", endings)
	}
}

// bearsReservations reports whether quorum holds once every reserved machine has stopped.
func (s state) bearsReservations() bool {
	during := s.Clone()
	for i, m := range s.Members {
		if slices.ContainsFunc(s.Reservations, func(r membership.Reservation) bool { return r.Machine == m.Name }) {
			during.Members[i].Condition = model.Down
		}
	}
	return during.HasQuorum()
}

func (s state) checkReservedPlan(tally map[ending]int) error {
	view := s.view()
	plan := planner.Make(view, planner.Request{Progress: planner.Progress{Earlier: view}})
	if len(plan.Steps) == 0 || plan.Steps[0].Waits() {
		tally["take no step"]++
		return nil
	}
	tally[steps]++
	step := plan.Steps[0]
	if step.Action != planner.Start && (!s.bearsReservations() || !s.after(step).bearsReservations()) {
		return fmt.Errorf("%s: it needs a reserved member", step)
	}
	return errors.Join(s.checkSendable(step), verified(view, plan))
}

// checkClaims requires a yes exactly where quorum would hold, and that what is then stored
// makes the machine count as down.
func (s state) checkClaims(names []string, tally map[ending]int) error {
	for _, name := range names {
		claim := planner.Claim{Machine: name, Holder: "me"}
		view := s.look(planner.Check(claim.Check).Concern)
		refusals := claim.Check(view).Refusals
		if len(refusals) > 0 && refusals[0].Cause == planner.WrongInventory {
			continue
		}
		next := state{s.Clone(), s.inv}
		next.Reserve(name, 0)
		if yes := len(refusals) == 0; yes != next.bearsReservations() {
			return fmt.Errorf("reserve %s says %t", name, yes)
		} else if !yes {
			tally["refuse a claim"]++
			continue
		}
		tally["grant a claim"]++
		next.Reservations[len(next.Reservations)-1] = claim.Reservation(view.Clusters[0])
		if slices.ContainsFunc(next.view().AnyCalled(name), (*membership.MemberState).Available) {
			return fmt.Errorf("%s still counts once it is reserved", name)
		}
	}
	return nil
}
