package advice

import (
	"cmp"
	"fmt"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

const raiseQuota = "raise --quota-backend-bytes on every member"

func (w wording) aboutUpkeep() bool {
	c, m, name := w.Cluster, w.Member, w.cluster()
	switch w.Cause {
	case planner.CannotDefragment:
		if w.refuse(CodeNotAllHealthy, "%s cannot be defragmented in %s", labels(w.Others), name); m.Learner {
			w.because("etcd does not defragment a learner").advise("Run this again once it is promoted")
		} else {
			w.because("%s", conditions(w.Others)).advise("Run this again once it is healthy. If it is still busy with an earlier defragmentation, wait for that", w.command("wait"))
		}
	case planner.FullWithHistory:
		w.refuse(CodeStillFull, "a defragmentation alone leaves %s no room", name).because("%s", fullness(m)).
			advise("Drop the old revisions too", w.defrag(c, "--compact"))
	case planner.FullOfLiveData:
		w.refuse(CodeStillFull, "live data alone fills the quota of %s", name).because("%s, after compaction and defragmentation", fullness(m)).
			advise("Delete keys, which works under the alarm, or "+raiseQuota+". Then", w.defrag(c, "--compact"))
	case planner.FullAndLeftOut:
		if w.refuse(CodeStillFull, "%s would raise NOSPACE in %s at the next write", m.Label(), name).because("%s", fullness(m)); m.HealthyVoter() {
			w.advise("Defragment every member", w.defrag(c, "--compact"))
		} else {
			w.because("Only a healthy voter can be defragmented").advise("Fix it or remove it, and run this again", w.removal(m))
		}
	case planner.AlarmReturned:
		w.refuse(CodeStillFull, "the NOSPACE alarm of %s came back after it was disarmed", name).
			because("A member is still at its quota, or new writes have filled it").
			advise("Stop what writes so much, delete keys, or "+raiseQuota+". Then", w.defrag(c, "--compact"))
	case planner.NotAtNewPeerURL:
		w.refuse(CodePeerAddressDrift, "%s of %s was not found at %s, the address of its machine", m.Label(), name, w.URLs[0]).
			because("%s", capital(cmp.Or(c.ListenerAt(w.URLs[0]).Detail, "something listens there, but the member does not serve clients at that address"))).
			because("Its peers do not reach it at its listed URL either").
			advise("Correct the machine's address, or the member's --listen-peer-urls. Then", w.command("apply"))
	case planner.PeerCertificateUnfit:
		fault := cmp.Or(c.ListenerAt(w.URLs[0]).Certificate.Fault(c.Observation.At), "does not name that address")
		w.refuse(CodePeerAddressDrift, "the peers of %s would not accept it at %s", m.Label(), w.URLs[0]).because("Its peer certificate %s", fault).
			advise("Issue one for the new address; etcd reads a replaced certificate file without a restart. Then", w.command("apply"))
	default:
		return false
	}
	return true
}

func fullness(m *membership.MemberState) string {
	return fmt.Sprintf("The database of %s is %s, and its quota is %s", m.Label(), Size(m.Status.DBSize), Size(m.Status.Quota))
}

// unusedSpace says why a member is defragmented.
func unusedSpace(m *membership.MemberState) string {
	if s := m.Status; s.WouldGain() {
		return fmt.Sprintf("%s of its %s is not in use", Size(s.Unused()), Size(s.DBSize))
	}
	return "its database is " + Size(m.Status.DBSize)
}

// skipped is a sentence on the members that a defragmentation leaves out.
func skipped(members []*membership.MemberState) string {
	text := "Too little to gain:"
	for _, m := range members {
		text += fmt.Sprintf(" %s has %s unused of %s;", m.Label(), Size(m.Status.Unused()), Size(m.Status.DBSize))
	}
	return text[:len(text)-1] + ". Name a member to defragment it anyway."
}

// Underway completes "waiting for", while a long call to etcd lasts.
func Underway(step planner.Step) string {
	if step.Action == planner.Defrag {
		return fmt.Sprintf("%s to copy the %s that it has in use", step.Name, Size(step.Subject.Status.DBSizeInUse))
	}
	return step.Name + " to drop its old revisions"
}
