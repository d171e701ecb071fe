package membership

import "slices"

// Verdict is the answer to a check. It is "yes" if there are no refusals.
type Verdict struct {
	Refusals Refusals
	// Notes are sentences that give the grounds for a yes.
	Notes []string
	// Unchecked lists what the yes could not check from where quorate runs.
	Unchecked []string
	// HandOvers must be taken, and the check made again, before anybody acts on the
	// yes. Only a new leader shows that the others can reach it (rule 18).
	HandOvers []Step
	Concern   Concern
	// Routes avoids the machines that the check was about.
	Routes Routes
}

// A Check is a question that is answered with yes or no.
type Check func(*View) Verdict

// Concern is the check's [Question].
func (check Check) Concern(v *View) Concern { return check(v).Concern }

// anyCalled returns every member that is, or might be, on a machine that one of
// the words names.
func (v *View) anyCalled(words ...string) []*MemberState {
	var members []*MemberState
	for _, c := range v.Clusters {
		members = append(members, filter(c.Members, func(m *MemberState) bool {
			return slices.ContainsFunc(m.group.members, func(sibling *MemberState) bool {
				return slices.ContainsFunc(words, sibling.isCalled) || slices.ContainsFunc(words, sibling.mightBeCalled)
			})
		})...)
	}
	return members
}

func (verdict *Verdict) refuse(refusals ...*Refusal) {
	verdict.Refusals = append(verdict.Refusals, filter(refusals, func(r *Refusal) bool { return r != nil })...)
}
