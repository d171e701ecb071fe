package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Outage is a set of machines that would be down together.
type Outage struct {
	// Machines are named as for [Goal.Targets].
	Machines []string
	// Zone stands for every machine in it.
	Zone string
	// MinTolerance is how many further failures must remain bearable.
	MinTolerance int
	// Advisory is set if the asker does not take the lock. The answer is then no
	// while somebody else holds it.
	Advisory bool
}

// Verdict says whether members may be taken away. It is "yes" if there are no refusals.
type Verdict struct {
	Refusals []*Refusal
	// Margins are the grounds for a yes, and Unchecked is what it lacks.
	Margins   []Margin
	Unchecked []Gap
	// HandOvers must be taken, and the check made again, before anybody acts on the
	// yes. Only a new leader shows that the others can reach it (rule 18).
	HandOvers []Step
	Concern   membership.Concern
	// Routes avoids the machines that the check was about.
	Routes Routes
}

// Stops describes, as steps, what somebody does who acts on the yes.
func (verdict *Verdict) Stops() (steps []Step) {
	for _, margin := range verdict.Margins {
		for _, m := range margin.Stopped {
			steps = append(steps, newStep(margin.Cluster.Roster(), Stop, m, Cleared))
		}
	}
	return steps
}

// Margin is how one cluster stands during an outage.
type Margin struct {
	Cluster *membership.Cluster
	During  membership.Tally
	// Stopped are the members that are down for it.
	Stopped []*membership.MemberState
}

// A Check gives a verdict on a view.
type Check func(*membership.View) Verdict

// Concern is the check's [membership.Question].
func (check Check) Concern(v *membership.View) membership.Concern { return check(v).Concern }

func (verdict *Verdict) refuse(refusals ...*Refusal) {
	verdict.Refusals = append(verdict.Refusals, seq.Filter(refusals, func(r *Refusal) bool { return r != nil })...)
}

// Check says whether every cluster keeps quorum during the outage. A member that
// only might be affected is counted as affected.
func (o Outage) Check(v *membership.View) Verdict {
	var verdict Verdict
	for _, c := range v.Clusters {
		verdict.refuse(Unproved(c), Untrusted(c), Misfit(c))
	}
	if len(verdict.Refusals) == 0 {
		verdict.refuse(o.admitNames(v))
	}
	if len(verdict.Refusals) > 0 {
		return verdict
	}
	named := v.AnyCalled(o.Machines...)
	hit := func(m *membership.MemberState) bool {
		return slices.Contains(named, m) || o.Zone != "" && (m.Zone() == o.Zone || m.Zone() == "")
	}
	verdict.Concern = membership.Concern{Losing: seq.Map(v.Members(hit), (*membership.MemberState).Ref), Lock: o.Advisory}
	verdict.Routes = routes(v, hit)
	for _, c := range v.Clusters {
		stopped := seq.Filter(c.Members, hit)
		if refusal := o.admit(c.Roster(), stopped); refusal != nil {
			refusal.Name, refusal.Assumed = o.Zone, seq.Filter(stopped, func(m *membership.MemberState) bool {
				return m.HealthyVoter() && m.Zone() == "" && !slices.Contains(named, m)
			})
			verdict.refuse(refusal)
		} else {
			verdict.allow(c, stopped)
		}
	}
	if o.Advisory && len(verdict.Refusals) == 0 {
		verdict.yieldToLock(v)
	}
	return verdict
}

func (o Outage) admitNames(v *membership.View) *Refusal {
	for _, name := range o.Machines {
		if len(v.AnyCalled(name)) == 0 && v.Inventory.Machine(name) == nil {
			return &Refusal{Cause: UnknownName, Name: name}
		}
	}
	if o.Zone != "" && !slices.Contains(v.Zones(), o.Zone) {
		return &Refusal{Cause: UnknownZone, Name: o.Zone}
	}
	return nil
}

// admit requires that enough voters stay up (rule 2), that they would work together,
// and that the stopped ones could return (rule 18).
func (o Outage) admit(r membership.Roster, stopped []*membership.MemberState) *Refusal {
	voters, rest := seq.Filter(stopped, (*membership.MemberState).HealthyVoter), r.Survivors(stopped...)
	during := membership.Tally{Voters: r.Tally().Voters, Healthy: len(rest.Up)}
	lapsing := seq.Find(voters, (*membership.MemberState).CertificateLapses)
	refusal := &Refusal{Cluster: r.Cluster, Before: r, Others: voters, Limit: o.MinTolerance}
	switch {
	case len(voters) == 0 && !during.HasMajority():
		refusal.Cause = StopUnproved
	case !during.HasMajority():
		refusal.Cause, refusal.Member = StopLosesQuorum, voters[0]
	case len(voters) > 0 && during.Tolerance() < o.MinTolerance:
		refusal.Cause, refusal.Member = StopBelowTolerance, voters[0]
	case lapsing != nil:
		refusal.Cause, refusal.Member = CannotReturn, lapsing
	case (len(voters) > 0 || slices.Contains(stopped, r.Leader)) && !rest.CanElect():
		refusal.Cause, refusal.Member, refusal.Others = StopCannotElect, stopped[0], stopped
	default:
		return nil
	}
	return refusal
}

// allow records the grounds for a yes in one cluster, and what must come first.
func (verdict *Verdict) allow(c *membership.Cluster, stopped []*membership.MemberState) {
	r := c.Roster()
	voters, rest := seq.Filter(stopped, (*membership.MemberState).HealthyVoter), r.Survivors(stopped...)
	verdict.Margins = append(verdict.Margins, Margin{c, membership.Tally{Voters: r.Tally().Voters, Healthy: len(rest.Up)}, stopped})
	leaderStops := slices.Contains(stopped, c.Leader)
	if len(voters) > 0 || leaderStops {
		verdict.Unchecked = append(verdict.Unchecked, gaps(c, rest, voters...)...)
	}
	if leaderStops && c.Leader.URL != "" && len(rest.Up) > 0 {
		verdict.HandOvers = append(verdict.HandOvers, handOver(&r, rest, (*membership.MemberState).Leaving, LeaderStops))
	}
}

// yieldToLock refuses while somebody else is at work, who may be about to stop or
// remove a member that is healthy now.
func (verdict *Verdict) yieldToLock(v *membership.View) {
	for _, c := range v.Clusters {
		switch lock := c.Observation.Testimony.Lock; {
		case lock != nil && lock.Inconclusive:
			verdict.refuse(&Refusal{Cause: LockUnread, Cluster: c})
		case lock == nil || lock.Problem != "":
			verdict.Unchecked = append(verdict.Unchecked, Gap{Kind: LockGap, Cluster: c})
		case lock.Holder != "":
			verdict.refuse(&Refusal{Cause: LockHeld, Cluster: c})
			return
		}
	}
}
