package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file takes machines out of service one after another (rule 15).

// DefaultHold is how long a member must stay healthy after its turn. It is how long
// etcd itself wants a member connected before it counts on it.
const DefaultHold = 5 * time.Second

// roll lays out each machine's turn: leadership moves off it, work takes it out of
// service, and its members are awaited. It plans every turn, or none.
func (p *planner) roll(groups []*membership.Group, action Action, work func(*Step) *Refusal) {
	if p.awaitTurn(action) {
		return
	}
	at := position(seq.Map(p.view.Clusters, (*membership.Cluster).Roster))
	pending := seq.Filter(groups, func(g *membership.Group) bool { return !p.hadTurn(g, action) })
	var steps []Step
	for len(pending) > 0 {
		g := slices.MinFunc(pending, at.byRest)
		if len(steps) == 0 {
			p.resting = []*membership.Group{g}
		}
		pending = seq.Filter(pending, func(other *membership.Group) bool { return other != g })
		turn, refusal := p.turn(at, g, pending, action, work)
		// What is wrong with a cluster is said once, and what is wrong with a machine for each.
		if refusal != nil && !slices.ContainsFunc(p.plan.Refusals, func(r *Refusal) bool {
			return r.Cause == refusal.Cause && r.Cluster == refusal.Cluster && r.Machine == refusal.Machine
		}) {
			p.refuse(refusal)
		}
		steps = append(steps, turn...)
	}
	if len(p.plan.Refusals) == 0 {
		p.plan.Steps = steps
	}
}

// byRest puts first the machines that serve nobody now, and last the leaders.
func (at position) byRest(a, b *membership.Group) int {
	sound := func(g *membership.Group) bool {
		return seq.Count(g.Members, (*membership.MemberState).Healthy) == len(g.Members)
	}
	leads := func(g *membership.Group) bool {
		return slices.ContainsFunc(g.Members, func(m *membership.MemberState) bool { return at.of(m.Cluster).Leader == m })
	}
	return cmp.Or(seq.TrueFirst(!sound(a), !sound(b)), seq.TrueFirst(!leads(a), !leads(b)),
		cmp.Compare(a.Name(), b.Name()), membership.ByLabel(a.Members[0], b.Members[0]))
}

// turn returns one machine's steps, and moves the position past them.
func (p *planner) turn(at position, g *membership.Group, later []*membership.Group, action Action, work func(*Step) *Refusal) ([]Step, *Refusal) {
	first := g.Members[0]
	step := newStep(*at.of(first.Cluster), action, first, Follower)
	step.Name, step.Machine = g.Name(), g.Site()
	var steps []Step
	var refusal *Refusal
	for _, m := range g.Members {
		r := at.of(m.Cluster)
		rest := r.Survivors(m)
		downtime, denied := p.admitRest(*r, m)
		refusal = cmp.Or(refusal, denied)
		switch {
		// A leader that is being defragmented renews no lease, so it hands over even then.
		case m == r.Leader && m.URL != "" && denied == nil && (!downtime || action == Defrag && len(rest.Up) > 0):
			steps = append(steps, handOver(r, rest, func(o *membership.MemberState) bool {
				return slices.ContainsFunc(later, func(g *membership.Group) bool { return slices.Contains(g.Members, o) })
			}, LeaderStops))
			step.Reason = FormerLeader
		case !m.Healthy():
			step.Reason = NotServing
		}
		if m.HealthyVoter() && !downtime {
			step.Unchecked = append(step.Unchecked, gaps(m.Cluster, rest, m)...)
		}
		if downtime {
			step.Reason, step.Downtime = NoSpare, true
		}
		if m == first {
			step.After.Healthy, step.After.Reserved, step.FragileZones = len(rest.Up), 0, nil
		}
		step.Resting = append(step.Resting, m)
		if !m.Learner && !m.Healthy() {
			*r = r.Promoted(m) // the walk goes on only if it returns
		}
	}
	refusal = cmp.Or(refusal, work(&step))
	return append(steps, step, step.wait(*at.of(first.Cluster))), refusal
}

// admitRest checks taking m out of service, and reports whether quorum goes with it.
// That can be allowed only where no member could ever be spared.
func (p *planner) admitRest(r membership.Roster, m *membership.MemberState) (downtime bool, refusal *Refusal) {
	refusal = Outage{MinTolerance: p.req.MinTolerance}.admit(r, []*membership.MemberState{m})
	switch {
	case refusal == nil || refusal.Cause != StopLosesQuorum || r.Tally().Voters > 2:
		return false, refusal
	case !p.req.AllowDowntime:
		refusal.Cause = NeedsDowntime
	case p.req.MinTolerance > 0:
	case m.CertificateLapses():
		refusal.Cause = CannotReturn
	default:
		return true, nil
	}
	return false, refusal
}

// wait is the step that ends the turn which s began.
func (s Step) wait(r membership.Roster) Step {
	s.Action, s.Reason, s.After, s.FragileZones, s.Unchecked, s.Hosts = Await, UntilBack, r.Tally(), r.FragileZones(), nil, nil
	return s
}

func (p *planner) hadTurn(g *membership.Group, action Action) bool {
	return slices.ContainsFunc(p.req.Done, func(s Step) bool { return s.Action == action && s.serves(g) })
}

// serves reports whether a step of an earlier round was that group's.
func (s Step) serves(g *membership.Group) bool {
	if len(s.Resting) == 0 {
		return strings.EqualFold(s.Name, g.Name())
	}
	return slices.ContainsFunc(g.Members, func(m *membership.MemberState) bool {
		return slices.ContainsFunc(s.Resting, func(was *membership.MemberState) bool { return was.Ref() == m.Ref() })
	})
}
