package planner

import (
	"github.com/quorate-etcd/quorate/internal/membership"
)

// chooseForJoin vets the joining machine, and clears an unwanted learner out of
// its way. It removes no voter.
func (p *planner) chooseForJoin() bool {
	joiner := p.view.Inventory.Machine(p.req.Self.Name)
	switch {
	case !p.view.Inventory.Platform.QuorateAdds:
		p.refuse(&Refusal{Cause: PlatformAdds})
		return false
	case joiner == nil || joiner.State == membership.Leaving:
		p.refuse(&Refusal{Cause: NotInInventory, Name: p.req.Self.Name})
		return false
	}
	for _, c := range p.view.Clusters {
		if c.QuorumState != membership.HasQuorum || !p.req.covers(c) {
			continue
		}
		if cause, m := p.admitJoiner(c, joiner); cause != 0 {
			p.refuse(&Refusal{Cause: cause, Cluster: c, Member: m, Machine: joiner, Data: p.req.Data})
			return false
		}
	}
	for _, m := range p.listed() {
		if m.Learner && m.Ambiguity == "" && m.Cluster.MemberOn(joiner) == nil {
			p.chooseByInventory(m)
		}
	}
	return true
}

// admitJoiner refuses a machine whose data and whose member do not belong
// together: etcd would exit or panic on it.
func (p *planner) admitJoiner(c *membership.Cluster, joiner *membership.Machine) (Cause, *membership.MemberState) {
	m, data := c.MemberOn(joiner), p.req.Data
	switch {
	case m == nil && len(c.MaybeOn(joiner)) > 0:
		return Ambiguous, c.MaybeOn(joiner)[0]
	case data != nil && data.MemberID != 0:
		if data.ClusterID != c.ID || m == nil || m.ID != data.MemberID {
			return StaleData, nil
		}
	case m == nil:
	case isAnothers(m, joiner):
		return NameTaken, m
	case m.OnOldData():
		return OnOldData, m
	case m.Name != "" && m.URL == "" && !starting(m):
		return HasRunBefore, m
	}
	return 0, nil
}

// starting reports whether a learner may be in the seconds between announcing its
// name and serving clients.
func starting(m *membership.MemberState) bool { return m.Learner && m.PeerOnly && !m.Drifted() }

// isAnothers reports whether a running member that matches the joiner is more
// likely some other machine's, with the same name or a mistyped address.
func isAnothers(m *membership.MemberState, joiner *membership.Machine) bool {
	c := m.Cluster
	return m.URL != "" && m.Name != "" && (!c.Spec.Names(joiner, m.Name) || m.Drifted() && !c.AnswersOn(m, joiner))
}
