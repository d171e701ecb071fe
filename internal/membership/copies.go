package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file decides whether the members hold one copy of the data (rule 19).

// copiesMayDiffer reports whether two voters' revisions do not fit their applied
// indexes: an entry raises the revision by one, or not at all. A member reads the
// two figures at different moments, so under writes this is only a suspicion.
func copiesMayDiffer(voters []*MemberState) bool {
	return slices.ContainsFunc(voters, func(a *MemberState) bool {
		return slices.ContainsFunc(voters, func(b *MemberState) bool {
			entries, revisions := int64(b.Status.AppliedIndex-a.Status.AppliedIndex), b.Status.Revision-a.Status.Revision
			return entries >= 0 && (revisions < 0 || revisions > entries)
		})
	})
}

// matches reports whether two copies are the same. Of two that are too far behind to
// be hashed, only the revisions can tell.
func (c Copy) matches(other Copy) bool {
	return c.Digest == other.Digest && (c.Digest != Digest{} || c.Revision == other.Revision)
}

// assessCopies marks the members whose data is not that of the majority or, where
// no majority agrees, not the most advanced.
func (c *Cluster) assessCopies() {
	comparison := c.Observation.Testimony.Comparison
	if comparison == nil || len(comparison.Copies) == 0 {
		return
	}
	reference := slices.MinFunc(comparison.Copies, func(a, b Copy) int {
		return cmp.Or(seq.TrueFirst(c.agreesOn(a), c.agreesOn(b)), cmp.Compare(b.Revision, a.Revision))
	})
	for _, data := range comparison.Copies {
		if m := c.Member(data.Member); m != nil {
			m.Odd, m.Status.Revision = !data.matches(reference), data.Revision
		}
	}
}

// agreesOn reports whether a majority of the voters holds that copy.
func (c *Cluster) agreesOn(data Copy) bool {
	return seq.Count(c.Observation.Testimony.Comparison.Copies, data.matches) >= c.Tally().Quorum()
}

// Unanimous reports whether all the copies are the same.
func (c Comparison) Unanimous() bool {
	return len(c.Copies) > 0 && seq.Count(c.Copies, c.Copies[0].matches) == len(c.Copies)
}

// hashable reports whether the member is a voter that can be asked for its hash. One
// that a CORRUPT alarm names still can.
func (m *MemberState) hashable() bool {
	return m.HealthyVoter() || m.Health == Corrupt && !m.Learner && m.URL != ""
}

// Hashes returns the thorough comparison. It is zero if none was made.
func (c *Cluster) Hashes() Comparison {
	if comparison := c.Observation.Testimony.Comparison; comparison != nil && comparison.Thorough {
		return *comparison
	}
	return Comparison{}
}

// Unhashed returns the voters that are missing from [Cluster.Hashes].
func (c *Cluster) Unhashed() []*MemberState {
	return seq.Filter(c.Roster().Voters(), func(m *MemberState) bool {
		return !slices.ContainsFunc(c.Hashes().Copies, func(data Copy) bool { return data.Member == m.ID })
	})
}

// MajorityAgrees reports whether a majority of the voters has the same of [Cluster.Hashes].
func (c *Cluster) MajorityAgrees() bool { return slices.ContainsFunc(c.Hashes().Copies, c.agreesOn) }

// OddOnes returns the members whose data is not the cluster's.
func (c *Cluster) OddOnes() []*MemberState {
	return seq.Filter(c.Members, func(m *MemberState) bool { return m.Odd })
}

// Uncompared says why a suspicion about the copies could not be settled.
func (c *Cluster) Uncompared() string {
	if comparison := c.Observation.Testimony.Comparison; comparison != nil && (!comparison.Thorough || comparison.Problem == "") {
		return comparison.Problem
	}
	if copiesMayDiffer(seq.Filter(c.Members, (*MemberState).HealthyVoter)) {
		return cmp.Or(c.Hashes().Problem, "they were not asked")
	}
	return ""
}

// findSplit returns the answers of one member ID that come from different
// processes, as when one snapshot was restored on several hosts.
func findSplit(own []Answer) []Answer {
	for _, a := range own {
		twins := seq.Filter(own, func(b Answer) bool { return b.MemberID == a.MemberID && b.self().Name != "" })
		if slices.ContainsFunc(twins, func(b Answer) bool {
			return b.self().Name != twins[0].self().Name || !slices.Equal(b.self().ClientURLs, twins[0].self().ClientURLs)
		}) {
			return twins
		}
	}
	return nil
}

// self is the responder's entry in its own member list.
func (a Answer) self() Member {
	if i := slices.IndexFunc(a.Members, func(m Member) bool { return m.ID == a.MemberID }); i >= 0 {
		return a.Members[i]
	}
	return Member{}
}

func describeSplit(twins []Answer) string {
	places := make([]string, len(twins))
	for i, a := range twins {
		places[i] = fmt.Sprintf("at %s as %s (revision %d)", a.URL, a.self().Name, a.Status.Revision)
	}
	slices.Sort(places)
	return fmt.Sprintf("Member %s answers %s", twins[0].MemberID, strings.Join(places, ", "))
}
