package membership

import (
	"cmp"
	"fmt"
	"slices"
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
		p.refuse(p.view.unknownName(words[0]).because("If it may have been removed already, --ignore-not-found makes this a success"))
		return false
	}
	if len(members) == 0 && p.req.Confirmed == nil && p.view.allHaveQuorum() {
		p.plan.Note += fmt.Sprintf("%s has no member. ", words[0])
		p.eachMember(func(m *MemberState) {
			if m.anonymous() {
				p.plan.Note += fmt.Sprintf("Member %s of %s has never started, so it goes by its ID or peer URL only. ", m.located(), m.Ref().Cluster)
			}
		})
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
		} else if m.unmatched() && !m.Silent && m.URL == "" && !m.Learner && !p.req.Unattended {
			p.refuse(p.view.unverified(m, "has no machine")) // rule 13: "nothing to do" would be a guess
		}
	case m.Doubt != "":
		p.refuse(c.refuse(CodeAmbiguousMember, m, "it is not clear whether member %s (%s) of %s is wanted", m.ID, m.Label(), c.Spec.Name).
			because("It is left alone because %s", m.Doubt).mend(p.view.clarify(m)))
	case !m.Silent && m.URL == "":
		p.refuse(p.view.unverified(m, "is not in the inventory"))
	default:
		p.condemn(m, "it is not in the inventory")
	}
}

// unverified refuses to decide about an unwanted member that is neither reached nor dead.
func (v *View) unverified(m *MemberState, unwanted string) *Refusal {
	return m.cluster.refuse(CodeUnverifiedMember, m, "%s %s, but may still be serving %s", m.Label(), unwanted, m.Ref().Cluster).
		because("%s", m.condition()).mend(Remedy{"If you are sure, name it", []string{v.removal(m)}})
}

func (p *planner) absentLongEnough(m *MemberState) bool {
	if !p.req.Unattended {
		return true
	}
	since, absent := p.req.Absences[m.Ref()]
	return absent && p.view.At.Sub(since) >= p.req.DeadAfter
}
