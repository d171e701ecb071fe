package membership

import (
	"cmp"
	"fmt"
	"slices"
)

// A move takes one machine out of its clusters, or brings one in. It is finished
// in all of them before the next begins.
type move struct {
	// leavers is set for a departure, and joiners for an arrival. A joiner that
	// has yet to be added has no ID.
	leavers, joiners []*MemberState
}

// sortLeavers splits the unwanted members into repairs, which only ever help,
// and departures of live machines. Each comes in its preferred order (rule 3).
func (p *planner) sortLeavers() (repairs, departures []move) {
	var broken []*MemberState
	p.eachMember(func(m *MemberState) {
		switch {
		case !p.goes(m):
		case m.Learner || m.Silent || !m.group.live() && p.view.allHaveQuorum():
			broken = append(broken, m)
		default:
			i := slices.IndexFunc(departures, func(d move) bool { return d.leavers[0].group == m.group })
			if i < 0 {
				i, departures = len(departures), append(departures, move{})
			}
			departures[i].leavers = append(departures[i].leavers, m)
		}
	})

	slices.SortStableFunc(broken, func(a, b *MemberState) int {
		return cmp.Or(trueFirst(a.Learner, b.Learner), trueFirst(a.Silent, b.Silent), byTurn(a.group, b.group))
	})
	for _, m := range broken {
		repairs = append(repairs, move{leavers: []*MemberState{m}})
	}
	slices.SortStableFunc(departures, func(a, b move) int {
		return cmp.Or(
			cmp.Compare(count(a.leavers, (*MemberState).healthy), count(b.leavers, (*MemberState).healthy)), // half gone first
			byTurn(a.leavers[0].group, b.leavers[0].group))
	})
	return repairs, departures
}

// byTurn orders machines that are equally due to leave: leaders last (rule 7),
// else whichever has been leaving for longest.
func byTurn(a, b *group) int {
	order := trueFirst(!a.leads(), !b.leads())
	if a.machine != nil && b.machine != nil {
		order = cmp.Or(order, a.machine.LeavingSince.Compare(b.machine.LeavingSince))
	}
	return cmp.Or(order, cmp.Compare(a.name(), b.name()), byLabel(a.members[0], b.members[0]))
}

// depart removes one machine's members, or none of them.
func (p *planner) depart(from position, d move) (position, []Step, *Refusal) {
	at := slices.Clone(from)
	var steps []Step
	for _, m := range d.leavers {
		r := at.of(m.cluster)
		if refusal := cmp.Or(p.admitRemoval(*r, m), p.spareAgents(m)); refusal != nil {
			return nil, nil, refusal
		}
		if m == r.leader {
			step, refusal := p.handOver(r)
			if refusal != nil {
				return nil, nil, refusal
			}
			steps = append(steps, step)
		}
		*r = r.without(m)
		step := r.step(Remove, m, p.unwanted[m])
		step.Via, step.Unchecked = ids(r.helpers(p.goes)), m.uncheckedRemoval(*r)
		steps = append(steps, step)
	}
	if awaits := p.awaitedLearner(from, d); awaits != "" {
		steps[0].Awaits, steps[0].Yields = awaits, true
	}
	return at, append(steps, p.stop(at, d.leavers[0].Machine)...), nil
}

// handOver moves leadership to a healthy voter, one that stays if there is one
// (rule 7). Removing a leader instead stalls writes for an election timeout.
func (p *planner) handOver(r *roster) (Step, *Refusal) {
	c, leader := r.cluster, r.leader
	if leader.leads() && leader.URL == "" {
		return Step{}, c.refuse(CodeLeaderUnreachable, leader, "%s leads %s and cannot be asked to hand over", leader.Label(), c.Spec.Name).
			because("%s", leader.condition()).
			mend(Remedy{Text: "Stop etcd on it, so that the others elect a leader, and run this again"})
	}
	goesSoon := func(m *MemberState) bool { return p.goes(m) || m.leaving() }
	// admitRemoval found a healthy majority without it.
	return r.handOver(r.without(leader).remainder().successor(goesSoon), "go"), nil
}

// handOver makes successor the leader, because the present one is to go or stop.
func (r *roster) handOver(successor *MemberState, fate string) Step {
	leader := r.leader
	r.leader = successor
	step := r.step(MoveLeader, successor, leader.Label()+" leads and is to "+fate)
	step.Via = []MemberID{leader.ID}
	return step
}

// uncheckedRemoval says what could not be checked before the member's removal.
func (m *MemberState) uncheckedRemoval(rest roster) []string {
	switch {
	case m.healthyVoter():
		return rest.remainder().unchecked()
	case m.unwitnessed != "":
		return []string{fmt.Sprintf("whether the leader of %s still hears from %s (%s); only its silence from here shows that it is dead", m.Ref().Cluster, m.Label(), m.unwitnessed)}
	}
	return nil
}

// spareAgents refuses a live removal while a newcomer's agent waits for a seat.
// The removed machine's agent runs on, so the agents would outnumber the members.
func (p *planner) spareAgents(m *MemberState) *Refusal {
	if !p.view.Inventory.Platform.EvictsSurplus || m.Silent {
		return nil
	}
	c := m.cluster
	vacant := p.view.vacant(c)
	for _, agent := range p.view.Inventory.Agents {
		if !slices.ContainsFunc(c.Members, func(m *MemberState) bool { return c.Spec.names(&agent, m.Name) }) {
			vacant = append(vacant, &agent)
		}
	}
	for _, machine := range vacant {
		// A machine that this run has emptied is no newcomer: its agent is never seated again.
		emptied := slices.ContainsFunc(p.req.Done, func(s Step) bool {
			return s.Action == Remove && (c.Spec.names(machine, s.Name) || s.Machine != nil && s.Machine.Name == machine.Name)
		})
		if machine.Seats[c.Spec.Name].AgentRunning && !emptied {
			return c.refuse(CodeNewcomerRunning, m, "%s cannot leave %s while the manager of %s is running", m.Label(), c.Spec.Name, machine.Name).
				because("%s would join at once, the managers would outnumber the members, and they would evict an arbitrary one", machine.Name).
				mend(Remedy{Text: fmt.Sprintf("Stop %s and let its manager expire, then run this again. Start it only once %s is removed and stopped", machine.Name, m.Label())})
		}
	}
	return nil
}

// awaitedLearner holds a live machine back while a learner that the platform
// added is still catching up. One that does not answer holds nothing (rule 6).
func (p *planner) awaitedLearner(at position, d move) string {
	if p.req.Goal != Converge || p.view.Inventory.Platform.QuorateAdds {
		return ""
	}
	for _, m := range filter(d.leavers, (*MemberState).healthyVoter) {
		for _, learner := range at.of(m.cluster).members {
			if learner.Learner && learner.healthy() && !learner.caughtUp() {
				return learner.catchingUp()
			}
		}
	}
	return ""
}
