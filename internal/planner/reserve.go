package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file decides who may reserve a machine, and what a release takes away (rule 16).

// The history also records these, which are steps of no plan.
const (
	Reserved Action = "reserve"
	Released Action = "release"
)

// A Claim asks that a machine be cleared to go down, and count as down from then on.
type Claim struct {
	// Machine is a word for [membership.View.Resolve].
	Machine string
	Holder  string
	For     time.Duration
	// UntilReleased keeps the reservation when the member is back, for work that restarts
	// it more than once.
	UntilReleased bool
	MinTolerance  int
}

// Check says whether the machine may be reserved. Only under the lock does a yes last.
func (c Claim) Check(v *membership.View) Verdict {
	verdict := Outage{Machines: []string{c.Machine}, MinTolerance: c.MinTolerance}.Check(v)
	if _, unclear := v.Resolve(c.Machine); unclear != nil && v.AllHaveQuorum() {
		return Verdict{Refusals: []*Refusal{refuseUnclear(c.Machine, unclear)}}
	}
	if full := Unlockable(v); full != nil && len(verdict.Refusals) == 0 {
		return Verdict{Refusals: []*Refusal{{Cause: CannotReserve, Cluster: full.Cluster}}}
	}
	if !c.UntilReleased {
		verdict.Concern.Restarting = verdict.Concern.Losing
	}
	return verdict
}

// Obstacle returns what keeps the claim from being granted, if that may pass.
func (c Claim) Obstacle(v *membership.View) *Refusal {
	refusal := cmp.Or(c.Check(v).Refusals...)
	if refusal == nil || slices.Contains([]Cause{UnknownName, UnclearName, WrongInventory, WrongCluster}, refusal.Cause) {
		return nil
	}
	return refusal
}

// Reservation is what to store in a cluster, once the check has said yes.
func (c Claim) Reservation(cluster *membership.Cluster) membership.Reservation {
	v := cluster.View
	r := membership.Reservation{Cluster: cluster.ID, Holder: c.Holder, Until: v.At.Add(c.For).UTC().Round(time.Second)}
	members, _ := v.Resolve(c.Machine)
	if len(members) == 0 {
		r.Machine = v.Inventory.Machine(c.Machine).Name
		return r
	}
	r.Machine = members[0].Group.Name()
	if m := seq.Find(members, func(m *membership.MemberState) bool { return m.Cluster == cluster }); m != nil {
		if r.Member = m.ID; !c.UntilReleased {
			r.Process, r.WasDown = m.ProcessReport().Process, m.ProvedDown
		}
	}
	return r
}

// A Holding is a stored reservation, with the URL of a healthy voter of its cluster.
type Holding struct {
	membership.Reservation
	In  *membership.Cluster
	Via string
}

// Holdings returns the reservations that are stored in the clusters with quorum, and
// satisfy ok. The way to them may be a reserved member, since all of them could be.
func Holdings(v *membership.View, ok func(Holding) bool) (all []Holding) {
	for _, c := range v.Clusters {
		via := seq.Find(c.Members, (*membership.MemberState).HealthyVoter)
		if c.Leader != nil && c.Leader.Healthy() {
			via = c.Leader
		}
		if c.QuorumState != membership.HasQuorum || via == nil {
			continue
		}
		for _, r := range c.StoredReservations {
			if h := (Holding{r, c, via.URL}); ok(h) {
				all = append(all, h)
			}
		}
	}
	return all
}

// Of reports whether the reservation is of the machine that the word stands for.
func (h Holding) Of(word string) bool {
	v := h.In.View
	members, _ := v.Resolve(word)
	machine := v.Inventory.Machine(word)
	return strings.EqualFold(h.Machine, word) || machine != nil && machine.IsCalled(h.Machine) ||
		slices.ContainsFunc(members, func(m *membership.MemberState) bool { return m.Cluster == h.In && h.Covers(m) })
}

// ToRelease returns the reservations of a machine: one holder's, or if that is empty, all.
// There may be refusals beside them, since each cluster that can be read is released.
func ToRelease(v *membership.View, machine, holder string) ([]Holding, []*Refusal) {
	var refusals []*Refusal
	for _, c := range v.Clusters {
		if refusal := Unproved(c); refusal != nil {
			refusals = append(refusals, refusal)
		} else if c.ReservationsUnread != "" {
			refusals = append(refusals, &Refusal{Cause: ReservationsUnread, Cluster: c})
		}
	}
	held := Holdings(v, func(h Holding) bool { return h.Of(machine) })
	if len(held) == 0 && len(refusals) == 0 {
		if _, unclear := v.Resolve(machine); unclear != nil {
			return nil, []*Refusal{refuseUnclear(machine, unclear)}
		} else if unknown := (Outage{Machines: []string{machine}}).admitNames(v); unknown != nil {
			return nil, []*Refusal{unknown}
		}
	}
	return seq.Filter(held, func(h Holding) bool { return holder == "" || h.Holder == holder }), refusals
}
