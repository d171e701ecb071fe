package membership

import "slices"

// Plan is the whole path to a goal. Only its first step may be run; then
// everything is observed and planned again.
//
// A plan with refusals may still have steps: repairs go ahead (rules 3 and 11).
type Plan struct {
	Steps    []Step
	Refusals Refusals
	// Warnings are the risks of the membership that the steps end in.
	Warnings []Finding
	// Note explains a plan that has nothing to do, where that needs explaining.
	Note   string
	Routes Routes
}

// Removes reports whether the plan removes that member.
func (p *Plan) Removes(ref MemberRef) bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool {
		return s.Action == Remove && s.Cluster == ref.Cluster && s.Member == ref.ID
	})
}

// ChangesMembership reports whether any step is more than a stop hook, which
// every plan for the same inventory repeats.
func (p *Plan) ChangesMembership() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action != Stop })
}

// Unchecked lists, each once, what the steps could not check.
func (p *Plan) Unchecked() []string {
	var all []string
	for _, step := range p.Steps {
		all = append(all, filter(step.Unchecked, func(gap string) bool { return !slices.Contains(all, gap) })...)
	}
	return all
}

// Concern is that of the whole plan.
func (p *Plan) Concern() Concern {
	var concern Concern
	for _, s := range p.Steps {
		if s.Action == Remove {
			concern.Losing = append(concern.Losing, MemberRef{s.Cluster, s.Member})
		}
	}
	return concern
}

// nextConcern is that of the first machine to leave, if the plan begins with it.
func (v *View) nextConcern(p Plan) Concern {
	concern := p.Concern()
	if len(concern.Losing) == 0 || p.Steps[0].Action != Remove && p.Steps[0].Action != MoveLeader {
		return Concern{}
	}
	group := func(ref MemberRef) *group { return v.Cluster(ref.Cluster).Member(ref.ID).group }
	first := group(concern.Losing[0])
	return Concern{Losing: filter(concern.Losing, func(ref MemberRef) bool { return group(ref) == first })}
}

// Routes gives, for each cluster that has quorum, the URL of a healthy voter
// through which to hold its lock: one that stays, if there is one (rule 7).
type Routes map[string]string

// Routes returns a way into each cluster, where no member is about to go.
func (v *View) Routes() Routes { return v.routes((*MemberState).leaving) }

func (v *View) routes(goes func(*MemberState) bool) Routes {
	routes := Routes{}
	for _, c := range v.Clusters {
		if helpers := c.roster().helpers(goes); c.Standing == HasQuorum && len(helpers) > 0 {
			routes[c.Spec.Name] = helpers[0].URL
		}
	}
	return routes
}
