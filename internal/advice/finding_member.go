package advice

import (
	"fmt"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// checkLargePackets is the advice for a learner that runs and gets nowhere.
// Heartbeats are small, so they pass where the data does not.
const checkLargePackets = "check the network between it and the leader: large packets may be lost, as with a wrong MTU"

func memberFinding(m *membership.MemberState, code Code, severity Severity, remedy Remedy, format string, args ...any) Finding {
	f := finding(m.Cluster, code, severity, remedy, format, args...)
	f.Member = m.ID
	if m.Machine != nil {
		f.Machine = m.Machine.Name
	}
	return f
}

// memberFindings reports on one member of a cluster that has quorum. If compare
// is set, there is an inventory to compare it with.
func (a adviser) memberFindings(m *membership.MemberState, compare bool) []Finding {
	var all []Finding
	add := func(code Code, severity Severity, remedy Remedy, format string, args ...any) {
		all = append(all, memberFinding(m, code, severity, remedy, format, args...))
	}
	remove := func(text string) Remedy { return Remedy{text, []string{a.removal(m)}} }
	stuck := func(remedy Remedy) {
		add(CodeStuckLearner, Warning, remedy, "Learner %s. No other member can join before it", condition(m))
	}
	orphan := compare && m.Unmatched()

	drifted := compare && m.Drifted() && !a.Inventory.Platform.Talosctl
	switch {
	case !compare:
	case m.Ambiguity != "":
		add(CodeAmbiguousMember, Warning, a.clarify(m), "Member %s (%s) is left alone because %s", m.ID, m.Label(), m.Ambiguity)
	case m.Leaving():
		add(CodeLeavingMember, Warning, Remedy{"Remove it", []string{a.command("apply")}}, "Machine %s is leaving and still holds a member of %s", m.Machine.Name, m.Ref().Cluster)
	case orphan && m.ProvedDown:
		add(CodeOrphanMember, Warning, remove("Remove it"), "%s has no machine and %s", located(m), predicate(m))
	case orphan && a.Inventory.Source == membership.Declared:
		add(CodeOrphanMember, Warning, remove("List its machine, or remove it"), "%s is not in the inventory, and is %s", m.Label(), m.Health)
	case orphan:
		add(CodeOrphanMember, Warning, remove("Find out why its machine is not listed. If it is meant to go"),
			"%s has no machine, but is %s and so is kept", m.Label(), m.Health)
	case drifted:
		add(CodePeerAddressDrift, Warning, a.fixPeerURL(m), "%s has peer URL %s, but machine %s is at %s",
			m.Label(), strings.Join(m.PeerURLs, ","), m.Machine.Name, strings.Join(m.Machine.Addresses, ", "))
		if m.ProvedDown {
			return all // no wonder; and it must not be taken for dead
		}
	}

	if m.UnreachableByPeers() && !drifted {
		code := CodePeerURLUnreachable
		if m.Moved() {
			code = CodePeerAddressDrift
		}
		add(code, Warning, a.fixPeerURL(m), "%s. It works only because it dials the others", flaw(m))
	}

	switch {
	case m.Learner && m.Healthy():
		remedy := Remedy{Text: "Whatever added it should promote it once it has caught up"}
		if a.Inventory.Platform.QuorateAdds && m.Machine != nil {
			remedy = Remedy{"Promote it once it has caught up", []string{a.command("apply")}}
		}
		add(CodeLearner, Info, remedy, "%s is a learner, with a lag of %d", m.Label(), m.Lag)
	case m.Learner && m.Health == membership.Unstarted && !m.ProvedDown && !m.Leaving():
		stuck(Remedy{Text: "It runs, and has yet to receive the data. If that lasts, " + checkLargePackets})
	case m.Learner && m.Health == membership.Unstarted && m.Machine != nil && !m.Leaving() && a.Inventory.Platform.QuorateAdds:
		stuck(Remedy{"Start and promote it", []string{a.command("apply")}})
	case m.Learner && (orphan && m.ProvedDown || m.Leaving()):
		stuck(remove("Remove it"))
	case m.OnOldData():
		stuck(startEmpty)
	case m.Learner && (m.PeerOnly || m.Health == membership.Isolated):
		stuck(Remedy{Text: "It runs, but does not keep up with the leader. If that lasts, " + checkLargePackets})
	case m.Learner:
		stuck(a.rejoin(m, "Start etcd on it. If that cannot work"))
	case m.ProvedDown && !orphan:
		remedy := a.rejoin(m, "Bring it back. If its machine is gone, was rebuilt or lost its disk")
		if a.replaceable(m) {
			remedy.Text = fmt.Sprintf("Bring it back. If its machine is gone, remove it (%s). If it was rebuilt or lost its disk", a.removal(m))
		}
		add(CodeDeadMember, Warning, remedy, "%s", condition(m))
	case m.Health == membership.Isolated:
		add(CodeIsolatedMember, Warning, Remedy{Text: "Check the network and peer certificates between it and the others, and its disk"}, "%s", condition(m))
	case m.Health == membership.Unverified, m.Health == membership.Foreign:
		add(CodeUnverifiedMember, Warning, remove("It may still be running. Fix the connection to it, or if you know that it is gone"), "%s", condition(m))
	}
	return all
}
