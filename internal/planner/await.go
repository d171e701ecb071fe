package planner

import (
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file decides when a machine is back from its turn (rule 15).

// Streaks records since when each member has been healthy, as one process and
// without a break.
type Streaks map[membership.MemberRef]Streak

// A Streak is one member's.
type Streak struct {
	Since   time.Time
	Process membership.Process
}

// After returns the record as it stands after one more round.
func (s Streaks) After(v *membership.View) Streaks {
	next := Streaks{}
	for _, m := range v.Members(serving) {
		streak, known := s[m.Ref()]
		if process := m.ProcessReport().Process; !known || streak.Process != process {
			streak = Streak{v.At, process}
		}
		next[m.Ref()] = streak
	}
	return next
}

// serving reports whether a member is up to date in a cluster that has quorum.
func serving(m *membership.MemberState) bool {
	return m.Cluster.QuorumState == membership.HasQuorum && m.UpToDate()
}

// awaitTurn plans the wait for a turn that has begun and not ended, if there is one.
// Nothing else may happen meanwhile.
func (p *planner) awaitTurn(action Action) bool {
	i := slices.IndexFunc(p.req.Done, func(s Step) bool { return s.Action == action && !p.req.did(s.wait(membership.Roster{})) })
	if i < 0 {
		return false
	}
	turn := p.req.Done[i]
	step := turn.wait(p.view.Cluster(turn.Cluster).Roster())
	step.Resting = p.view.Members(func(m *membership.MemberState) bool { return turn.serves(m.Group) && turn.touches(m.Cluster) })
	p.resting = seq.Map(step.Resting, func(m *membership.MemberState) *membership.Group { return m.Group })
	step.Awaits, step.Awaited = p.awaited(turn, step.Resting)
	for _, was := range turn.Resting {
		if c := p.view.Cluster(was.Ref().Cluster); c.QuorumState == membership.HasQuorum && c.Member(was.ID) == nil {
			p.refuse(&Refusal{Cause: RemovedMeanwhile, Cluster: c, Member: was})
		}
	}
	// Of an etcd that hooks run, a host sees only the process, which may be yet to start.
	for _, started := range turn.Hosts {
		if host, _ := p.host(turn.Machine, p.view.Cluster(started.Cluster)); host.Stopped && host.Supervisor != membership.InventoryHooks {
			p.refuse(&Refusal{Cause: EndedAtStart, Cluster: p.view.Cluster(started.Cluster), Machine: turn.Machine, Host: host})
		}
	}
	if len(p.plan.Refusals) == 0 {
		p.plan.Steps = []Step{step}
	}
	return true
}

// touches reports whether a turn takes the machine's member of that cluster out of service.
func (s Step) touches(c *membership.Cluster) bool {
	return s.Action != Defrag || s.Cluster == c.Spec.Name
}

// awaited says what is still lacking after a turn, given the machine's members now.
func (p *planner) awaited(turn Step, members []*membership.MemberState) (Wait, *membership.MemberState) {
	if slices.ContainsFunc(p.view.Clusters, func(c *membership.Cluster) bool { return turn.touches(c) && Unproved(c) != nil }) {
		return ForQuorum, nil
	}
	for _, m := range members {
		was := seq.Find(turn.Resting, func(was *membership.MemberState) bool { return was.Ref() == m.Ref() })
		switch now := m.ProcessReport().Process; {
		case !m.Healthy():
			return ForReply, m
		case !serving(m):
			return ForCatchUp, m
		case m.Learner && !inTouch(m, p.req.Earlier):
			return ForLeader, m
		// A reboot's command returns while the old process still serves.
		case turn.Action == Restart && was != nil && was.ProcessReport().Process != 0 && (now == 0 || now == was.ProcessReport().Process):
			return ForNewProcess, m
		}
	}
	for _, m := range members {
		if streak, known := p.req.Streaks[m.Ref()]; p.req.Hold > 0 && (!known || p.view.At.Sub(streak.Since) < p.req.Hold) {
			return ForHold, m
		}
	}
	return 0, nil
}
