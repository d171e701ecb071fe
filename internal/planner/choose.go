package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// choose decides which members are to go, and reports whether there is anything
// left to plan.
func (p *planner) choose() bool {
	switch p.req.Kind {
	case RemoveNamed:
		for _, target := range p.req.Targets {
			if !p.chooseNamed(Named, target) {
				return false
			}
		}
	case Leave:
		return p.chooseNamed(SelfLeaves, p.req.Self.Name, p.req.Self.PeerURLs...) && !p.leavesLast()
	case Join:
		return p.chooseForJoin()
	case Converge:
		for _, m := range p.listed() {
			p.chooseByInventory(m)
		}
	default:
		return false
	}
	return true
}

// listed returns the members whose listing is proved, of the clusters that are meant.
func (p *planner) listed() []*membership.MemberState {
	return p.view.Members(func(m *membership.MemberState) bool {
		return m.Cluster.QuorumState == membership.HasQuorum && p.req.covers(m.Cluster)
	})
}

// condemn marks m to go, if the confirmed plan agrees.
func (p *planner) condemn(m *membership.MemberState, reason Reason) {
	confirmed := p.req.Confirmed
	if confirmed == nil || confirmed.Removes(m.Ref()) {
		p.unwanted[m] = reason
		return
	}
	p.unconfirmed = append(p.unconfirmed, m.Group)
	// It may have been refused itself, and have said why. Whether quorum is proved is judged afresh.
	said := seq.Filter(confirmed.Refusals, func(r *Refusal) bool { return r.Cluster == nil || Unproved(r.Cluster) == nil })
	if p.plan.Refusals = append(p.plan.Refusals, said...); len(said) == 0 {
		p.refuse(refuseMember(NotConfirmed, m))
	}
}

// chooseNamed marks the members of the machine that has this name, or these peer URLs.
func (p *planner) chooseNamed(reason Reason, name string, peerURLs ...string) bool {
	members, unclear := p.view.Resolve(append([]string{name}, peerURLs...)...)
	rivalled := seq.Find(p.view.Clusters, (*membership.Cluster).Rivalled)
	ownURL := func(m *membership.MemberState) bool { return slices.ContainsFunc(peerURLs, m.IsCalled) }
	// Own settings that give a peer URL prove that the name is no typo.
	known := p.req.IgnoreNotFound || len(peerURLs) > 0 || p.view.Inventory.Machine(name) != nil || p.req.Confirmed != nil
	var refusal *Refusal
	switch {
	case unclear != nil:
		refusal = refuseUnclear(name, unclear)
	case len(members) > 0 && len(peerURLs) > 0 && !slices.ContainsFunc(members, ownURL):
		// They may well be those of the machine that replaced this one.
		refusal = &Refusal{Cause: Namesake, Cluster: members[0].Cluster, Member: members[0], Name: name, URLs: peerURLs}
	case len(members) == 0 && rivalled != nil:
		refusal = Untrusted(rivalled) // the member that is meant may be in the other cluster
	case len(members) > 0 || !p.view.AllHaveQuorum():
	case !known:
		refusal = &Refusal{Cause: UnknownTarget, Name: name}
	case p.req.Confirmed == nil:
		p.plan.Memberless = append(p.plan.Memberless, name)
	}
	if p.refuse(refusal); refusal != nil {
		return false
	}
	for _, m := range p.listed() {
		// Once the member that an ID or URL names is gone, only the confirmed
		// plan still ties the word to that machine's other members.
		if slices.Contains(members, m) || p.req.Confirmed != nil && p.req.Confirmed.Removes(m.Ref()) {
			p.condemn(m, reason)
		}
	}
	return true
}

// leavesLast handles the machine that is the only member of every cluster: there
// is nothing to leave, and etcd would refuse the removal for ever (rule 8).
func (p *planner) leavesLast() bool {
	for _, c := range p.view.Clusters {
		if len(c.Members) != 1 || !p.goes(c.Members[0]) {
			return false
		}
	}
	for _, c := range p.view.Clusters {
		// A member that lost its data and started afresh also looks like this.
		if len(c.ForeignClusters) > 0 {
			p.refuse(Untrusted(c))
			return true
		}
	}
	p.plan.Alone = true
	return true
}

// chooseByInventory applies rules 4, 5 and 13 to one member.
func (p *planner) chooseByInventory(m *membership.MemberState) {
	inv := &p.view.Inventory
	unreached := !m.ProvedDown && m.URL == ""
	leaving := func(machine *membership.Machine) bool { return machine.State == membership.Leaving }
	switch {
	case m.Leaving() && !m.Learner && !m.ProvedDown && slices.Contains(p.req.Spared, m.Machine.Name):
	case m.Leaving():
		p.condemn(m, MachineLeaves)
	case m.Machine != nil, inv.Source == membership.NoInventory:
	// Unattended, an ambiguous member holds up only the machine that it may be on.
	case inv.Source == membership.Observed && (p.req.Unattended || !slices.ContainsFunc(m.Suspects, leaving)):
		if m.Unmatched() && m.ProvedDown && p.absentLongEnough(m) && (!m.Learner || !inv.Platform.OwnsLearners) {
			p.condemn(m, DeadOrphan)
		} else if m.Unmatched() && unreached && !m.Learner && !p.req.Unattended {
			p.refuse(refuseMember(Unverified, m)) // "nothing to do" would be a guess
		}
	case m.Ambiguity != "":
		p.refuse(refuseMember(Ambiguous, m))
	case unreached:
		p.refuse(refuseMember(Unverified, m))
	default:
		p.condemn(m, Unlisted)
	}
}

func (p *planner) absentLongEnough(m *membership.MemberState) bool {
	if !p.req.Unattended {
		return true
	}
	since, absent := p.req.Absences[m.Ref()]
	return absent && p.view.At.Sub(since) >= p.req.DeadAfter
}
