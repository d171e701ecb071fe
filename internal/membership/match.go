package membership

import (
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// match gives each member its machine. Whatever is less than clear becomes
// Ambiguity, and such a member is never removed unless it is named.
func (c *Cluster) match(all []*Machine) {
	for _, m := range c.Members {
		c.matchMember(m, all)
	}
	// Where names say nothing, one wrong address makes a machine seem to have no member.
	if vacant := seq.Filter(all, func(machine *Machine) bool { return len(c.MaybeOn(machine)) == 0 }); c.Spec.Naming.ByAddress && len(vacant) > 0 {
		for _, m := range seq.Filter(c.Members, func(m *MemberState) bool { return m.Machine == nil && m.Suspects == nil && !m.ProvedDown }) {
			m.setAmbiguous(vacant, "no machine has its address, and that of %s may be wrong", machineNames(vacant))
		}
	}
	for _, machine := range all {
		rivals := c.MaybeOn(machine)
		if len(rivals) < 2 {
			continue
		}
		for _, m := range rivals {
			if m.Machine != nil {
				m.setAmbiguous([]*Machine{machine}, "machine %s has %d members", machine.Name, len(rivals))
			}
		}
	}
	slices.SortFunc(c.Members, ByLabel)
}

func (c *Cluster) matchMember(m *MemberState, machines []*Machine) {
	named := seq.Filter(machines, func(machine *Machine) bool { return c.Spec.Names(machine, m.Name) })
	if len(named) == 1 && c.Spec.hosts(named[0], m.PeerURLs) {
		m.Machine = named[0]
		return
	}
	hosting := seq.Filter(machines, func(machine *Machine) bool { return c.Spec.hosts(machine, m.PeerURLs) })
	answering := seq.Filter(machines, func(machine *Machine) bool { return c.AnswersOn(m, machine) })
	unidentified := seq.Filter(machines, func(machine *Machine) bool { return machine.Members[c.Spec.Name].Unidentified })

	switch {
	case len(named) > 1:
		m.setAmbiguous(named, "its name fits machines %s", machineNames(named))
	case len(named) == 1 && len(answering) > 0 && len(hosting) > 0 && !slices.Contains(answering, named[0]):
		m.setAmbiguous(append(named, hosting...), "it has the name of machine %s but runs on %s", named[0].Name, machineNames(hosting))
	case len(named) == 1:
		m.Machine = named[0]
	case len(hosting) > 1:
		m.setAmbiguous(hosting, "its address is that of machines %s", machineNames(hosting))
	case len(hosting) == 1 && (m.Name == "" || m.URL != "" || c.Spec.Naming.ByAddress):
		m.Machine = hosting[0]
	case len(hosting) == 1:
		m.setAmbiguous(hosting, "it has the address of machine %s, but another name, and does not answer", hosting[0].Name)
	case len(answering) > 0:
		m.setAmbiguous(answering, "it answers on machine %s, whose name and address it does not have", machineNames(answering))
	case len(unidentified) > 0:
		m.setAmbiguous(unidentified, "it may be the member of %s, which could not be asked", machineNames(unidentified))
	}
}

// AnswersOn reports whether m answered at the machine's address.
func (c *Cluster) AnswersOn(m *MemberState, machine *Machine) bool {
	if m.URL == "" {
		return false
	}
	url := c.Spec.ClientURL(machine)
	return slices.ContainsFunc(c.Observation.Answers, func(a Answer) bool {
		return a.ClusterID == c.ID && a.MemberID == m.ID && (a.URL == url || HasSocket([]string{a.URL}, url))
	})
}

func (m *MemberState) setAmbiguous(suspects []*Machine, format string, args ...any) {
	m.Machine, m.Suspects, m.Ambiguity = nil, suspects, fmt.Sprintf(format, args...)
}

// FitsInventory reports whether any member is any machine's. If none is, the
// inventory describes some other control plane (rule 4).
func (c *Cluster) FitsInventory() bool {
	return slices.ContainsFunc(c.Members, func(m *MemberState) bool {
		return m.Machine != nil || slices.ContainsFunc(m.Suspects, func(s *Machine) bool { return c.Spec.Names(s, m.Name) })
	})
}

// Drifted reports whether the member's peer URL is not on its machine. A host
// name is not compared with an IP address: it may well resolve to it.
func (m *MemberState) Drifted() bool {
	if m.Machine == nil || len(m.PeerURLs) == 0 || m.Cluster.Spec.hosts(m.Machine, m.PeerURLs) {
		return false
	}
	if IsLocalHost(m.PeerHost()) {
		return slices.ContainsFunc(m.Machine.Addresses, func(a string) bool { return !IsLocalHost(canonicalHost(a)) })
	}
	peerIsIP := isIP(m.PeerHost())
	return slices.ContainsFunc(m.Machine.Addresses, func(a string) bool { return isIP(a) == peerIsIP })
}

func machineNames(machines []*Machine) string {
	return seq.Join(machines, ", ", func(m *Machine) string { return m.Name })
}

// RunsUnknownEtcd reports whether an etcd that is no member runs on the machine, and may
// hold the real data. A founding member that loses its disk starts a cluster of one
// under the same IDs, so only such a cluster is in doubt.
func (c *Cluster) RunsUnknownEtcd(machine *Machine) bool {
	url := c.Spec.ClientURL(machine)
	return len(c.Members) == 1 && slices.ContainsFunc(c.Observation.Answers, func(a Answer) bool {
		peerReplies := slices.ContainsFunc(c.Observation.PeerAnswers, func(p PeerAnswer) bool {
			return p.Reach == Answered && ParseAddress(p.URL).Host == ParseAddress(url).Host
		})
		return a.URL == url && (a.Reach == Slow || a.Reach == Leaderless || a.Reach == Mute && peerReplies ||
			a.Reach == Blocked && a.Certificate != Certificate{} || a.Status.CommitIndex > c.Members[0].Status.CommitIndex)
	})
}
