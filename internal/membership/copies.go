package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	comparison := c.obs.Testimony.Comparison
	if comparison == nil || len(comparison.Copies) == 0 {
		return
	}
	agreed := func(a Copy) bool {
		return count(comparison.Copies, func(b Copy) bool { return a.matches(b) }) >= c.Tally().Quorum()
	}
	reference := slices.MinFunc(comparison.Copies, func(a, b Copy) int {
		return cmp.Or(trueFirst(agreed(a), agreed(b)), cmp.Compare(b.Revision, a.Revision))
	})
	for _, data := range comparison.Copies {
		if m := c.Member(data.Member); m != nil {
			m.odd, m.Status.Revision = !data.matches(reference), data.Revision
		}
	}
}

func (c *Cluster) oddOnes() []*MemberState {
	return filter(c.Members, func(m *MemberState) bool { return m.odd })
}

// uncompared says why a suspicion about the copies could not be settled.
func (c *Cluster) uncompared() string {
	if comparison := c.obs.Testimony.Comparison; comparison != nil {
		return comparison.Problem
	}
	if copiesMayDiffer(filter(c.Members, (*MemberState).healthyVoter)) {
		return "they were not asked"
	}
	return ""
}

// diverged refuses while the voters' copies differ, or may.
func (v *View) diverged(c *Cluster) *Refusal {
	odd := c.oddOnes()
	if len(odd) == 0 {
		if why := c.uncompared(); why != "" && c.Standing == HasQuorum {
			return c.refuse(CodeDataUnverified, nil, "the members of %s may hold different data", c.Spec.Name).
				because("Their revisions do not fit together, and could not be compared: %s", why).
				mend(Remedy{Text: "Run this again, as a user with etcd's root role if authentication is on"})
		}
		return nil
	}
	rest := filter(c.Members, func(m *MemberState) bool { return m.healthyVoter() && !m.odd })
	revisions := func(members []*MemberState) string {
		return join(members, ", ", func(m *MemberState) string { return fmt.Sprintf("%s is at revision %d", m.Label(), m.Status.Revision) })
	}
	remedy := v.rejoin(odd[0], "Keep a copy of its data. If the others are right")
	if len(rest) > 0 && odd[0].Status.Revision > rest[0].Status.Revision {
		remedy = Remedy{Text: fmt.Sprintf("%s is ahead, and may have writes that the others lack. Save each member with etcdctl snapshot save, and find out which data is right. "+
			"Then remove %s by name, or stop them all and recover from it", odd[0].Label(), odd[0].Label())}
	}
	return c.refuse(CodeDataDiffers, odd[0], "the data of %s differs from the rest of %s", labels(odd), c.Spec.Name).
		because("They follow one raft log, but %s, while %s. Their hashes confirm it", revisions(odd), revisions(rest)).mend(remedy)
}

// admitDrop refuses to remove a healthy member that may hold the only good copy.
func (v *View) admitDrop(m *MemberState) *Refusal {
	if !m.healthy() || m.odd {
		return nil
	}
	return v.diverged(m.cluster)
}

// findSplit returns the answers of one member ID that come from different
// processes, as when one snapshot was restored on several hosts.
func findSplit(own []Answer) []Answer {
	for _, a := range own {
		twins := filter(own, func(b Answer) bool { return b.MemberID == a.MemberID && b.self().Name != "" })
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
