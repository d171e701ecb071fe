package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// disarm clears one alarm. It names a member that may have left.
func (p *planner) disarm(r membership.Roster, alarm membership.Alarm, reason Reason) Step {
	raiser := r.Cluster.Member(alarm.Member)
	if raiser == nil {
		raiser = &membership.MemberState{Member: membership.Member{ID: alarm.Member}}
	}
	step := newStep(r, Disarm, raiser, reason)
	step.Alarm, step.Via = alarm, membership.IDs(helpers(r, p.goes))
	return step
}

// passAlarms settles how the plan does without the lock that an alarm denies it (rule
// 10). A plan that clears a cluster's alarms takes that lock once it has. Any other
// needs --no-lock.
func (p *planner) passAlarms() {
	for _, c := range p.view.Clusters {
		if len(p.plan.Steps) == 0 || c.QuorumState != membership.HasQuorum || len(c.Alarms) == 0 {
			continue
		}
		active := slices.Clone(c.Alarms)
		blocked := slices.ContainsFunc(p.plan.Steps, func(s Step) bool {
			if s.Cluster != c.Spec.Name {
				return false
			}
			active = slices.DeleteFunc(active, func(a membership.Alarm) bool { return s.Action == Disarm && s.Alarm == a })
			return len(active) > 0 && !actions[s.Action].UnderAlarm
		})
		switch {
		case blocked, len(active) > 0 && !p.req.NoLock:
			p.plan.Steps, p.plan.After = nil, nil
			p.refuse(&Refusal{Cause: LockUnavailable, Cluster: c})
		case len(active) == 0:
			delete(p.plan.Routes, c.Spec.Name)
		}
	}
}
