package deletion

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Action is what is to happen now to a leaving machine.
type Action string

const (
	// Hold leaves the machine and its members as they are.
	Hold Action = "hold"
	// RemoveMember means that the schedule's plan removes a member of the machine.
	RemoveMember Action = "remove-member"
	// HandOver leaves a live member, which is safe to remove, to the provider.
	HandOver Action = "hand-over"
	// TakeBack undoes a HandOver that is no longer safe or is out of turn.
	TakeBack Action = "take-back"
	// Release lets the machine go: it is proved to hold no member.
	Release Action = "release"
)

// Departure is the action for one leaving machine.
type Departure struct {
	Machine *membership.Machine
	Action  Action
	// For Hold and TakeBack, one of these says why.
	Refusal *planner.Refusal
	Awaits  *Wait
	// removal is the plan that would take a live machine out.
	removal planner.Plan
}

// Wait is what must happen before it is a machine's turn.
type Wait struct {
	Kind WaitKind
	// Step is set for Repair and Learner, and Machine for the others.
	Step    planner.Step
	Machine *membership.Machine
}

// WaitKind says what a [Wait] is for.
type WaitKind int

// A machine waits for a repair, for a learner to catch up, or for another machine:
// one whose member goes first, that was deleted first, or that must be held again.
const (
	Repair WaitKind = iota + 1
	Learner
	OtherRemoval
	OlderDeletion
	Recall
)

// Schedule is what an unattended actor may do in one view.
type Schedule struct {
	// Request is the one to carry out, and Plan its plan: every repair that is
	// due, or else the removal of at most one live machine.
	Request planner.Request
	Plan    planner.Plan
	// Departures has an entry for each leaving machine, in the order of their turns.
	Departures []Departure
}

// NewSchedule takes leaving machines one at a time: dead ones first, then the oldest
// deletion. [planner.Make] refuses a goal that cannot be reached whole, which suits
// a person; with nobody there, what can safely be done is done.
func NewSchedule(v *membership.View, req planner.Request) Schedule {
	req.Unattended, req.Spared, req.Confirmed = true, nil, nil
	queue := inTurn(v)
	live := seq.Filter(queue, func(m *membership.Machine) bool {
		return m.State == membership.Leaving && v.HasHealthyVoterOn(m)
	})
	taking := func(machines ...*membership.Machine) planner.Request {
		narrowed := req
		for _, m := range live {
			if !slices.Contains(machines, m) {
				narrowed.Spared = append(narrowed.Spared, m.Name)
			}
		}
		return narrowed
	}

	s := Schedule{Request: taking()}
	s.Plan = planner.Make(v, s.Request)
	for _, m := range queue {
		if m.State == membership.Leaving && !slices.Contains(live, m) {
			s.Departures = append(s.Departures, judgeIdle(v, m, &s.Plan))
		}
	}

	// These may lose their members at any moment, whatever is decided here.
	loose := seq.Filter(live, func(m *membership.Machine) bool { return m.Deletion != nil && m.Deletion.Hook != membership.Hooked })
	var awaits *Wait
	if len(s.Plan.Steps) > 0 {
		awaits = &Wait{Kind: Repair, Step: s.Plan.Steps[0]}
	}
	for i, m := range queue {
		if !slices.Contains(live, m) {
			continue
		}
		d := Departure{Machine: m, Action: Hold, Awaits: cmp.Or(awaits, providerAwaits(queue, i, live))}
		if d.Awaits == nil {
			d = judgeLive(m, planner.Make(v, taking(append(slices.Clone(loose), m)...)))
		}
		if d.Action == HandOver && providerStalls(v, queue, m) {
			d.Action = RemoveMember
		}
		switch {
		case d.Action == RemoveMember:
			s.Request = taking(m)
			s.Plan = planner.Make(v, s.Request)
		case d.Action == Hold && m.ProviderRemoves() && m.Deletion.Hook == membership.HandedOver:
			d.Action = TakeBack
		}
		if awaits == nil && (d.Action == RemoveMember || m.ProviderRemoves()) {
			awaits = &Wait{Kind: OtherRemoval, Machine: m}
		}
		s.Departures = append(s.Departures, d)
	}
	s.recallFirst()
	return s
}

// Concern is that of every removal that the schedule makes or leaves to the provider.
func (s *Schedule) Concern() membership.Concern {
	concern := s.Plan.Concern()
	for _, d := range s.Departures {
		concern.Losing = append(concern.Losing, d.removal.Concern().Losing...)
	}
	return concern
}

// Next is the plan for one round of an unattended run. It decides afresh whose turn
// it is, and stops where that is not what the run set out to do.
func Next(v *membership.View, req planner.Request) (planner.Plan, membership.Concern) {
	s := NewSchedule(v, req)
	unconfirmed := slices.IndexFunc(s.Plan.Steps, func(step planner.Step) bool {
		return req.Confirmed != nil && step.Action == planner.Remove && !req.Confirmed.Removes(step.Ref())
	})
	if unconfirmed > 0 && s.Plan.Steps[unconfirmed-1].Action == planner.MoveLeader {
		unconfirmed--
	}
	if unconfirmed >= 0 {
		s.Plan.Steps = s.Plan.Steps[:unconfirmed]
	}
	if len(s.Plan.Steps) == 0 {
		return s.Plan, membership.Concern{}
	}
	return s.Plan, s.Concern()
}

// inTurn returns the machines that are leaving or soon will be, in turn.
func inTurn(v *membership.View) []*membership.Machine {
	queue := seq.Filter(v.Machines(), func(m *membership.Machine) bool { return m.State == membership.Leaving || m.Deletion != nil })
	// Nothing keeps a doomed machine from being destroyed under its member.
	doomed := func(m *membership.Machine) bool {
		return m.State == membership.Leaving && m.Deletion != nil && !m.Deletion.Hook.Holds() && !m.Deletion.ProviderHook
	}
	lastAmongEquals := func(m *membership.Machine) bool {
		return !m.ProviderRemoves() && slices.ContainsFunc(v.MembersOn(m), (*membership.MemberState).Leads) // rule 7
	}
	slices.SortStableFunc(queue, func(a, b *membership.Machine) int {
		return cmp.Or(seq.TrueFirst(doomed(a), doomed(b)), a.LeavingSince.Compare(b.LeavingSince), seq.TrueFirst(!lastAmongEquals(a), !lastAmongEquals(b)))
	})
	return queue
}

// judgeLive judges a live machine by the plan that would take it out.
func judgeLive(m *membership.Machine, plan planner.Plan) Departure {
	d := Departure{Machine: m, Action: Hold, removal: plan}
	switch {
	case len(plan.Refusals) > 0:
		d.Refusal = plan.Refusals[0]
	case len(plan.Steps) == 0:
		d.Refusal = &planner.Refusal{Cause: planner.NotItsTurn, Name: m.Name}
	case plan.Steps[0].Waits():
		d.Awaits = &Wait{Kind: Learner, Step: plan.Steps[0]}
	case m.ProviderRemoves():
		d.Action = HandOver
	default:
		d.Action = RemoveMember
	}
	return d
}

// judgeIdle judges a leaving machine that is no healthy voter anywhere.
func judgeIdle(v *membership.View, m *membership.Machine, repairs *planner.Plan) Departure {
	members := v.MembersOn(m)
	if slices.ContainsFunc(members, func(member *membership.MemberState) bool { return repairs.Removes(member.Ref()) }) {
		return Departure{Machine: m, Action: RemoveMember}
	}
	d := Departure{Machine: m, Action: Hold, Refusal: cmp.Or(append(preconditions(v), mayServe(v, m))...)}
	switch {
	case d.Refusal != nil:
	case len(members) == 0:
		d.Action = Release
	case len(repairs.Refusals) > 0:
		d.Refusal = repairs.Refusals[0]
	default:
		d.Refusal = stillMember(m.Name, members)
	}
	return d
}
