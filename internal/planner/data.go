package planner

import (
	"cmp"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// HashEverything is the [membership.Question] of [CheckData].
func HashEverything(*membership.View) membership.Concern { return membership.Concern{Hashes: true} }

// HashIfComplete is [HashEverything] for a look that is repeated: it spares the others
// their hashing while a voter is away.
func HashIfComplete(v *membership.View) membership.Concern {
	return membership.Concern{Hashes: len(v.Members(func(m *membership.MemberState) bool { return !m.Learner && m.URL == "" })) == 0}
}

// CheckData refuses unless every voter of every cluster was hashed at one revision,
// and all agree (rule 19).
func CheckData(v *membership.View) []*Refusal {
	var verdict Verdict
	for _, c := range v.Clusters {
		unhashed := refuseIf(len(c.OddOnes()) == 0 && len(c.Unhashed()) > 0, DataUnhashed, c)
		verdict.refuse(cmp.Or(Unproved(c), Rivalled(c), unhashed, Diverged(c)))
	}
	return verdict.Refusals
}

// HashesMayFollow returns a voter that could not be hashed, if that is all that stands
// in the way of an answer from [CheckData]. It may only be restarting.
func HashesMayFollow(v *membership.View) *membership.MemberState {
	var awaited *membership.MemberState
	for _, r := range CheckData(v) {
		if r.Cause != DataUnhashed {
			return nil
		}
		unhashed := r.Cluster.Unhashed()
		awaited = cmp.Or(seq.Find(unhashed, func(m *membership.MemberState) bool { return !m.Healthy() }), awaited, unhashed[0])
	}
	return awaited
}
