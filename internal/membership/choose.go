package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// choose decides which members are to go, and reports whether there is anything
// left to plan.
func (p *planner) choose() bool {
	switch p.req.Goal {
	case RemoveNamed:
		for _, target := range p.req.Targets {
			if !p.chooseNamed("it was named", target) {
				return false
			}
		}
	case Leave:
		if !p.chooseNamed("this machine is leaving", append([]string{p.req.Self.Name}, p.req.Self.PeerURLs...)...) || p.leavesLast() {
			return false
		}
	case Join:
		return p.chooseForJoin()
	case Converge:
		p.eachMember(p.chooseByInventory)
	}
	return true
}

// eachMember visits the members whose listing is proved.
func (p *planner) eachMember(visit func(*MemberState)) {
	for _, c := range p.view.Clusters {
		if c.Standing == HasQuorum && p.req.covers(c) {
			for _, m := range c.Members {
				visit(m)
			}
		}
	}
}

// condemn marks m to go, if the confirmed plan agrees.
func (p *planner) condemn(m *MemberState, reason string) {
	if confirmed := p.req.Confirmed; confirmed != nil && !confirmed.Removes(m.Ref()) {
		// A confirmed plan that was itself refused has said why already.
		if len(confirmed.Refusals) > 0 {
			for _, r := range confirmed.Refusals {
				p.refuse(r)
			}
			return
		}
		p.refuse(m.cluster.refuse(CodeNotConfirmed, m, "removing %s from %s was not in the plan that was confirmed", m.Label(), m.Ref().Cluster).
			because("The control plane changed during the run").
			mend(Remedy{Text: "Run the same command again to see the new plan"}))
		return
	}
	p.unwanted[m] = reason
}

// chooseNamed marks the members that the words, all for one machine, name.
func (p *planner) chooseNamed(reason string, words ...string) bool {
	members, unclear := p.view.resolve(words...)
	if unclear != nil {
		p.refuse(unclear)
		return false
	}
	if refusal := cmp.Or(p.view.namesake(members, words[0], words[1:]), p.view.elsewhere(members)); refusal != nil {
		p.refuse(refusal)
		return false
	}
	// Own settings that give a peer URL prove that the name is no typo.
	known := p.req.IgnoreNotFound || len(words) > 1 || p.view.Inventory.Machine(words[0]) != nil || p.req.Confirmed != nil
	if len(members) == 0 && !known && p.view.allHaveQuorum() {
		p.refuse(p.view.unknownName(words[0]))
		return false
	}
	if len(members) == 0 && p.req.Confirmed == nil && p.view.allHaveQuorum() {
		p.plan.Note += fmt.Sprintf("%s has no member. ", words[0])
	}
	p.eachMember(func(m *MemberState) {
		// Once the member that an ID or URL names is gone, only the confirmed
		// plan still ties the word to that machine's other members.
		if slices.Contains(members, m) || p.req.Confirmed != nil && p.req.Confirmed.Removes(m.Ref()) {
			p.condemn(m, reason)
		}
	})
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
		if len(c.Strangers) > 0 {
			p.refuse(p.view.untrusted(c))
			return true
		}
	}
	p.plan.Note = "This machine is the only member, so there is nothing to remove. The cluster ends when its etcd stops."
	return true
}

// chooseByInventory applies rules 4 and 5 to one member.
func (p *planner) chooseByInventory(m *MemberState) {
	inv, c := &p.view.Inventory, m.cluster
	switch {
	case m.leaving() && !m.Learner && !m.Silent && slices.Contains(p.req.Spared, m.Machine.Name):
	case m.leaving():
		p.condemn(m, "its machine is leaving")
	case m.Machine != nil, inv.Source == NoInventory:
	// Unattended, doubt holds up only the machine that it is about. See [View.Turn].
	case inv.Source == Observed && (p.req.Unattended || !slices.ContainsFunc(m.suspects, func(s *Machine) bool { return s.State == Leaving })):
		if m.unmatched() && m.Silent && p.absentLongEnough(m) && (!m.Learner || !inv.Platform.OwnsLearners) {
			p.condemn(m, "it has no machine and does not answer")
		}
	case m.Doubt != "":
		p.refuse(c.refuse(CodeAmbiguousMember, m, "it is not clear whether member %s (%s) of %s is wanted", m.ID, m.Label(), c.Spec.Name).
			because("It is left alone because %s", m.Doubt).mend(p.view.clarify(m)))
	case !m.Silent && m.URL == "":
		p.refuse(c.refuse(CodeUnverifiedMember, m, "%s is not in the inventory, but may still be serving %s", m.Label(), c.Spec.Name).
			because("%s", m.condition()).mend(Remedy{"If you are sure, name it", []string{p.view.removal(m)}}))
	default:
		p.condemn(m, "it is not in the inventory")
	}
}

func (p *planner) absentLongEnough(m *MemberState) bool {
	if !p.req.Unattended {
		return true
	}
	since, absent := p.req.Absences[m.Ref()]
	return absent && p.view.At.Sub(since) >= p.req.DeadAfter
}

// chooseForJoin vets the joining machine, and clears an unwanted learner out of
// its way. It removes no voter.
func (p *planner) chooseForJoin() bool {
	if !p.view.Inventory.Platform.QuorateAdds {
		p.refuse(&Refusal{
			Outcome: Failed, Code: CodePlatformAdds,
			Summary: "this platform adds its own members, so quorate must not", Remedy: p.view.seat(),
		})
		return false
	}
	joiner := p.view.Inventory.Machine(p.req.Self.Name)
	if joiner == nil || joiner.State == Leaving {
		p.refuse(&Refusal{
			Outcome: Failed, Code: CodeUnknownName,
			Summary: fmt.Sprintf("%q is not a present machine of the inventory", p.req.Self.Name),
			Remedy:  Remedy{Text: "List it there first, or the next apply would remove it again"},
		})
		return false
	}
	for _, c := range p.view.Clusters {
		if c.Standing != HasQuorum || !p.req.covers(c) {
			continue
		}
		if refusal := p.admitJoiner(c, joiner); refusal != nil {
			p.refuse(refusal)
			return false
		}
	}
	p.eachMember(func(m *MemberState) {
		if m.Learner && m.Doubt == "" && m.cluster.MemberOn(joiner) == nil {
			p.chooseByInventory(m)
		}
	})
	return true
}

// admitJoiner refuses a machine whose data and whose member do not belong
// together: etcd would exit or panic on it.
func (p *planner) admitJoiner(c *Cluster, joiner *Machine) *Refusal {
	m, data := c.MemberOn(joiner), p.req.Data
	if doubtful := c.maybeOn(joiner); m == nil && len(doubtful) > 0 {
		m = doubtful[0]
		return c.refuse(CodeAmbiguousMember, m, "it is not clear whether member %s (%s) of %s is %s's", m.ID, m.Label(), c.Spec.Name, joiner.Name).
			because("It is left alone because %s", m.Doubt).mend(p.view.clarify(m))
	}
	if data != nil && data.MemberID != 0 {
		var whose string
		switch {
		case data.ClusterID != c.ID:
			whose = fmt.Sprintf("another cluster, %s", data.ClusterID)
		case c.Member(data.MemberID) == nil:
			whose = fmt.Sprintf("member %s, which was removed from %s", data.MemberID, c.Spec.Name)
		case c.Member(data.MemberID) != m:
			whose = fmt.Sprintf("member %s, which is not %s's", c.Member(data.MemberID).Label(), joiner.Name)
		default:
			return nil
		}
		return c.refuse(CodeStaleData, nil, "%s holds the data of %s", data.Path, whose).
			because("etcd would start from that data and never join").
			mend(Remedy{"Stop etcd, move the directory aside and join again", []string{commandLine("mv", []string{"--", data.Path, data.Path + "." + data.MemberID.String()}, "")}})
	}
	if m != nil && m.isAnothers(joiner) {
		return c.refuse(CodeAmbiguousMember, m, "member %s (%s) of %s may not be %s's", m.ID, m.Label(), c.Spec.Name, joiner.Name).
			because("It runs at %s, and has only one of this machine's name and address", strings.Join(m.PeerURLs, ",")).
			mend(Remedy{"Check the name and the address against", []string{p.view.Command("status")}})
	}
	if m != nil && m.Name != "" && m.URL == "" {
		return c.refuse(CodeDeadMember, m, "%s already has a member of %s, which has run before", joiner.Name, c.Spec.Name).
			because("%s", m.condition()).
			mend(Remedy{"If its data is intact, start etcd on it. If the data is lost, remove the member and join again", []string{p.view.removal(m)}})
	}
	return nil
}

// isAnothers reports whether a running member that matches the joiner is more
// likely some other machine's, with the same name or a mistyped address.
func (m *MemberState) isAnothers(joiner *Machine) bool {
	c := m.cluster
	return m.URL != "" && m.Name != "" && (!c.Spec.names(joiner, m.Name) || m.drifted() && !c.answersOn(m, joiner))
}
