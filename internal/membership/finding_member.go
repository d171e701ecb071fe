package membership

import (
	"net"
	"strconv"
	"strings"
)

// checkLargePackets is the advice for a learner that runs and gets nowhere.
// Heartbeats are small, so they pass where the data does not.
const checkLargePackets = "check the network between it and the leader: large packets may be lost, as with a wrong MTU"

func (m *MemberState) finding(code Code, severity Severity, remedy Remedy, format string, args ...any) Finding {
	f := m.cluster.finding(code, severity, remedy, format, args...)
	f.Member = m.ID
	if m.Machine != nil {
		f.Machine = m.Machine.Name
	}
	return f
}

// memberFindings reports on one member of a cluster that has quorum. If compare
// is set, there is an inventory to compare it with.
func (v *View) memberFindings(m *MemberState, compare bool) []Finding {
	var all []Finding
	add := func(code Code, severity Severity, remedy Remedy, format string, args ...any) {
		all = append(all, m.finding(code, severity, remedy, format, args...))
	}
	remove := func(text string) Remedy { return Remedy{text, []string{v.removal(m)}} }
	stuck := func(remedy Remedy) {
		add(CodeStuckLearner, Warning, remedy, "Learner %s. No other member can join before it", m.condition())
	}
	orphan := compare && m.unmatched()

	switch {
	case !compare:
	case m.Doubt != "":
		add(CodeAmbiguousMember, Warning, v.clarify(m), "Member %s (%s) is left alone because %s", m.ID, m.Label(), m.Doubt)
	case m.leaving():
		add(CodeLeavingMember, Warning, Remedy{"Take it out", []string{v.Command("apply")}}, "Machine %s is leaving and still holds a member of %s", m.Machine.Name, m.Ref().Cluster)
	case orphan && m.Silent:
		add(CodeOrphanMember, Warning, remove("Remove it"), "%s has no machine and %s", m.located(), m.predicate())
	case orphan && v.Inventory.Source == Declared:
		add(CodeOrphanMember, Warning, remove("List its machine, or remove it"), "%s is not in the inventory, and is %s", m.Label(), m.Health)
	case orphan:
		add(CodeOrphanMember, Warning, remove("Find out why its machine is not listed. If it is meant to go"),
			"%s has no machine, but is %s and so is kept", m.Label(), m.Health)
	case m.drifted():
		add(CodePeerAddressDrift, Warning, v.mendPeerURL(m), "%s has peer URL %s, but machine %s is at %s",
			m.Label(), strings.Join(m.PeerURLs, ","), m.Machine.Name, strings.Join(m.Machine.Addresses, ", "))
		if m.Silent {
			return all // no wonder; and it must not be taken for dead
		}
	}

	if m.unreachableByPeers() && (!compare || !m.drifted()) {
		code := CodePeerURLUnreachable
		if m.moved() {
			code = CodePeerAddressDrift
		}
		add(code, Warning, v.mendPeerURL(m), "%s. It works only because it dials the others", m.flaw())
	}

	switch {
	case m.Learner && m.healthy():
		remedy := Remedy{Text: "Whatever added it should promote it once it has caught up"}
		if v.Inventory.Platform.QuorateAdds && m.Machine != nil {
			remedy = Remedy{"Promote it once it has caught up", []string{v.Command("apply")}}
		}
		add(CodeLearner, Info, remedy, "%s is a learner, with a lag of %d", m.Label(), m.Lag)
	case m.Learner && m.Health == Unstarted && !m.Silent && !m.leaving():
		stuck(Remedy{Text: "It runs, and has yet to receive the data. If that lasts, " + checkLargePackets})
	case m.Learner && m.Health == Unstarted && m.Machine != nil && !m.leaving() && v.Inventory.Platform.QuorateAdds:
		stuck(Remedy{"Start and promote it", []string{v.Command("apply")}})
	case m.Learner && (orphan && m.Silent || m.leaving()):
		stuck(remove("Remove it"))
	case m.onOldData():
		stuck(startAfresh)
	case m.Learner && (m.peerOnly || m.Health == Isolated):
		stuck(Remedy{Text: "It runs, but does not keep up with the leader. If that lasts, " + checkLargePackets})
	case m.Learner:
		stuck(v.rejoin(m, "Start etcd on it. If that cannot work"))
	case m.Silent && !orphan:
		add(CodeDeadMember, Warning, v.rejoin(m, "Bring it back. If its machine is gone, was rebuilt or lost its disk"), "%s", m.condition())
	case m.Health == Isolated:
		add(CodeIsolatedMember, Warning, Remedy{Text: "Check the network and peer certificates between it and the others, and its disk"}, "%s", m.condition())
	case m.Health == Unverified, m.Health == Foreign:
		add(CodeUnverifiedMember, Warning, remove("It is not taken for dead. Mend the way to it, or if you know that it is gone"), "%s", m.condition())
	}
	return all
}

// clarify is the remedy for a member in doubt. It never proposes to remove one
// that works.
func (v *View) clarify(m *MemberState) Remedy {
	if m.Silent {
		return Remedy{"If it is left over from an earlier machine", []string{v.removal(m)}}
	}
	return Remedy{Text: "Correct the inventory, or remove the member that is stale, so that each machine has one"}
}

// mendPeerURL is the remedy for a member that is not where its peer URL says.
func (v *View) mendPeerURL(m *MemberState) Remedy {
	listed := parseAddress(m.PeerURLs[0])
	url, lead := listed.scheme+"://"+net.JoinHostPort(m.servingHost(), strconv.Itoa(listed.port)), "If the machine has moved, tell its peers"
	var refusal *Refusal
	switch {
	case m.drifted():
		url, refusal = m.cluster.peerURLFor(m.Machine)
	case !m.moved():
		return Remedy{Text: "Compare that URL with its --listen-peer-urls, and check the firewall between it and the other members"}
	}
	// Before 3.5.31 and 3.6.12, updating a learner lists it as a voter.
	if m.Learner || refusal != nil {
		return v.rejoin(m, "If the machine's address is right")
	}
	if _, rest, _ := strings.Cut(url, "://"); isLocalHost(listed.host) && m.URL != "" {
		// That is etcd's default, and its scheme says nothing of how the member listens.
		url, lead = parseAddress(m.URL).scheme+"://"+rest, "Give it the URL at which it listens for peers, which is probably this"
	}
	return Remedy{lead, []string{m.cluster.etcdctl("member", "update", m.ID.String(), "--peer-urls="+url)}}
}
