package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// A move takes one machine out of its clusters, or brings one in. It is finished
// in all of them before the next begins.
type move struct {
	// leavers is set for a departure, and joiners for an arrival. A joiner that
	// has yet to be added has no ID.
	leavers, joiners []*membership.MemberState
}

// sortLeavers splits the unwanted members into repairs, which only ever help,
// and departures of live machines. Each comes in its preferred order (rule 3).
func (p *planner) sortLeavers() (repairs, departures []move) {
	var broken []*membership.MemberState
	for _, m := range seq.Filter(p.listed(), p.goes) {
		if m.Learner || m.ProvedDown || !m.Group.Live() && p.view.AllHaveQuorum() {
			broken = append(broken, m)
			continue
		}
		if slices.Contains(p.unconfirmed, m.Group) {
			continue // it does not begin to leave what it may not finish leaving (rule 11)
		}
		i := slices.IndexFunc(departures, func(d move) bool { return d.leavers[0].Group == m.Group })
		if i < 0 {
			i, departures = len(departures), append(departures, move{})
		}
		departures[i].leavers = append(departures[i].leavers, m)
	}

	slices.SortStableFunc(broken, func(a, b *membership.MemberState) int {
		return cmp.Or(seq.TrueFirst(a.Learner, b.Learner), seq.TrueFirst(a.ProvedDown, b.ProvedDown), byTurn(a.Group, b.Group))
	})
	for _, m := range broken {
		repairs = append(repairs, move{leavers: []*membership.MemberState{m}})
	}
	healthy := func(d move) int { return seq.Count(d.leavers, (*membership.MemberState).Healthy) }
	slices.SortStableFunc(departures, func(a, b move) int {
		return cmp.Or(cmp.Compare(healthy(a), healthy(b)), byTurn(a.leavers[0].Group, b.leavers[0].Group)) // half gone first
	})
	return repairs, departures
}

// byTurn orders machines that are equally due to leave: leaders last (rule 7),
// else whichever has been leaving for longest.
func byTurn(a, b *membership.Group) int {
	order := seq.TrueFirst(!a.Leads(), !b.Leads())
	if a.Machine != nil && b.Machine != nil {
		order = cmp.Or(order, a.Machine.LeavingSince.Compare(b.Machine.LeavingSince))
	}
	return cmp.Or(order, cmp.Compare(a.Name(), b.Name()), membership.ByLabel(a.Members[0], b.Members[0]))
}

// depart removes one machine's members, or none of them.
func (p *planner) depart(from position, d move) (position, []Step, *Refusal) {
	at := slices.Clone(from)
	var steps []Step
	for _, m := range d.leavers {
		r := at.of(m.Cluster)
		if refusal := cmp.Or(p.admitRemoval(*r, m), p.spareAgents(m)); refusal != nil {
			return nil, nil, refusal
		}
		if m == r.Leader {
			if m.Leads() && m.URL == "" {
				return nil, nil, refuseMember(LeaderUnreachable, m)
			}
			goesSoon := func(m *membership.MemberState) bool { return p.goes(m) || m.Leaving() }
			steps = append(steps, handOver(r, r.Without(m).Survivors(), goesSoon, LeaderGoes))
		}
		*r = r.Without(m)
		step := newStep(*r, Remove, m, p.unwanted[m])
		step.Via = membership.IDs(helpers(*r, p.goes))
		if m.HealthyVoter() {
			step.Unchecked = gaps(m.Cluster, r.Survivors())
		} else if m.Unwitnessed != "" {
			step.Unchecked = []Gap{{WitnessGap, m.Cluster, []*membership.MemberState{m}}}
		}
		steps = append(steps, step)
	}
	if learner := p.awaitedLearner(from, d); learner != nil {
		steps[0].Awaits, steps[0].Awaited = ForPlatformLearner, learner
	}
	return at, append(steps, p.stop(at, d.leavers[0].Machine)...), nil
}

// handOver moves leadership to a survivor with the cluster's data that could win an
// election, and if there is such a one, that stays (rule 7). Removing a leader
// instead stalls writes for an election timeout.
func handOver(r *membership.Roster, s membership.Survivors, goes func(*membership.MemberState) bool, reason Reason) Step {
	leader := r.Leader
	r.Leader = slices.MinFunc(s.Up, func(a, b *membership.MemberState) int {
		return cmp.Or(
			seq.TrueFirst(!a.Odd, !b.Odd),
			seq.TrueFirst(s.VotesFor(a) >= s.Quorum, s.VotesFor(b) >= s.Quorum),
			seq.TrueFirst(!goes(a), !goes(b)),
			cmp.Compare(s.VotesFor(b), s.VotesFor(a)))
	})
	step := newStep(*r, MoveLeader, r.Leader, reason)
	step.Subject, step.Via = leader, []membership.MemberID{leader.ID}
	return step
}

// spareAgents refuses a live removal while a newcomer's agent waits for a member.
// The removed machine's agent runs on, so the agents would outnumber the members.
func (p *planner) spareAgents(m *membership.MemberState) *Refusal {
	if !p.view.Inventory.Platform.EvictsSurplus || m.ProvedDown {
		return nil
	}
	c := m.Cluster
	vacant := c.Vacant()
	for _, agent := range p.view.Inventory.Agents {
		if !slices.ContainsFunc(c.Members, func(m *membership.MemberState) bool { return c.Spec.Names(&agent, m.Name) }) {
			vacant = append(vacant, &agent)
		}
	}
	for _, machine := range vacant {
		// A machine that this run has emptied is no newcomer: its agent never joins again.
		emptied := slices.ContainsFunc(p.req.Done, func(s Step) bool {
			return s.Action == Remove && (c.Spec.Names(machine, s.Name) || s.Machine != nil && s.Machine.Name == machine.Name)
		})
		if machine.Members[c.Spec.Name].AgentRunning && !emptied {
			return &Refusal{Cause: NewcomerRunning, Cluster: c, Member: m, Machine: machine}
		}
	}
	return nil
}

// awaitedLearner holds a live machine back while a learner that the platform
// added is still catching up. One that does not answer holds nothing (rule 6).
func (p *planner) awaitedLearner(at position, d move) *membership.MemberState {
	if p.req.Kind != Converge || p.view.Inventory.Platform.QuorateAdds {
		return nil
	}
	for _, m := range seq.Filter(d.leavers, (*membership.MemberState).HealthyVoter) {
		for _, learner := range at.of(m.Cluster).Members {
			if learner.Learner && learner.Healthy() && !learner.CaughtUp() {
				return learner
			}
		}
	}
	return nil
}
