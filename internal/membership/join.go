package membership

import (
	"fmt"
	"strings"
)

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
		return c.refuse(CodeAmbiguousMember, m, "the name or the address of %s is taken in %s", joiner.Name, c.Spec.Name).
			because("Member %s is called %s and runs at %s", m.ID, m.Name, strings.Join(m.PeerURLs, ",")).
			mend(Remedy{"Check the name and the address against", []string{p.view.Command("status")}})
	}
	if m != nil && m.onOldData() {
		return c.refuse(CodeStaleData, m, "the etcd on %s will never join %s", joiner.Name, c.Spec.Name).because("%s", m.condition()).mend(startAfresh)
	}
	// A newcomer announces its name some seconds before it serves clients.
	starting := m != nil && m.Learner && m.peerOnly && !m.drifted()
	if m != nil && m.Name != "" && m.URL == "" && !starting {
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
