package membership

import (
	"fmt"
	"slices"
)

// match gives each member its machine. Whatever is less than clear becomes
// Doubt, and a member in doubt is never removed unless it is named.
func (c *Cluster) match(machines []Machine) {
	all := make([]*Machine, len(machines))
	for i := range machines {
		all[i] = &machines[i]
	}
	for _, m := range c.Members {
		c.matchMember(m, all)
	}
	for _, machine := range all {
		rivals := c.maybeOn(machine)
		if len(rivals) < 2 {
			continue
		}
		for _, m := range rivals {
			if m.Machine != nil {
				m.doubt([]*Machine{machine}, "machine %s has %d members", machine.Name, len(rivals))
			}
		}
	}
	slices.SortFunc(c.Members, byLabel)
}

func (c *Cluster) matchMember(m *MemberState, machines []*Machine) {
	named := filter(machines, func(machine *Machine) bool { return c.Spec.names(machine, m.Name) })
	if len(named) == 1 && c.Spec.hosts(named[0], m.PeerURLs) {
		m.Machine = named[0]
		return
	}
	hosting := filter(machines, func(machine *Machine) bool { return c.Spec.hosts(machine, m.PeerURLs) })
	answering := filter(machines, func(machine *Machine) bool { return c.answersOn(m, machine) })
	unidentified := filter(machines, func(machine *Machine) bool { return machine.Seats[c.Spec.Name].Unidentified })

	switch {
	case len(named) > 1:
		m.doubt(named, "its name fits machines %s", machineNames(named))
	case len(named) == 1 && len(answering) > 0 && len(hosting) > 0 && !slices.Contains(answering, named[0]):
		m.doubt(append(named, hosting...), "it has the name of machine %s but runs on %s", named[0].Name, machineNames(hosting))
	case len(named) == 1:
		m.Machine = named[0]
	case len(hosting) > 1:
		m.doubt(hosting, "its address is that of machines %s", machineNames(hosting))
	case len(hosting) == 1 && (m.Name == "" || m.URL != ""):
		m.Machine = hosting[0]
	case len(hosting) == 1:
		m.doubt(hosting, "it has the address of machine %s, but another name, and does not answer", hosting[0].Name)
	case len(answering) > 0:
		m.doubt(answering, "it answers on machine %s, whose name and address it does not have", machineNames(answering))
	case len(unidentified) > 0:
		m.doubt(unidentified, "it may be the member of %s, which could not be asked", machineNames(unidentified))
	}
}

// answersOn reports whether m answered at the machine's address.
func (c *Cluster) answersOn(m *MemberState, machine *Machine) bool {
	if m.URL == "" {
		return false
	}
	url := c.Spec.ClientURL(machine)
	return slices.ContainsFunc(c.obs.Answers, func(a Answer) bool {
		return a.ClusterID == c.ID && a.MemberID == m.ID && (a.URL == url || hasSocket([]string{a.URL}, url))
	})
}

func (m *MemberState) doubt(suspects []*Machine, format string, args ...any) {
	m.Machine, m.suspects, m.Doubt = nil, suspects, fmt.Sprintf(format, args...)
}

// fitsInventory reports whether any member is any machine's. If none is, the
// inventory describes some other control plane (rule 4).
func (c *Cluster) fitsInventory() bool {
	return slices.ContainsFunc(c.Members, func(m *MemberState) bool {
		return m.Machine != nil || slices.ContainsFunc(m.suspects, func(s *Machine) bool { return c.Spec.names(s, m.Name) })
	})
}

// drifted reports whether the member's peer URL is not on its machine. A host
// name is not compared with an IP address: it may well resolve to it.
func (m *MemberState) drifted() bool {
	if m.Machine == nil || len(m.PeerURLs) == 0 || m.cluster.Spec.hosts(m.Machine, m.PeerURLs) {
		return false
	}
	if isLocalHost(m.peerHost()) {
		return slices.ContainsFunc(m.Machine.Addresses, func(a string) bool { return !isLocalHost(canonicalHost(a)) })
	}
	peerIsIP := isIP(m.peerHost())
	return slices.ContainsFunc(m.Machine.Addresses, func(a string) bool { return isIP(a) == peerIsIP })
}

// runsUnknownEtcd reports whether an etcd that is no member runs on the machine, and may
// hold the real data. A founding member that loses its disk starts a cluster of one
// under the same IDs, so only such a cluster is in doubt.
func (c *Cluster) runsUnknownEtcd(machine *Machine) bool {
	url := c.Spec.ClientURL(machine)
	return len(c.Members) == 1 && slices.ContainsFunc(c.obs.Answers, func(a Answer) bool {
		peerReplies := slices.ContainsFunc(c.obs.PeerAnswers, func(p PeerAnswer) bool {
			return p.Reach == Answered && parseAddress(p.URL).host == parseAddress(url).host
		})
		return a.URL == url && (a.Reach == Slow || a.Reach == Leaderless || a.Reach == Mute && peerReplies ||
			a.Reach == Blocked && a.Certificate != Certificate{} || a.Status.CommitIndex > c.Members[0].Status.CommitIndex)
	})
}
