package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file decides whether the old cluster is over, and can be kept so.

// isNew reports whether a cluster is the one that an interrupted rebuild made.
func (r *rebuilder) isNew(id membership.ClusterID) bool {
	return r.Basis == Interrupted && id == r.Record.ClusterID
}

// checkNoQuorum refuses while any cluster but the new one accepts writes.
func (r *rebuilder) checkNoQuorum() *RebuildRefusal {
	for _, a := range r.Observation.Answers {
		if a.Linearizable && !r.isNew(a.ClusterID) {
			return &RebuildRefusal{Cause: QuorumLives, Answer: a}
		}
	}
	return nil
}

func (r *rebuilder) siteGone(s *membership.Site) bool {
	return slices.ContainsFunc(r.req.Gone, func(word string) bool {
		return s.Machine.IsCalled(word) || r.Spec.Names(s.Machine, word)
	})
}

// checkMachines makes sure that each machine can be acted on, or is said to be gone.
func (r *rebuilder) checkMachines() *RebuildRefusal {
	reached := r.Reached()
	supervised := func(by membership.Supervisor) []*membership.Site {
		return seq.Filter(reached, func(s *membership.Site) bool { return s.Host.Supervisor == by })
	}
	refusal := cmp.Or(
		refuseSites(PlatformOwnsEtcd, supervised(membership.PlatformService)),
		refuseSites(NotReached, seq.Filter(r.Sites, func(s *membership.Site) bool { return s.Problem != "" && (s.Replied || !r.siteGone(s)) })),
		refuseSites(GoneAnswers, seq.Filter(reached, r.siteGone)))
	switch {
	case refusal != nil:
		return refusal
	case !slices.ContainsFunc(reached, stays):
		return &RebuildRefusal{Cause: NoMachines}
	case !r.survey.Inventory.Platform.HooksKeepData:
		return refuseSites(HooksMayWipe, supervised(membership.InventoryHooks))
	}
	return nil
}

func stays(s *membership.Site) bool { return s.Machine.State != membership.Leaving }

// runsOld reports whether a member of any cluster but the new one runs at a site.
func (r *rebuilder) runsOld(s *membership.Site) bool {
	return s.Disk.Running && s.Disk.ClusterID != 0 && !r.isNew(s.Disk.ClusterID)
}

// checkNoMajority refuses while enough voters run to elect a leader, whatever they
// answer (rule 13), unless all of them have moved to where none can dial another.
func (r *rebuilder) checkNoMajority() *RebuildRefusal {
	running := seq.Filter(r.Reached(), r.runsOld)
	for _, s := range running {
		voters := seq.Filter(s.Disk.Members, func(m membership.StoredMember) bool { return !m.Learner })
		// Data that lists nobody may be of a cluster of one.
		up := seq.Filter(running, func(peer *membership.Site) bool {
			return len(voters) == 0 || slices.ContainsFunc(voters, func(m membership.StoredMember) bool { return m.ID == peer.Disk.MemberID })
		})
		stranded := len(voters) > 1 && seq.Count(up, r.Moved) == len(up)
		if len(up) >= (membership.Tally{Voters: len(voters)}).Quorum() && !stranded {
			return &RebuildRefusal{Cause: QuorumMayLive, Sites: up}
		}
	}
	return nil
}

// checkFenceable makes sure that whatever answers is an etcd that the rebuild can stop,
// and that whatever runs can be reached from here, as the new members must be.
func (r *rebuilder) checkFenceable() *RebuildRefusal {
	probes := slices.Clone(r.Observation.Answers)
	for _, p := range r.Observation.PeerAnswers {
		probes = append(probes, membership.Answer{URL: p.URL, Reach: p.Reach})
	}
	outside := r.outsideURLs()
	for _, a := range probes {
		holder := r.Holder(a.MemberID)
		stranger := a.MemberID != 0 && (holder == nil || holder.Disk.ClusterID != a.ClusterID || holder.Host.Stopped)
		silent := a.Reach == membership.Unreachable || a.Reach == membership.Unresolved
		if !r.isNew(a.ClusterID) && (stranger || !silent && membership.HasSocket(outside, a.URL)) {
			return &RebuildRefusal{Cause: Unfenced, Answer: a}
		}
	}
	for _, a := range r.Observation.Answers {
		s := seq.Find(r.Reached(), func(s *membership.Site) bool { return r.Spec.ClientURL(s.Machine) == a.URL })
		barred := slices.Contains([]membership.Reach{membership.Unreachable, membership.Unresolved, membership.Blocked}, a.Reach)
		if barred && s != nil && r.runsOld(s) && !r.Moved(s) {
			return &RebuildRefusal{Cause: OutOfReach, Sites: []*membership.Site{s}, Answer: a}
		}
	}
	return nil
}

// outsideURLs are where machines and members would answer that the rebuild cannot stop.
func (r *rebuilder) outsideURLs() []string {
	var outside, inside []string
	for _, s := range r.Sites {
		if s.Problem != "" {
			outside = append(outside, r.Spec.ClientURL(s.Machine))
		} else {
			inside = slices.Concat(inside, []string{r.Spec.ClientURL(s.Machine)}, r.PeerURLs(s))
		}
	}
	for _, m := range r.StoredMembers() {
		if r.Holder(m.ID) == nil {
			outside = slices.Concat(outside, m.PeerURLs, m.ClientURLs)
		}
	}
	return seq.Filter(outside, func(url string) bool { return !membership.HasSocket(inside, url) && !membership.IsLocal(url) })
}

// checkMembers makes sure that each old member is on a machine that was reached, or is
// said to be gone. To leave a machine out of the inventory does not fence it.
func (r *rebuilder) checkMembers() *RebuildRefusal {
	var unaccounted []membership.Member
	for _, m := range r.oldMembers() {
		switch s := r.SiteOf(m); {
		case s != nil && s.Problem == "":
		case s != nil || slices.ContainsFunc(r.req.Gone, func(word string) bool { return memberCalled(r.ClusterSurvey, m, word) }):
			r.Gone = append(r.Gone, m)
		default:
			unaccounted = append(unaccounted, m)
		}
	}
	if len(unaccounted) > 0 {
		return &RebuildRefusal{Cause: Unaccounted, Members: unaccounted}
	}
	return nil
}

// oldMembers leaves out those that were removed, and learners that never started.
func (r *rebuilder) oldMembers() []membership.Member {
	return seq.Filter(r.StoredMembers(), func(m membership.Member) bool { return !r.Removed(m.ID) && (m.Name != "" || !m.Learner) })
}

// weighOldVoters notes what the voters of the data that is recovered could still do.
func (r *rebuilder) weighOldVoters(data *membership.Disk) {
	voters := seq.Filter(data.Members, func(m membership.StoredMember) bool { return !m.Learner })
	majority := func(ok func(membership.StoredMember) bool) bool {
		return seq.Count(voters, ok) >= (membership.Tally{Voters: len(voters)}).Quorum()
	}
	r.GoneMajority = majority(func(m membership.StoredMember) bool {
		return slices.ContainsFunc(r.Gone, func(gone membership.Member) bool { return gone.ID == m.ID })
	})
	r.Intact = r.Basis == NewestLog && majority(func(m membership.StoredMember) bool {
		s := r.Holder(m.ID)
		return s != nil && s.Disk.HasData() && usable(s) && !r.Moved(s)
	})
}
