package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

func (w wording) aboutRemoval() bool {
	m, name := w.Member, w.cluster()
	before, after := w.Before.Tally(), w.After.Tally()
	switch w.Cause {
	case planner.NoMajority:
		w.refuse(CodeUnprovedQuorum, "too few voters of %s are proved healthy to change it", name).
			because("It has %s and needs %s, but %s", Plural(before.Voters, "voter"), need(before), conditions(w.Before.Unavailable())).
			advise("Fix those members, or run quorate where it can reach them, with credentials that they accept")
		w.blameReservations()
	case planner.PromotesReserved:
		w.refuse(CodeWouldLoseQuorum, "promoting %s could leave %s without quorum", m.Label(), name).
			because("It would have %s and need %s, but %s", Plural(after.Voters, "voter"), need(after), conditions(w.After.Unavailable())).
			remedy(w.awaitRelease(seq.Filter(w.After.Unavailable(), (*membership.MemberState).Reserved)))
	case planner.LastVoter:
		is := "is"
		if w.Cluster.Tally().Voters > 1 {
			is = "would be"
		}
		w.refuse(CodeLastVoter, "%s %s the last voter of %s", m.Label(), is, name).
			because("Without it the cluster and its data would be gone").
			advise("Add another member first. To delete the whole control plane, stop etcd instead")
	case planner.RemovalLosesQuorum:
		w.refuse(CodeWouldLoseQuorum, "removing %s would leave %s without quorum", m.Label(), name).
			because("It would have %s (%s) and need %s, but %s", Plural(after.Voters, "voter"), labels(w.After.Voters()), need(after), conditions(w.After.Unavailable())).
			remedy(w.revive(w.After.Unavailable()))
	case planner.RemovalBelowTolerance:
		w.refuse(CodeMinTolerance, "removing %s would lower the fault tolerance of %s from %d to %d", m.Label(), name, before.Tolerance(), after.Tolerance()).
			because("It would have %s, %d healthy, and --min-tolerance is %d", Plural(after.Voters, "voter"), after.Available(), w.Limit).
			advise("Add or fix a member first, or lower --min-tolerance")
	case planner.RemovalCannotElect:
		w.cannotElect("removing "+m.Label(), w.After.Survivors())
	case planner.LeaderUnreachable:
		w.refuse(CodeLeaderUnreachable, "%s leads %s and cannot be asked to hand over", m.Label(), name).because("%s", condition(m)).
			advise("Stop etcd on it, so that the others elect a leader, and run this again")
	case planner.NewcomerRunning:
		w.refuse(CodeNewcomerRunning, "%s cannot leave %s while the manager of %s is running", m.Label(), name, w.Machine.Name).
			because("%s would join at once. There would then be more managers than members, and they would evict any one member", w.Machine.Name).
			advise(fmt.Sprintf("Stop %s and let its manager expire, then run this again. Start it only after %s is removed and stopped", w.Machine.Name, m.Label()))
	case planner.NotConfirmed:
		w.refuse(CodeNotConfirmed, "%s was not in the plan that was confirmed", w.unconfirmed()).
			because("The control plane changed during the run").advise("Run the same command again to see the new plan")
	case planner.Unverified:
		unwanted := "is not in the inventory"
		if w.Inventory.Source == membership.Observed {
			unwanted = "has no machine"
		}
		w.refuse(CodeUnverifiedMember, "%s %s, but may still be serving %s", m.Label(), unwanted, name).
			because("%s", condition(m)).advise("If you are sure, name it", w.removal(m))
	case planner.Ambiguous:
		w.ambiguous()
	case planner.Namesake:
		w.refuse(CodeUnclearName, "member %s of %s may not be this machine's", m.Label(), name).
			because("It has the name %s, but its peer URL is %s and this machine's is %s", w.Name, strings.Join(m.PeerURLs, ","), strings.Join(w.URLs, ",")).
			advise("If another machine has taken the name, there is nothing to leave. If this one has changed its address", w.removal(m))
	default:
		return false
	}
	return true
}

func (w wording) unconfirmed() string {
	if w.Member == nil {
		return fmt.Sprintf("making %s a voter of %s", w.Machine.Name, w.cluster())
	}
	return fmt.Sprintf("removing %s from %s", w.Member.Label(), w.cluster())
}

func (w wording) ambiguous() {
	m, whose := w.Member, "wanted"
	if w.Machine != nil {
		whose = w.Machine.Name + "'s"
	}
	w.refuse(CodeAmbiguousMember, "it is not clear whether member %s (%s) of %s is %s", m.ID, m.Label(), w.cluster(), whose)
	switch {
	case m.Ambiguity == "":
		w.because("It is left alone because it has no machine, and %s has no known member", w.Machine.Name).advise("If it is", w.removal(m))
	case w.Machine != nil && w.Machine.State == membership.Leaving && !m.ProvedDown:
		w.because("It is left alone because %s", m.Ambiguity).advise("If it is", w.removal(m))
	default:
		w.because("It is left alone because %s", m.Ambiguity).remedy(w.clarify(m))
	}
}

func (w wording) cannotElect(act string, s membership.Survivors) {
	var causes []string
	for i, a := range s.Up {
		if !a.CanReconnect() {
			causes = append(causes, flaw(a))
			continue
		}
		for _, b := range s.Up[i+1:] {
			if b.CanReconnect() && a.CutFrom(b) {
				causes = append(causes, fmt.Sprintf("%s and %s are not connected to each other", a.Label(), b.Label()))
			}
		}
	}
	w.refuse(CodeCannotElect, "after %s, %s might not be able to elect a leader", act, w.cluster()).
		because("It would need %d of %s to work together, but %s", s.Quorum, labels(s.Up), strings.Join(causes, "; ")).remedy(w.reconnect(s.Up))
}

func (w wording) aboutStop() bool {
	name, rest := w.cluster(), w.Before.Survivors(w.Others...)
	during := membership.Tally{Voters: w.Before.Tally().Voters, Healthy: len(rest.Up)}
	switch w.Cause {
	case planner.StopUnproved:
		w.refuse(CodeUnprovedQuorum, "too few voters of %s are proved healthy", name).tooFew(during)
		w.blameReservations()
	case planner.StopLosesQuorum:
		w.refuse(CodeWouldLoseQuorum, "stopping %s would leave %s without quorum", labels(w.Others), name).tooFew(during)
	case planner.StopBelowTolerance:
		w.refuse(CodeMinTolerance, "stopping %s would lower the fault tolerance of %s to %d, and --min-tolerance is %d",
			labels(w.Others), name, during.Tolerance(), w.Limit).tooFew(during)
	case planner.StopCannotElect:
		w.cannotElect("stopping "+labels(w.Others), rest)
	case planner.CannotReturn:
		w.refuse(CodeCannotReturn, "once stopped, %s could not return to %s", w.Member.Label(), name).
			because("Its peer certificate (%s) %s. It works only because its connections are still open", w.Member.Listener.Certificate.Name, lapse(w.Member)).
			remedy(renewPeerCertificates)
	default:
		return false
	}
	if len(w.Assumed) > 0 {
		w.because("The zone of %s is not known, so quorate counts it in zone %s", labels(w.Assumed), w.Name)
	}
	return true
}

// tooFew gives the arithmetic of an outage, and the way out.
func (w wording) tooFew(during membership.Tally) {
	arithmetic := fmt.Sprintf("It has %s and needs %s; %d would be up", Plural(during.Voters, "voter"), need(during), during.Healthy)
	before := w.Before.Tally()
	unhealthy := seq.Filter(w.Before.Unavailable(), func(m *membership.MemberState) bool { return !slices.Contains(w.Others, m) })
	if len(unhealthy) > 0 {
		arithmetic += ", as " + conditions(unhealthy)
	}
	switch w.because("%s", arithmetic); {
	case len(unhealthy) == 0 && len(w.Others) == 1:
		w.advise("Add members first, if the cluster must stay up meanwhile")
	case len(unhealthy) == 0:
		w.advise("Stop fewer machines at a time, or add members first")
	case slices.ContainsFunc(unhealthy, (*membership.MemberState).Reserved):
		w.remedy(w.awaitRelease(seq.Filter(unhealthy, (*membership.MemberState).Reserved)))
	case before.HasMajority() && (membership.Tally{Voters: before.Healthy, Healthy: during.Healthy}).HasMajority():
		w.remedy(w.revive(unhealthy)) // without them the outage would be safe
	case !slices.ContainsFunc(unhealthy, func(m *membership.MemberState) bool { return m.Health != membership.Unverified }):
		w.advise("Run this where it can reach " + labels(unhealthy) + ", or fix the connection")
	default:
		w.advise("Bring " + labels(unhealthy) + " back first")
	}
}
