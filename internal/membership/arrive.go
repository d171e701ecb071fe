package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// vacant returns the present machines that certainly hold no member of c.
func (v *View) vacant(c *Cluster) []*Machine {
	var machines []*Machine
	for i := range v.Inventory.Machines {
		if m := &v.Inventory.Machines[i]; m.State != Leaving && len(c.maybeOn(m)) == 0 {
			machines = append(machines, m)
		}
	}
	return machines
}

// arrivals returns a move for each machine that quorate is to make a voter of,
// those that are furthest along first.
func (p *planner) arrivals() []move {
	inv := &p.view.Inventory
	if !inv.Platform.QuorateAdds || p.req.Goal != Converge && p.req.Goal != Join {
		return nil
	}
	var moves []move
	for i := range inv.Machines {
		machine := &inv.Machines[i]
		if machine.State == Leaving || p.req.Goal == Join && !strings.EqualFold(machine.Name, p.req.Self.Name) {
			continue
		}
		var a move
		for _, c := range filter(p.view.Clusters, p.req.covers) {
			if m := c.MemberOn(machine); m != nil && m.Learner {
				a.joiners = append(a.joiners, m)
			} else if len(c.maybeOn(machine)) == 0 {
				a.joiners = append(a.joiners, &MemberState{Member: Member{Learner: true}, Health: Unstarted, Silent: true, Machine: machine, cluster: c})
			}
		}
		if len(a.joiners) > 0 {
			moves = append(moves, a)
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int {
		return cmp.Or(
			trueFirst(p.progressing(a.joiners[0]), p.progressing(b.joiners[0])),
			trueFirst(a.joiners[0].caughtUp(), b.joiners[0].caughtUp()),
			trueFirst(p.begun(a), p.begun(b)),
			cmp.Compare(a.joiners[0].Machine.Name, b.joiners[0].Machine.Name))
	})
	return moves
}

// begun reports whether an arriving machine is in some cluster already.
func (p *planner) begun(a move) bool {
	return len(a.joiners) < count(p.view.Clusters, p.req.covers) ||
		slices.ContainsFunc(a.joiners, func(m *MemberState) bool { return m.ID != 0 })
}

// arrive makes one machine a voter of each cluster in turn (rule 6).
func (p *planner) arrive(from position, a move) (position, []Step, *Refusal) {
	at := slices.Clone(from)
	var steps []Step
	for _, m := range a.joiners {
		r := at.of(m.cluster)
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
		// With a majority before, one more healthy voter keeps it after.
		if refusal := p.admitAny(*r); refusal != nil {
			return nil, nil, refusal
		}
		if start := p.start(*r, m); m.Health == Unstarted && m.Silent && !p.req.did(start) {
			steps = append(steps, start)
		}
		steps = append(steps, p.promote(r, m))
	}
	return at, steps, nil
}

func (p *planner) addLearner(r *roster, m *MemberState) (Step, *Refusal) {
	c := r.cluster
	url, refusal := c.peerURLFor(m.Machine)
	if refusal != nil {
		return Step{}, refusal
	}
	if holder := find(r.members, func(other *MemberState) bool { return hasSocket(other.PeerURLs, url) }); holder != nil {
		return Step{}, c.refuse(CodeNoPeerURL, holder, "%s cannot join %s at %s, which is the peer URL of %s", m.Label(), c.Spec.Name, url, holder.Label()).
			mend(Remedy{"Correct the address, or if that member is stale", []string{p.view.removal(holder)}})
	}
	if refusal := p.admitPeerURLs(*r, m, url); refusal != nil {
		return Step{}, refusal
	}
	via, refusal := p.admitLearner(*r, m)
	if refusal != nil {
		return Step{}, refusal
	}
	holder := find(r.members, func(other *MemberState) bool { return other.Learner })
	if holder != nil && p.req.Goal != Join {
		return Step{}, c.refuse(CodeLearnerSlotTaken, holder, "%s cannot join %s while %s is a learner there", m.Label(), c.Spec.Name, holder.Label()).
			because("Newcomers join one at a time, and %s", holder.condition()).
			mend(Remedy{"Let that learner be promoted, or remove it", []string{p.view.removal(holder)}})
	}
	*r = r.with(m)
	step := r.step(AddLearner, m, "its machine has no member")
	step.PeerURL, step.Via = url, ids(via)
	if holder != nil {
		// Machines that boot together all run join; they take turns.
		step.Yields, step.Reason = true, "once learner "+holder.located()+" is promoted or removed"
		step.Awaits = fmt.Sprintf("learner %s to be promoted (if it never will be: %s)", holder.located(), p.view.removal(holder))
	}
	return step, nil
}

func (p *planner) start(r roster, m *MemberState) Step {
	step := r.step(Start, m, "its learner has not started")
	if m.ID != 0 {
		step.Settings = m.Settings()
	}
	if !p.view.Inventory.Platform.StartHook {
		step.Awaits = "etcd to be started on " + m.Machine.Name
	}
	return step
}

func (p *planner) promote(r *roster, m *MemberState) Step {
	// Only the leader knows a learner's progress, and older followers fail to
	// forward the call when authentication is on.
	via := r.helpers(func(other *MemberState) bool { return other != r.leader })
	*r = r.promoted(m)
	step := r.step(Promote, m, "once it has caught up")
	step.Via = ids(via)
	switch {
	case m.Health == Unstarted && !m.Silent && m.cluster.Leader != nil:
		step.Awaits = fmt.Sprintf("%s to copy the database (%.1f MB) and start serving (if that takes too long, %s)", m.Label(), float64(m.cluster.Leader.Status.DBSize)/1e6, checkLargePackets)
	case m.Health == Unstarted && m.Silent:
		step.Awaits = m.Label() + " to come up (if it does not, its etcd's log says why)"
	case !m.healthy():
		step.Awaits = fmt.Sprintf("%s to answer (%s)", m.Label(), m.Detail)
	case !m.caughtUp():
		step.Awaits = m.catchingUp()
	case !p.inTouch(m):
		step.Awaits = fmt.Sprintf("%s to hear from the leader (it has entry %d of %d)", m.Label(), m.Status.CommitIndex, m.cluster.committed)
	default:
		step.Reason = "it has caught up"
	}
	return step
}

// inTouch reports whether a learner has received the latest entries, among which
// are those that took the lock. A learner that is cut off from its peers goes on
// naming its leader, and on a quiet cluster trails it by next to nothing.
func (p *planner) inTouch(m *MemberState) bool {
	mark := m.cluster.committed
	if p.req.Earlier != nil {
		if c := p.req.Earlier.Cluster(m.cluster.Spec.Name); c != nil && c.Standing == HasQuorum {
			mark = c.committed // under steady writes, the present is never caught
		}
	}
	return m.Status.CommitIndex >= mark
}

// progressing reports whether a learner is worth waiting for: it answers, and has
// not been out of touch for a whole round.
func (p *planner) progressing(m *MemberState) bool {
	return m.healthy() && (!m.caughtUp() || p.req.Earlier == nil || p.inTouch(m))
}

func (m *MemberState) catchingUp() string {
	applied := m.Status.AppliedIndex
	return fmt.Sprintf("%s to catch up (entry %d of %d)", m.Label(), applied, applied+m.Lag)
}
