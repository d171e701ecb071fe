package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Plan is the whole path to a goal. Only its first step may be run; then
// everything is observed and planned again.
//
// A plan with refusals may still have steps: repairs go ahead (rules 3 and 11).
type Plan struct {
	Steps    []Step
	Refusals []*Refusal
	// After is the membership that the steps end in, of each cluster that they change.
	After []membership.Roster
	// Memberless are the targets that have no member to remove.
	Memberless []string
	// Alone is set if the machine that leaves is the only member there is.
	Alone bool
	// Replaces is the machine that gets a fresh member.
	Replaces *membership.Machine
	// Consulted are the hosts whose reports the plan rests on, or lacks.
	Consulted []membership.HostRef
	// Dialled are the peer URLs that it rests on, and NeedsQuotas is set if it
	// rests on the members' quotas.
	Dialled     []membership.PeerRef
	NeedsQuotas bool
	// Skipped are the members that have too little to gain from a defragmentation.
	Skipped []*membership.MemberState
	// Unlocked is set if it goes on where an alarm denies the lock.
	Unlocked bool
	Routes   Routes
}

// Removes reports whether the plan removes that member.
func (p *Plan) Removes(ref membership.MemberRef) bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action == Remove && s.Ref() == ref })
}

func (p *Plan) has(step Step) bool { return slices.ContainsFunc(p.Steps, step.Same) }

// ChangesMembership reports whether any step is more than a stop hook, which
// every plan for the same inventory repeats.
func (p *Plan) ChangesMembership() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Reason != MachineEmpty })
}

// Concern is that of the whole plan.
func (p *Plan) Concern() membership.Concern {
	concern := membership.Concern{Hosts: p.Consulted, Dialled: p.Dialled, Quotas: p.NeedsQuotas, Lock: p.Unlocked}
	for _, s := range p.Steps {
		resting := seq.Map(s.Resting, (*membership.MemberState).Ref)
		switch {
		case s.Action == Remove, s.Action == UpdatePeer && !astray(s.Subject):
			concern.Losing = append(concern.Losing, s.Ref())
		case s.Action != Await:
			concern.Losing = append(concern.Losing, resting...)
		}
		if concern.Restarting == nil {
			concern.Restarting = resting
		}
	}
	return concern
}

// FirstConcern is that of the first machine to leave, if the plan begins with it.
func (p *Plan) FirstConcern(v *membership.View) membership.Concern {
	concern := p.Concern()
	losing := concern.Losing
	if concern.Losing = nil; len(losing) == 0 || !slices.Contains([]Action{Remove, MoveLeader, UpdatePeer}, p.Steps[0].Action) && p.Steps[0].Resting == nil {
		return concern
	}
	group := func(ref membership.MemberRef) *membership.Group { return v.Cluster(ref.Cluster).Member(ref.ID).Group }
	concern.Losing = seq.Filter(losing, func(ref membership.MemberRef) bool { return group(ref) == group(losing[0]) })
	return concern
}

// Routes gives, for each cluster that has quorum, the URL of a healthy voter
// through which to hold its lock: one that stays, if there is one (rule 7).
type Routes map[string]string

// RoutesOf returns a way into each cluster, where only leaving machines go.
func RoutesOf(v *membership.View) Routes { return routes(v, (*membership.MemberState).Leaving) }

func routes(v *membership.View, goes func(*membership.MemberState) bool) Routes {
	routes := Routes{}
	for _, c := range v.Clusters {
		if via := helpers(c.Roster(), goes); c.QuorumState == membership.HasQuorum && len(via) > 0 {
			routes[c.Spec.Name] = via[0].URL
		}
	}
	return routes
}

// helpers returns the available voters: first those that stay, and among them first
// the leader, which has been connected to the rest for longer than any newcomer.
func helpers(r membership.Roster, goes func(*membership.MemberState) bool) []*membership.MemberState {
	voters := r.Survivors().Up
	slices.SortStableFunc(voters, func(a, b *membership.MemberState) int {
		return cmp.Or(seq.TrueFirst(!goes(a), !goes(b)), seq.TrueFirst(a == r.Leader, b == r.Leader))
	})
	return voters
}
