package advice

import (
	"cmp"
	"fmt"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// ExplainData is the answer to check data.
func ExplainData(v *membership.View) Verdict {
	verdict := Verdict{Refusals: ExplainAll(v, planner.CheckData(v))}
	if len(verdict.Refusals) > 0 {
		return verdict
	}
	for _, c := range v.Clusters {
		hashes := c.Hashes()
		note := fmt.Sprintf("the %d voters of %s hold the same data at revision %d (hash %d).", len(hashes.Copies), c.Spec.Name, hashes.Revision, hashes.Copies[0].Digest.Hash)
		if len(hashes.Copies) == 1 {
			note = c.Spec.Name + " has one voter, so there is no other copy to compare with."
		}
		if c.Alarmed(membership.Corruption) {
			note += " Its CORRUPT alarm is still active."
		}
		verdict.Notes = append(verdict.Notes, note)
		if learners := seq.Filter(c.Members, func(m *membership.MemberState) bool { return m.Learner }); len(learners) > 0 {
			verdict.Unchecked = append(verdict.Unchecked, fmt.Sprintf("the data of %s in %s (etcd does not hash a learner)", labels(learners), c.Spec.Name))
		}
	}
	return verdict
}

func (w wording) unhashed() {
	c := w.Cluster
	w.refuse(CodeDataUnverified, "it is not known whether the members of %s hold the same data", w.cluster())
	if absent := seq.Filter(c.Unhashed(), func(m *membership.MemberState) bool { return !m.Healthy() }); len(absent) > 0 {
		w.because("Not every voter could be hashed: %s", conditions(absent)).advise("Run this again when every voter is healthy in", w.command("status"))
		return
	}
	w.because("They could not be compared: %s", cmp.Or(c.Hashes().Problem, "the members changed meanwhile")).advise("Run this again")
}

// hashesDiffer names an odd one out only where a majority agrees.
func (w wording) hashesDiffer() {
	c, hashes := w.Cluster, w.Cluster.Hashes()
	evidence := seq.Join(hashes.Copies, "; ", func(data membership.Copy) string {
		name := data.Member.String()
		if m := c.Member(data.Member); m != nil {
			name = m.Label()
		}
		if data.Digest == (membership.Digest{}) {
			return fmt.Sprintf("%s has reached only revision %d", name, data.Revision)
		}
		return fmt.Sprintf("%s has hash %d", name, data.Digest.Hash)
	})
	w.because("At revision %d, %s", hashes.Revision, evidence)
	if c.MajorityAgrees() {
		w.refuse(CodeDataDiffers, "the data of %s differs from the rest of %s", labels(c.OddOnes()), w.cluster()).
			remedy(w.rejoin(w.Member, "Keep a copy of its data. If the others are right"))
		return
	}
	w.out.Member = 0
	w.refuse(CodeDataDiffers, "the members of %s hold different data, and no majority agrees", w.cluster()).
		advise("Save each member with etcdctl snapshot save, and find out which data is right. Then stop them all and recover from that one")
}
