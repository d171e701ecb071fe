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

// Routes gives, for each cluster that has quorum, the URL of a healthy voter
// through which to hold its lock: one that stays, if there is one (rule 7).
type Routes map[string]string

func (v *View) routes(goes func(*MemberState) bool) Routes {
	routes := Routes{}
	for _, c := range v.Clusters {
		if helpers := c.roster().helpers(goes); c.Standing == HasQuorum && len(helpers) > 0 {
			routes[c.Spec.Name] = helpers[0].URL
		}
	}
	return routes
}
