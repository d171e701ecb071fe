package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// arrivals returns a move for each machine that quorate is to make a voter of,
// those that are furthest along first.
func (p *planner) arrivals() []move {
	if !p.view.Inventory.Platform.QuorateAdds || p.req.Kind != Converge && p.req.Kind != Join {
		return nil
	}
	var moves []move
	for _, machine := range p.view.Machines() {
		if machine.State == membership.Leaving || p.req.Kind == Join && !strings.EqualFold(machine.Name, p.req.Self.Name) {
			continue
		}
		var a move
		for _, c := range seq.Filter(p.view.Clusters, p.req.covers) {
			if m := c.MemberOn(machine); m != nil && m.Learner {
				a.joiners = append(a.joiners, m)
			} else if len(c.MaybeOn(machine)) == 0 {
				a.joiners = append(a.joiners, newcomer(c, machine))
			}
		}
		if len(a.joiners) > 0 {
			moves = append(moves, a)
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int {
		return cmp.Or(
			seq.TrueFirst(p.progressing(a.joiners[0]), p.progressing(b.joiners[0])),
			seq.TrueFirst(a.joiners[0].CaughtUp(), b.joiners[0].CaughtUp()),
			seq.TrueFirst(p.begun(a), p.begun(b)),
			cmp.Compare(a.joiners[0].Machine.Name, b.joiners[0].Machine.Name))
	})
	return moves
}

// newcomer stands for a machine's member before it is added.
func newcomer(c *membership.Cluster, machine *membership.Machine) *membership.MemberState {
	return &membership.MemberState{
		Member: membership.Member{Learner: true}, Health: membership.Unstarted, ProvedDown: true, Machine: machine, Cluster: c,
		Reservations: seq.Filter(c.ReservationsOf(machine), func(r membership.Reservation) bool { return !r.EndsOnReturn() }),
	}
}

// begun reports whether an arriving machine is in some cluster already.
func (p *planner) begun(a move) bool {
	return len(a.joiners) < seq.Count(p.view.Clusters, p.req.covers) ||
		slices.ContainsFunc(a.joiners, func(m *membership.MemberState) bool { return m.ID != 0 })
}

// arrive makes one machine a voter of each cluster in turn (rule 6).
func (p *planner) arrive(from position, a move) (position, []Step, *Refusal) {
	at := slices.Clone(from)
	var steps []Step
	for _, m := range a.joiners {
		if !p.confirmsArrival(m) {
			return nil, nil, &Refusal{Cause: NotConfirmed, Cluster: m.Cluster, Machine: m.Machine}
		}
		r := at.of(m.Cluster)
		readying, refusal := p.ready(*r, m)
		if refusal != nil {
			return nil, nil, refusal
		}
		steps = append(steps, readying...)
		if m.ID == 0 {
			step, refusal := p.addLearner(r, m)
			if refusal != nil {
				return nil, nil, refusal
			}
			steps = append(steps, step)
		}
		if p.req.AddOnly {
			continue
		}
		if refusal := p.admitPromotion(*r, m); refusal != nil {
			return nil, nil, refusal
		}
		if p.unlaunched(*r, m) {
			steps = append(steps, p.start(*r, m))
		}
		steps = append(steps, p.promote(r, m))
	}
	return at, steps, nil
}

// confirmsArrival reports whether the confirmed plan, if it binds arrivals, has what m still needs.
func (p *planner) confirmsArrival(m *membership.MemberState) bool {
	return !p.req.Exact || p.req.Confirmed == nil || slices.ContainsFunc(p.req.Confirmed.Steps, func(s Step) bool {
		needed := s.Action == AddLearner || s.Action == Promote && m.ID != 0 && s.Member == m.ID
		return needed && s.Cluster == m.Ref().Cluster && s.Machine.Name == m.Machine.Name
	})
}

func (p *planner) addLearner(r *membership.Roster, m *membership.MemberState) (Step, *Refusal) {
	url := r.Cluster.PeerURLFor(m.Machine)
	via, refusal := p.admitLearner(*r, m.Machine, url)
	if refusal != nil {
		return Step{}, refusal
	}
	learner := seq.Find(r.Members, func(other *membership.MemberState) bool { return other.Learner })
	*r = r.With(m)
	step := newStep(*r, AddLearner, m, NoMember)
	step.PeerURL, step.Via = url, membership.IDs(via)
	if learner != nil {
		// Machines that boot together all run join; they take turns.
		step.Reason, step.Subject, step.Awaits, step.Awaited = AfterLearner, learner, ForPromotion, learner
	}
	return step, nil
}

// unlaunched reports whether nothing runs yet for a learner that has never run.
func (p *planner) unlaunched(r membership.Roster, m *membership.MemberState) bool {
	idle := m.Health == membership.Unstarted && m.ProvedDown || m.OnOldData() && p.view.Inventory.Hosts != nil
	return idle && !p.req.did(newStep(r, Start, m, NotStarted))
}

func (p *planner) start(r membership.Roster, m *membership.MemberState) Step {
	step := newStep(r, Start, m, NotStarted)
	if m.ID != 0 {
		step.Settings = m.Settings()
	}
	if p.view.Inventory.Hosts != nil {
		p.startOnHost(&step, m)
	} else if !p.view.Inventory.Platform.StartHook {
		step.Awaits, step.Awaited = ForManualStart, m
	}
	return step
}

func (p *planner) promote(r *membership.Roster, m *membership.MemberState) Step {
	// Only the leader knows a learner's progress, and older followers fail to
	// forward the call when authentication is on.
	via := helpers(*r, func(other *membership.MemberState) bool { return other != r.Leader })
	*r = r.Promoted(m)
	step := newStep(*r, Promote, m, OnceCaughtUp)
	step.Via, step.Awaited = membership.IDs(via), m
	switch {
	case m.Health == membership.Unstarted && !m.ProvedDown && m.Cluster.Leader != nil:
		step.Awaits = ForDatabase
	case m.Health == membership.Unstarted && m.ProvedDown:
		step.Awaits = ForProcess
	case !m.Healthy():
		step.Awaits = ForReply
	case !m.CaughtUp():
		step.Awaits = ForCatchUp
	case !inTouch(m, p.req.Earlier):
		step.Awaits = ForLeader
	default:
		step.Reason = CaughtUp
	}
	return step
}

// inTouch reports whether a learner has received the latest entries, among which
// are those that took the lock. A learner that is cut off from its peers goes on
// naming its leader, and on a quiet cluster trails it by next to nothing.
func inTouch(m *membership.MemberState, earlier *membership.View) bool {
	mark := m.Cluster.Committed
	if earlier != nil {
		if c := earlier.Cluster(m.Cluster.Spec.Name); c != nil && c.QuorumState == membership.HasQuorum {
			mark = c.Committed // under steady writes, the present is never caught
		}
	}
	return m.Status.CommitIndex >= mark
}

// progressing reports whether a learner is worth waiting for: it answers, and has
// not been out of touch for a whole round.
func (p *planner) progressing(m *membership.MemberState) bool {
	return m.Healthy() && (!m.CaughtUp() || p.req.Earlier == nil || inTouch(m, p.req.Earlier))
}
