// Package planner decides what may be done to a control plane. A view and a request
// go in, and steps or refusals come out. It does no I/O, reads no clock, and has no
// words for people: package advice gives its results those.
//
// Comments cite the safety rules by their numbers in docs/safety.md.
package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// planner holds one request while its plan is made.
type planner struct {
	view *membership.View
	req  *Request
	plan Plan
	// unwanted holds, for each member that is to go, the reason.
	unwanted map[*membership.MemberState]Reason
	// unconfirmed are the machines with a member that would be, had the confirmed plan removed it.
	unconfirmed []*membership.Group
	// resting are the machines whose turn it is.
	resting []*membership.Group
}

// Make returns the path from a view to what the request asks. The same view and
// request always give the same plan.
func Make(v *membership.View, req Request) Plan {
	p := &planner{view: v, req: &req, unwanted: map[*membership.MemberState]Reason{}}
	switch {
	case req.Kind == Replace:
		p.replace()
	case req.Kind == RestartEach:
		p.restart()
	case req.Kind == Defragment:
		p.defragment()
	case p.survey() && p.choose():
		p.walk()
	}
	p.plan.Routes = routes(v, func(m *membership.MemberState) bool { return p.goes(m) || p.rests(m) })
	if req.Kind == Defragment {
		p.forgoLocks()
	} else {
		p.passAlarms()
	}
	return p.plan
}

// Verify checks a step of the view's plan just before it is sent, and returns it as
// the plan now has it. The plan found it safe after the steps before it; it must be
// so without them, since a step that ended unclearly is sent again out of turn
// (rule 9).
func Verify(v *membership.View, plan Plan, step Step, policy Policy) (verified Step, ok bool) {
	i := slices.IndexFunc(plan.Steps, step.Same)
	spec, err := step.Action.Spec()
	if i < 0 || err != nil || plan.Steps[i].Waits() {
		return Step{}, false
	}
	if step = plan.Steps[i]; spec.OnMachine || spec.Passive {
		return step, true
	}
	p, c := &planner{view: v, req: &Request{Policy: policy}}, v.Cluster(step.Cluster)
	// A leader need only answer to be asked to hand over.
	step.Via = seq.Filter(step.Via, func(id membership.MemberID) bool {
		m := c.Member(id)
		return m != nil && (m.HealthyVoter() || step.Action == MoveLeader && m.Leads())
	})
	safe := p.admitAny(c.Roster()) == nil
	if m := c.Member(step.Member); step.Action == Remove {
		safe = !m.Leads() && p.admitRemoval(c.Roster(), m) == nil
	} else if step.Action == Promote && m != nil {
		safe = p.admitPromotion(c.Roster(), m) == nil
	}
	return step, safe && len(step.Via) > 0
}

func (p *planner) refuse(r *Refusal) {
	if r != nil {
		p.plan.Refusals = append(p.plan.Refusals, r)
	}
}

func (p *planner) goes(m *membership.MemberState) bool { return p.unwanted[m] != 0 }

func (p *planner) rests(m *membership.MemberState) bool {
	return slices.ContainsFunc(p.resting, func(g *membership.Group) bool { return slices.Contains(g.Members, m) })
}

// survey refuses for each cluster that cannot be changed, and reports whether
// the others may be.
func (p *planner) survey() bool {
	named := p.req.Kind == RemoveNamed || p.req.Kind == Leave
	proceed := true
	for _, c := range p.view.Clusters {
		p.refuse(Unproved(c))
		var halts []*Refusal
		if !named {
			halts = append(halts, Untrusted(c))
		}
		// A run that is under way may itself have removed the last match.
		if !p.req.ReplaceAll && len(p.req.Done) == 0 {
			halts = append(halts, Misfit(c))
		}
		for _, halt := range halts {
			p.refuse(halt)
			proceed = proceed && halt == nil
		}
		proceed = proceed && c.QuorumState != membership.WrongCluster
	}
	return proceed
}

// walk lays out the steps: repairs in each cluster that has quorum, and then,
// only if all of it can be done in all of them, the rest (rules 3 and 11).
func (p *planner) walk() {
	at := position(seq.Map(p.view.Clusters, (*membership.Cluster).Roster))
	p.plan.Steps = p.stopIdle(at)
	repairs, departures := p.sortLeavers()
	stuck := false
	for _, repair := range repairs {
		next, steps, refusal := p.depart(at, repair)
		if refusal != nil {
			p.refuse(refusal)
			stuck = true
			continue
		}
		at, p.plan.Steps = next, append(p.plan.Steps, steps...)
	}
	p.plan.Steps = append(p.plan.Steps, p.mendPeerURLs(at)...)
	if p.view.AllHaveQuorum() && !stuck {
		path, refusal := p.order(at, append(departures, p.arrivals()...))
		p.refuse(refusal)
		p.plan.Steps = append(p.plan.Steps, path.steps...)
		at = path.end
	}
	p.deferStops()
	if !p.req.AddOnly {
		p.plan.After = seq.Filter(at, func(r membership.Roster) bool { return !slices.Equal(r.Members, r.Cluster.Members) })
	}
}

// A position is every cluster's roster at some point of a plan.
type position []membership.Roster

func (at position) of(c *membership.Cluster) *membership.Roster {
	return &at[slices.IndexFunc(at, func(r membership.Roster) bool { return r.Cluster == c })]
}
