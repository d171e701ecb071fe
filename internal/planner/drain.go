package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file decides which Nodes may be drained. A drain cordons its Node and then waits for
// the Node's guard, a Pod that cannot be evicted. The guard goes once the machine is
// reserved, and is back before the reservation ends.

const (
	// DrainHolder holds the reservations of cordoned Nodes.
	DrainHolder = "drain-guard"
	// drainReservation is how long one outlives the controller that renews it.
	drainReservation = time.Hour
)

// Guard is the state of a Node's guard.
type Guard int

// Only a guard that runs holds a drain up. The zero Guard is none.
const (
	GuardStarting Guard = iota + 1
	GuardRunning
)

// Drains is what to do about the cordoned Nodes in one view.
type Drains struct {
	// Guarded are the machines that must have a guard. No other may.
	Guarded []*membership.Machine
	// Next is for one of them. If it is granted, that machine's guard goes.
	Next *Claim
	// Held are the drains that must wait.
	Held           []HeldDrain
	Renew, Release []Holding
	// Pending is set while something is awaited.
	Pending bool
}

// A HeldDrain is a cordoned machine that cannot be spared.
type HeldDrain struct {
	Machine *membership.Machine
	Refusal *Refusal
	// Last is set if the machine has no guard once it is uncordoned.
	Last bool
}

// PlanDrains takes the guards by machine name. If they are not enabled, it only ends the
// reservations of machines that are back; the others expire.
func PlanDrains(v *membership.View, guards map[string]Guard, enabled bool) (d Drains) {
	own := Holdings(v, func(h Holding) bool { return h.Holder == DrainHolder })
	var asking []*membership.Machine
	for _, machine := range v.Machines() {
		held, guard := seq.Filter(own, func(h Holding) bool { return h.Machine == machine.Name }), guards[machine.Name]
		guarded := enabled && needsGuard(v, machine, guard)
		serves := !slices.ContainsFunc(v.MembersOn(machine), func(m *membership.MemberState) bool { return !serving(m) })
		switch {
		case !machine.Cordoned && serves && (guard == GuardRunning || !guarded):
			d.Release = append(d.Release, held...)
		case guarded:
			d.Renew = append(d.Renew, held...)
		}
		reserved := seq.Count(held, func(h Holding) bool { return h.Cluster == h.In.ID }) == len(v.Clusters)
		if !guarded || machine.Cordoned && reserved && guard == 0 && stillSpared(v, machine) {
			continue
		}
		d.Guarded = append(d.Guarded, machine)
		d.Pending = d.Pending || machine.Cordoned || len(held) > 0 || guard != GuardRunning
		if machine.Cordoned {
			asking = append(asking, machine)
		}
	}
	// A Node may be deleted while its etcd runs on, and is still to be stopped.
	d.Release = append(d.Release, seq.Filter(own, func(h Holding) bool {
		return v.Inventory.Machine(h.Machine) == nil && !slices.ContainsFunc(h.In.Members, h.Covers)
	})...)
	d.pick(v, asking, guards)
	return d
}

// small reports whether the control plane can never spare a member, so that its drains
// would wait for ever.
func small(v *membership.View) bool {
	return len(v.Machines()) <= 2 && !slices.ContainsFunc(v.Clusters, func(c *membership.Cluster) bool { return c.Tally().Voters > 2 })
}

// needsGuard keeps a small control plane's guard while that size is not proved, and while
// it holds up a drain that began before the control plane shrank.
func needsGuard(v *membership.View, machine *membership.Machine, guard Guard) bool {
	return !small(v) || guard != 0 && (machine.Cordoned || !v.AllHaveQuorum())
}

// stillSpared reports whether a drain that was let go would be again. A Node can be cordoned
// long before it is drained.
func stillSpared(v *membership.View, machine *membership.Machine) bool {
	return !v.HasHealthyVoterOn(machine) || len(drainClaim(machine).Check(v).Refusals) == 0
}

func drainClaim(machine *membership.Machine) Claim {
	return Claim{Machine: machine.Name, Holder: DrainHolder, For: drainReservation, UntilReleased: true}
}

// pick chooses the next drain. One that no guard holds up is under way already, and a
// dead machine's costs nothing.
func (d *Drains) pick(v *membership.View, asking []*membership.Machine, guards map[string]Guard) {
	live := func(m *membership.Machine) bool {
		return slices.ContainsFunc(v.MembersOn(m), (*membership.MemberState).Available)
	}
	slices.SortStableFunc(asking, func(a, b *membership.Machine) int {
		return cmp.Or(seq.TrueFirst(guards[a.Name] != GuardRunning, guards[b.Name] != GuardRunning), seq.TrueFirst(!live(a), !live(b)))
	})
	var underWay []string
	for _, machine := range asking {
		claim := drainClaim(machine)
		refusal := cmp.Or(claim.Check(v).Refusals...)
		if guards[machine.Name] != GuardRunning {
			underWay = append(underWay, machine.Name)
		} else if refusal == nil && len(underWay) > 0 && v.HasHealthyVoterOn(machine) {
			// Those may stop too, though they were refused a reservation.
			refusal = cmp.Or(Outage{Machines: append(slices.Clip(underWay), machine.Name)}.Check(v).Refusals...)
		}
		if refusal != nil {
			d.Held = append(d.Held, HeldDrain{machine, refusal, small(v)})
		} else if d.Next == nil {
			d.Next = &claim
		}
	}
}

// Cordoned returns the members whose drains a look must have the evidence for.
func Cordoned(v *membership.View) []membership.MemberRef {
	return seq.Map(v.Members(func(m *membership.MemberState) bool { return m.Machine != nil && m.Machine.Cordoned }), (*membership.MemberState).Ref)
}
