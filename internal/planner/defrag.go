package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// defragment plans each cluster by itself, so that none holds up the rescue of another.
func (p *planner) defragment() {
	p.plan.NeedsQuotas = true
	if p.awaitTurn(Defrag) {
		return
	}
	clusters := seq.Filter(p.view.Clusters, p.req.covers)
	var named []*membership.MemberState
	if len(p.req.Targets) > 0 && !slices.ContainsFunc(clusters, func(c *membership.Cluster) bool { return Unproved(c) != nil }) {
		for _, g := range p.targetGroups() {
			named = append(named, g.Members...)
		}
		if len(p.plan.Refusals) > 0 {
			return
		}
	}
	slices.SortStableFunc(clusters, func(a, b *membership.Cluster) int {
		return seq.TrueFirst(a.Alarmed(membership.NoSpace), b.Alarmed(membership.NoSpace))
	})
	for _, c := range clusters {
		own := &planner{view: p.view, req: p.req}
		own.defragmentCluster(c, seq.Filter(c.Members, func(m *membership.MemberState) bool { return len(p.req.Targets) == 0 || slices.Contains(named, m) }))
		if len(p.plan.Steps) == 0 {
			p.resting = own.resting
		}
		p.plan.Steps, p.plan.Skipped = append(p.plan.Steps, own.plan.Steps...), append(p.plan.Skipped, own.plan.Skipped...)
		p.plan.Refusals = append(p.plan.Refusals, own.plan.Refusals...)
		p.plan.Unlocked = p.plan.Unlocked || c.Alarmed(membership.NoSpace)
	}
	if p.req.Routine {
		p.confineToRoutine()
	}
}

// defragmentCluster lays out, as far as each is called for: the compaction, the members'
// turns, and the end of a NOSPACE alarm.
func (p *planner) defragmentCluster(c *membership.Cluster, members []*membership.MemberState) {
	if p.refuse(cmp.Or(Unproved(c), Untrusted(c), Misfit(c), p.yieldUnlocked(c))); len(p.plan.Refusals) > 0 || len(members) == 0 {
		return
	}
	var due []*membership.MemberState
	for _, m := range seq.Filter(members, (*membership.MemberState).HealthyVoter) {
		if p.hadTurn(alone(m), Defrag) {
			continue
		}
		if p.worthDefragmenting(m) {
			due = append(due, m)
		} else {
			p.plan.Skipped = append(p.plan.Skipped, m)
		}
	}
	p.roll(seq.Map(due, alone), Defrag, func(step *Step) *Refusal {
		m := step.Resting[0]
		step.Name, step.Subject, step.Via = m.Label(), m, []membership.MemberID{m.ID}
		if !step.Downtime {
			step.Reason = UnusedSpace
		}
		return nil
	})
	for _, refusal := range p.plan.Refusals {
		refusal.Step = &Step{Action: Defrag}
	}
	if len(p.plan.Refusals) > 0 {
		return
	}
	for i, step := range p.plan.Steps {
		if step.Reason == LeaderStops {
			p.plan.Steps[i].Reason = LeaderPauses
		}
	}
	p.plan.Steps = slices.Concat(p.compactions(due), p.plan.Steps, p.reopen(c, due))
	if left := seq.Filter(members, func(m *membership.MemberState) bool {
		return !m.HealthyVoter() && (!m.Learner || len(p.req.Targets) > 0) && !p.hadTurn(alone(m), Defrag)
	}); len(left) > 0 {
		p.refuse(&Refusal{Cause: CannotDefragment, Cluster: c, Member: left[0], Others: left})
	}
}

// alone is a turn for one member. Its machine's others go on serving.
func alone(m *membership.MemberState) *membership.Group {
	return &membership.Group{Machine: m.Machine, Members: []*membership.MemberState{m}}
}

// yieldUnlocked keeps a rescue, which can take no lock, from starting beside a run that
// took it before the alarm (rule 10).
func (p *planner) yieldUnlocked(c *membership.Cluster) *Refusal {
	lock := c.Observation.Testimony.Lock
	if !c.Alarmed(membership.NoSpace) || lock == nil || len(p.req.Done) > 0 || p.req.NoLock {
		return nil
	}
	return cmp.Or(refuseIf(lock.Inconclusive, LockUnread, c), refuseIf(lock.Holder != "", LockHeld, c))
}

// worthDefragmenting does not go by the size in use where that is about to fall, or is
// stale, as it stays after a compaction until the next write.
func (p *planner) worthDefragmenting(m *membership.MemberState) bool {
	if p.req.Routine {
		return m.Status.Bloated()
	}
	return m.Status.WouldGain() || p.req.Compact || len(p.req.Targets) > 0 || m.Cluster.Alarmed(membership.NoSpace)
}

// compactions has a step for each member. The first compacts them all, but etcd replies
// once the member that was asked has finished, and the others need not have.
func (p *planner) compactions(members []*membership.MemberState) (steps []Step) {
	if !p.req.Compact || len(members) == 0 {
		return nil
	}
	c := members[0].Cluster
	revision := slices.Min(seq.Map(members, func(m *membership.MemberState) int64 { return m.Status.Revision }))
	if i := slices.IndexFunc(p.req.Done, func(s Step) bool { return s.Action == Compact && s.Cluster == c.Spec.Name }); i >= 0 {
		revision = p.req.Done[i].Revision
	}
	for _, m := range members {
		step := newStep(c.Roster(), Compact, m, OldRevisions)
		if step.Revision, step.Via = revision, []membership.MemberID{m.ID}; !p.req.did(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// reopen disarms a cluster's NOSPACE alarms and proves a write, unless a database is
// full that is not due for its turn. That one would raise the alarm again at once.
func (p *planner) reopen(c *membership.Cluster, due []*membership.MemberState) (steps []Step) {
	full := seq.Filter(c.Members, func(m *membership.MemberState) bool { return m.Status.Full() && !slices.Contains(due, m) })
	pending := len(due) > 0 && !slices.ContainsFunc(full, func(m *membership.MemberState) bool { return !p.hadTurn(alone(m), Defrag) })
	if len(full) > 0 {
		if !pending { // its size is final, but the others' turns still help
			p.refuse(&Refusal{Cause: p.whyFull(full[0]), Cluster: c, Member: full[0]})
		}
		return nil
	}
	r, unproved := c.Roster(), false
	for _, s := range p.req.Done {
		if s.Cluster == c.Spec.Name && (s.Action == Disarm || s.Action == ProveWrite) {
			unproved = s.Action == Disarm
		}
	}
	for _, alarm := range c.Alarms {
		step := p.disarm(r, alarm, RoomAgain)
		if p.req.did(step) {
			p.refuse(&Refusal{Cause: AlarmReturned, Cluster: c, Member: c.Member(alarm.Member)})
			return nil
		}
		steps, unproved = append(steps, step), true
	}
	if unproved {
		via := helpers(r, p.goes)
		steps = append(steps, Step{Action: ProveWrite, Cluster: c.Spec.Name, Reason: TakesWrites, After: r.Tally(), FragileZones: r.FragileZones(), Via: membership.IDs(via)})
	}
	return steps
}

func (p *planner) whyFull(m *membership.MemberState) Cause {
	switch {
	case m.Learner || !m.Healthy() || len(p.req.Targets) > 0 && !p.hadTurn(alone(m), Defrag):
		return FullAndLeftOut
	case p.req.Compact:
		return FullOfLiveData
	}
	return FullWithHistory
}

// confineToRoutine cuts a plan to one member's turn, and to nothing unless the whole
// control plane is at rest. Whatever stands in the way is a finding already.
func (p *planner) confineToRoutine() {
	unwell := p.view.Members(func(m *membership.MemberState) bool {
		faults, _ := ReleaseOf(m).Faults()
		return !m.Available() || len(m.Cluster.Alarms) > 0 || slices.Contains(faults, DivergesAfterDefragCrash)
	})
	going := slices.ContainsFunc(p.view.Machines(), func(m *membership.Machine) bool { return m.State == membership.Leaving || m.Deletion != nil })
	had := slices.ContainsFunc(p.req.Done, func(s Step) bool { return s.Action == Defrag })
	p.plan.Steps, p.plan.Refusals = p.plan.Steps[:slices.IndexFunc(p.plan.Steps, func(s Step) bool { return s.Action == Await })+1], nil
	if len(unwell) > 0 || going || had || !p.view.AllHaveQuorum() {
		p.plan.Steps = nil
	}
}

// forgoLocks leaves out the locks that an alarm denies. A rescue cannot wait for them,
// and takes each once its alarm is gone (rule 10).
func (p *planner) forgoLocks() {
	for _, c := range p.view.Clusters {
		if len(c.Alarms) > 0 {
			delete(p.plan.Routes, c.Spec.Name)
		}
	}
}
