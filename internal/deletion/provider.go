package deletion

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file is about platforms whose own controller, the provider, removes a
// machine's member once quorate's hook is off it.

// providerPatience is how long after a deletion a provider that cannot be expected
// to act is still given the chance.
const providerPatience = 45 * time.Second

// CheckHandOver says whether the machine of that name may be left to its
// provider now, and if so returns it.
func CheckHandOver(v *membership.View, name string, req planner.Request) (*membership.Machine, planner.Verdict) {
	refusal := &planner.Refusal{Cause: planner.NotItsTurn, Name: name}
	s := NewSchedule(v, req)
	for _, d := range s.Departures {
		switch {
		case d.Machine.Name != name:
		case d.Action == HandOver:
			own := func(step planner.Step) bool {
				return step.Action == planner.MoveLeader && step.Subject.Leads() && step.Subject.Machine == d.Machine
			}
			return d.Machine, planner.Verdict{HandOvers: seq.Filter(d.removal.Steps, own), Concern: s.Concern(), Routes: planner.RoutesOf(v)}
		default:
			refusal = cmp.Or(d.Refusal, refusal)
		}
	}
	return nil, planner.Verdict{Refusals: []*planner.Refusal{refusal}}
}

// recallFirst postpones a hand-over while another machine has yet to be taken
// back, so that the provider never has two.
func (s *Schedule) recallFirst() {
	recalled := slices.IndexFunc(s.Departures, func(d Departure) bool { return d.Action == TakeBack })
	for i, d := range s.Departures {
		if recalled >= 0 && d.Action == HandOver && d.Machine.Deletion.Hook.Holds() {
			s.Departures[i].Action, s.Departures[i].Awaits = Hold, &Wait{Kind: Recall, Machine: s.Departures[recalled].Machine}
		}
	}
}

// providerAwaits is the wait for an older deletion, which the provider would serve
// before it got to queue[i], by when today's verdict would be stale.
func providerAwaits(queue []*membership.Machine, i int, live []*membership.Machine) *Wait {
	older := seq.Find(queue[:i], func(m *membership.Machine) bool { return m.State != membership.Leaving || slices.Contains(live, m) })
	if older == nil || !queue[i].ProviderRemoves() {
		return nil
	}
	return &Wait{Kind: OlderDeletion, Machine: older}
}

// providerStalls reports whether the provider has had a machine and can never take
// it: with two of three machines deleted, it sees no majority for either removal.
func providerStalls(v *membership.View, queue []*membership.Machine, m *membership.Machine) bool {
	if !m.Deletion.ProviderDiscounts || m.Deletion.Hook.Holds() || v.At.Sub(m.LeavingSince) < providerPatience {
		return false
	}
	served := seq.Find(queue, (*membership.Machine).ProviderRemoves)
	return slices.ContainsFunc(v.Clusters, func(c *membership.Cluster) bool {
		rest := seq.Filter(c.Roster().Voters(), func(o *membership.MemberState) bool { return o.Machine != served })
		staying := seq.Count(rest, func(o *membership.MemberState) bool {
			return o.Healthy() && (o.Machine == nil || o.Machine.Deletion == nil)
		})
		return !membership.Tally{Voters: len(rest), Healthy: staying}.HasMajority()
	})
}
