package membership

import (
	"cmp"
	"slices"
	"time"
)

// providerPatience is how long after a deletion a provider that cannot be expected
// to act is still given the chance.
const providerPatience = 45 * time.Second

// Fate is what is to happen now to a leaving machine.
type Fate string

const (
	// Hold leaves the machine and its members as they are.
	Hold Fate = "hold"
	// Vacate means that the turn's plan removes a member of the machine.
	Vacate Fate = "vacate"
	// HandOver leaves a live member, which is safe to remove, to the provider.
	HandOver Fate = "hand-over"
	// TakeBack undoes a HandOver that is no longer safe or is out of turn.
	TakeBack Fate = "take-back"
	// Release lets the machine go: it is proved to hold no member.
	Release Fate = "release"
)

// Departure is the fate of one leaving machine.
type Departure struct {
	Machine *Machine
	Fate    Fate
	// For Hold and TakeBack, either Refusal says why, or Awaits completes
	// "waiting for".
	Refusal *Refusal
	Awaits  string
	// removal is the plan that would take a live machine out.
	removal Plan
}

// Turn is what an unattended actor may do in one view.
type Turn struct {
	// Request is the one to carry out, and Plan its plan: every repair that is
	// due, or else the removal of at most one live machine.
	Request Request
	Plan    Plan
	// Departures has an entry for each leaving machine, in the order of their turns.
	Departures []Departure
}

// Turn takes leaving machines one at a time: dead ones first, then the oldest
// deletion. [View.Plan] refuses a goal that cannot be reached whole, which suits
// a person; with nobody there, what can safely be done is done.
func (v *View) Turn(req Request) Turn {
	req.Unattended, req.Spared, req.Confirmed = true, nil, nil
	queue := v.deletionQueue()
	live := filter(queue, func(m *Machine) bool {
		return m.State == Leaving && slices.ContainsFunc(v.membersOn(m), (*MemberState).healthyVoter)
	})
	taking := func(machines ...*Machine) Request {
		narrowed := req
		for _, m := range live {
			if !slices.Contains(machines, m) {
				narrowed.Spared = append(narrowed.Spared, m.Name)
			}
		}
		return narrowed
	}

	turn := Turn{Request: taking()}
	turn.Plan = v.Plan(turn.Request)
	for _, m := range queue {
		if m.State == Leaving && !slices.Contains(live, m) {
			turn.Departures = append(turn.Departures, v.spent(m, &turn.Plan))
		}
	}

	// These may lose their members at any moment, whatever is decided here.
	loose := filter(live, func(m *Machine) bool { return m.Deletion != nil && m.Deletion.Hook != Hooked })
	var awaits string
	if len(turn.Plan.Steps) > 0 {
		awaits = "the repair that comes first: " + turn.Plan.Steps[0].String()
	}
	for i, m := range queue {
		if !slices.Contains(live, m) {
			continue
		}
		d := Departure{Machine: m, Fate: Hold, Awaits: awaits}
		if d.Awaits == "" {
			d.Awaits = providerAwaits(queue, i, live)
		}
		if d.Awaits == "" {
			d = liveFate(m, v.Plan(taking(append(slices.Clone(loose), m)...)))
		}
		if d.Fate == HandOver && v.providerStalls(queue, m) {
			d.Fate = Vacate
		}
		switch {
		case d.Fate == Vacate:
			turn.Request = taking(m)
			turn.Plan = v.Plan(turn.Request)
		case d.Fate == Hold && m.providerRemoves() && m.Deletion.Hook == HandedOver:
			d.Fate = TakeBack
		}
		if awaits == "" && (d.Fate == Vacate || m.providerRemoves()) {
			awaits = "the member of " + m.Name + " to be removed first"
		}
		turn.Departures = append(turn.Departures, d)
	}
	turn.recallFirst()
	return turn
}

// Concern is that of every removal that the turn makes or leaves to the provider.
func (t *Turn) Concern() Concern {
	concern := t.Plan.Concern()
	for _, d := range t.Departures {
		concern.Losing = append(concern.Losing, d.removal.Concern().Losing...)
	}
	return concern
}

// Next is the plan for one round of a run. An unattended run decides afresh in each
// round whose turn it is, and ends when that is not what it set out to do.
func (v *View) Next(req Request) (Plan, Concern) {
	if !req.Unattended {
		plan := v.Plan(req)
		return plan, v.nextConcern(plan)
	}
	turn := v.Turn(req)
	unconfirmed := slices.IndexFunc(turn.Plan.Steps, func(s Step) bool {
		return req.Confirmed != nil && s.Action == Remove && !req.Confirmed.Removes(MemberRef{s.Cluster, s.Member})
	})
	if unconfirmed >= 0 {
		turn.Plan.Steps = turn.Plan.Steps[:unconfirmed]
		if unconfirmed > 0 && turn.Plan.Steps[unconfirmed-1].Action == MoveLeader {
			turn.Plan.Steps = turn.Plan.Steps[:unconfirmed-1]
		}
	}
	if len(turn.Plan.Steps) == 0 {
		return turn.Plan, Concern{}
	}
	return turn.Plan, turn.Concern()
}

// recallFirst postpones a hand-over while another machine has yet to be taken
// back, so that the provider never has two.
func (t *Turn) recallFirst() {
	recalled := slices.IndexFunc(t.Departures, func(d Departure) bool { return d.Fate == TakeBack })
	for i, d := range t.Departures {
		if recalled >= 0 && d.Fate == HandOver && d.Machine.Deletion.Hook.Holds() {
			t.Departures[i].Fate, t.Departures[i].Awaits = Hold, t.Departures[recalled].Machine.Name+" to be held again"
		}
	}
}

// deletionQueue returns the machines that are leaving or soon will be, in turn.
func (v *View) deletionQueue() []*Machine {
	var queue []*Machine
	for i := range v.Inventory.Machines {
		if m := &v.Inventory.Machines[i]; m.State == Leaving || m.Deletion != nil {
			queue = append(queue, m)
		}
	}
	// Nothing keeps a doomed machine from being destroyed under its member.
	doomed := func(m *Machine) bool {
		return m.State == Leaving && m.Deletion != nil && !m.Deletion.Hook.Holds() && !m.Deletion.ProviderHook
	}
	lastAmongEquals := func(m *Machine) bool {
		return !m.providerRemoves() && slices.ContainsFunc(v.membersOn(m), (*MemberState).leads) // rule 7
	}
	slices.SortStableFunc(queue, func(a, b *Machine) int {
		return cmp.Or(trueFirst(doomed(a), doomed(b)), a.LeavingSince.Compare(b.LeavingSince), trueFirst(!lastAmongEquals(a), !lastAmongEquals(b)))
	})
	return queue
}

// providerAwaits names the older deletion that the provider would wait for
// before it got to queue[i], by when today's verdict would be stale.
func providerAwaits(queue []*Machine, i int, live []*Machine) string {
	older := find(queue[:i], func(m *Machine) bool { return m.State != Leaving || slices.Contains(live, m) })
	if older == nil || !queue[i].providerRemoves() {
		return ""
	}
	return older.Name + ", which was deleted first"
}

// providerStalls reports whether the provider has had a machine and can never take
// it: with two of three machines deleted, it sees no majority for either removal.
func (v *View) providerStalls(queue []*Machine, m *Machine) bool {
	if !m.Deletion.ProviderDiscounts || m.Deletion.Hook.Holds() || v.At.Sub(m.LeavingSince) < providerPatience {
		return false
	}
	served := find(queue, (*Machine).providerRemoves)
	return slices.ContainsFunc(v.Clusters, func(c *Cluster) bool {
		rest := filter(c.roster().voters(), func(o *MemberState) bool { return o.Machine != served })
		staying := count(rest, func(o *MemberState) bool { return o.healthy() && (o.Machine == nil || o.Machine.Deletion == nil) })
		return !Tally{Voters: len(rest), Healthy: staying}.HasMajority()
	})
}

// liveFate judges a live machine by the plan that would take it out.
func liveFate(m *Machine, plan Plan) Departure {
	d := Departure{Machine: m, Fate: Hold, removal: plan}
	switch {
	case len(plan.Refusals) > 0:
		d.Refusal = plan.Refusals[0]
	case plan.Steps[0].Awaits != "":
		d.Awaits = plan.Steps[0].Awaits
	case m.providerRemoves():
		d.Fate = HandOver
	default:
		d.Fate = Vacate
	}
	return d
}

// spent judges a leaving machine that is no healthy voter anywhere.
func (v *View) spent(m *Machine, repairs *Plan) Departure {
	d := Departure{Machine: m, Fate: Hold}
	members := v.membersOn(m)
	if slices.ContainsFunc(members, func(member *MemberState) bool { return repairs.Removes(member.Ref()) }) {
		d.Fate = Vacate
		return d
	}
	for _, c := range v.Clusters {
		d.Refusal = cmp.Or(d.Refusal, v.unaccountable(c))
	}
	switch d.Refusal = cmp.Or(d.Refusal, v.mayServe(m)); {
	case d.Refusal != nil:
	case len(members) == 0:
		d.Fate = Release
	case len(repairs.Refusals) > 0:
		d.Refusal = repairs.Refusals[0]
	default:
		d.Refusal = v.stillMember(m.Name, members)
	}
	return d
}

// membersOn returns the members that clearly are the machine's.
func (v *View) membersOn(machine *Machine) []*MemberState {
	var members []*MemberState
	for _, c := range v.Clusters {
		members = append(members, filter(c.Members, func(m *MemberState) bool { return m.Machine == machine })...)
	}
	return members
}

// CheckHandOver says whether the machine of that name may be left to its
// provider now, and if so returns it.
func (v *View) CheckHandOver(name string, req Request) (*Machine, Verdict) {
	refusal := &Refusal{Outcome: Refused, Code: CodeNotConfirmed, Summary: "it is no longer the turn of " + name}
	turn := v.Turn(req)
	for _, d := range turn.Departures {
		switch {
		case d.Machine.Name != name:
		case d.Fate == HandOver:
			return d.Machine, Verdict{
				HandOvers: filter(d.removal.Steps, func(s Step) bool { return s.Action == MoveLeader && v.leadsFrom(s, d.Machine) }),
				Unchecked: d.removal.Unchecked(), Concern: turn.Concern(), Routes: v.Routes(),
			}
		default:
			refusal = cmp.Or(d.Refusal, refusal)
		}
	}
	return nil, Verdict{Refusals: Refusals{refusal}}
}

// leadsFrom reports whether a step takes the leadership off that machine.
func (v *View) leadsFrom(step Step, machine *Machine) bool {
	leader := v.Cluster(step.Cluster).Leader
	return leader.Machine == machine && step.Via[0] == leader.ID
}
