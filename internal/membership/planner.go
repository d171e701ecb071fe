package membership

import "slices"

// planner holds one request while its plan is made.
type planner struct {
	view *View
	req  *Request
	plan Plan
	// unwanted holds, for each member that is to go, the reason.
	unwanted map[*MemberState]string
}

// Plan returns the path from this view to what the request asks. The same view
// and request always give the same plan.
func (v *View) Plan(req Request) Plan {
	p := &planner{view: v, req: &req, unwanted: map[*MemberState]string{}}
	if p.survey() && p.choose() {
		p.walk()
	}
	if refusal := v.Unlockable(); refusal != nil && len(p.plan.Steps) > 0 && !req.NoLock {
		p.plan.Steps, p.plan.Warnings = nil, nil
		p.refuse(refusal)
	}
	p.plan.Routes = v.routes(p.goes)
	return p.plan
}

// Repeat returns a step that ended unclearly, ready to be sent again, if it is
// still wanted and is safe in this view. Nothing else may be sent until it has
// settled (rule 9), even if a fresh plan would now start differently.
func (v *View) Repeat(step Step, req Request) (Step, bool) {
	plan, _ := v.Next(req)
	steps := plan.Steps
	i := slices.IndexFunc(steps, step.Same)
	if i < 0 || steps[i].Awaits != "" {
		return Step{}, false
	}
	// The plan found it safe after the steps before it; it must be so without them.
	p, c := &planner{view: v, req: &req}, v.Cluster(step.Cluster)
	step, r := steps[i], c.roster()
	step.Via = filter(step.Via, func(id MemberID) bool { return c.Member(id) != nil && c.Member(id).healthyVoter() })
	safe := p.admitAny(r) == nil
	if m := c.Member(step.Member); step.Action == Remove {
		safe = !m.leads() && p.admitRemoval(r, m) == nil
	}
	return step, safe && len(step.Via) > 0
}

func (p *planner) refuse(r *Refusal) {
	if r != nil && !slices.ContainsFunc(p.plan.Refusals, func(other *Refusal) bool { return other.Summary == r.Summary }) {
		p.plan.Refusals = append(p.plan.Refusals, r)
	}
}

func (p *planner) goes(m *MemberState) bool { return p.unwanted[m] != "" }

// survey refuses for each cluster that cannot be changed, and reports whether
// the others may be.
func (p *planner) survey() bool {
	named := p.req.Goal == RemoveNamed || p.req.Goal == Leave
	proceed := true
	for _, c := range p.view.Clusters {
		p.refuse(p.view.unproved(c))
		var halts Refusals
		if !named {
			halts = append(halts, p.view.untrusted(c))
		}
		// A run that is under way may itself have removed the last match.
		if !p.req.ReplaceAll && len(p.req.Done) == 0 {
			halts = append(halts, p.view.misfit(c))
		}
		for _, halt := range halts {
			p.refuse(halt)
			proceed = proceed && halt == nil
		}
		proceed = proceed && c.Standing != WrongCluster
	}
	return proceed
}

// walk lays out the steps: repairs in each cluster that has quorum, and then,
// only if all of it can be done in all of them, the rest (rules 3 and 11).
func (p *planner) walk() {
	at := p.origin()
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
	if p.view.allHaveQuorum() && !stuck {
		path, refusal := p.order(at, append(departures, p.arrivals()...))
		p.refuse(refusal)
		p.plan.Steps = append(p.plan.Steps, path.steps...)
		at = path.end
	}
	p.deferStops()
	for _, r := range at {
		if !slices.Equal(r.members, r.cluster.Members) && !p.req.AddOnly {
			p.plan.Warnings = append(p.plan.Warnings, p.view.shapeFindings(r, true)...)
		}
	}
}

func (p *planner) origin() position {
	at := make(position, len(p.view.Clusters))
	for i, c := range p.view.Clusters {
		at[i] = c.roster()
	}
	return at
}
