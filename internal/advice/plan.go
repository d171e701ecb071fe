package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Reason says why a step is in its plan.
func Reason(step planner.Step) string {
	switch step.Reason {
	case planner.Named:
		return "it was named"
	case planner.SelfLeaves:
		return "this machine is leaving"
	case planner.MachineLeaves:
		return "its machine is leaving"
	case planner.DeadOrphan:
		return "it has no machine and does not answer"
	case planner.Unlisted:
		return "it is not in the inventory"
	case planner.LeaderGoes:
		return step.Subject.Label() + " is the leader and will be removed"
	case planner.LeaderStops:
		return step.Subject.Label() + " is the leader and will be stopped"
	case planner.NoMember:
		return "its machine has no member"
	case planner.AfterLearner:
		return "once learner " + located(step.Subject) + " is promoted or removed"
	case planner.NotStarted:
		return "its learner has not started"
	case planner.OnceCaughtUp:
		return "once it has caught up"
	case planner.CaughtUp:
		return "it has caught up"
	case planner.MachineEmpty:
		return "its machine is leaving and holds no member"
	case planner.Replaced:
		return "its machine gets a fresh member"
	case planner.CorruptGone:
		return "the corrupt member has left"
	case planner.NotAMember:
		return "its etcd is no member now, and may still run"
	case planner.OldData:
		return oldData(step.Hosts[0].Seen)
	case planner.Follower:
		return "it does not lead"
	case planner.FormerLeader:
		return "it has handed leadership over"
	case planner.NotServing:
		return "it is not healthy, so it goes first"
	case planner.NoSpare:
		return "there is no quorum until it is back"
	case planner.UntilBack:
		return "until it is back and stays healthy"
	case planner.OldRevisions:
		return fmt.Sprintf("revisions before %d are dropped for good", step.Revision)
	case planner.LeaderPauses:
		return step.Subject.Label() + " is the leader and will be defragmented"
	case planner.UnusedSpace:
		return unusedSpace(step.Subject)
	case planner.NewAddress:
		return fmt.Sprintf("its machine is at %s, not %s", step.PeerURL, strings.Join(step.Subject.PeerURLs, ","))
	case planner.RoomAgain:
		return "once every database is below its quota"
	case planner.Cleared:
		return "it was cleared for the operator's command"
	case planner.TakesWrites:
		return "the alarm must stay off"
	}
	return ""
}

func oldData(host membership.Host) string {
	if host.Data == membership.DataEmpty {
		return "its etcd may write to " + host.DataDir + " until it stops"
	}
	return host.DataDir + " " + holding(host)
}

// Effect is a sentence on what a step that is done has left behind, if anything.
func Effect(step planner.Step) string {
	switch {
	case step.MovedTo != "":
		return fmt.Sprintf("The old data of %s is now in %s on %s.", step.Name, step.MovedTo, step.Machine.Name)
	case step.Action == planner.UpdatePeer && len(step.Unchecked) == 0:
		return fmt.Sprintf("%s listens at %s.", step.Name, step.PeerURL)
	case step.Action == planner.Await && len(step.Resting) > 0 && step.Subject != nil:
		return fmt.Sprintf("The database of %s went from %s to %s.", step.Name, Size(step.Subject.Status.DBSize), Size(step.Resting[0].Status.DBSize))
	case step.Action == planner.Await && len(step.Resting) > 0:
		return fmt.Sprintf("%s is back, with etcd %s.", step.Name, step.Resting[0].Status.Version)
	}
	return ""
}

// Awaited completes "waiting for", for a step that waits.
func Awaited(step planner.Step) string {
	switch m := step.Awaited; step.Awaits {
	case planner.ForPromotion:
		return fmt.Sprintf("learner %s to be promoted (if it never will be: %s)", located(m), adviser{m.Cluster.View}.removal(m))
	case planner.ForManualStart:
		return "etcd to be started on " + m.Machine.Name
	case planner.ForProcess:
		return m.Label() + " to come up (if it does not, its etcd's log says why)"
	case planner.ForDatabase:
		return fmt.Sprintf("%s to copy the database (%.1f MB) and start serving (if that takes too long, %s)",
			m.Label(), float64(m.Cluster.Leader.Status.DBSize)/1e6, checkLargePackets)
	case planner.ForReply:
		return fmt.Sprintf("%s to answer (%s)", m.Label(), m.Detail)
	case planner.ForCatchUp, planner.ForPlatformLearner:
		return fmt.Sprintf("%s to catch up (entry %d of %d)", m.Label(), m.Status.AppliedIndex, m.Status.AppliedIndex+m.Lag)
	case planner.ForLeader:
		return fmt.Sprintf("%s to hear from the leader (it has entry %d of %d)", m.Label(), m.Status.CommitIndex, m.Cluster.Committed)
	case planner.ForQuorum:
		return step.Name + " to come back, and with it quorum"
	case planner.ForOldProcess:
		return fmt.Sprintf("%s to say when it started (%s)", m.Label(), m.ProcessReport().Problem)
	case planner.ForNewProcess:
		return fmt.Sprintf("%s to restart (%s)", m.Label(), cmp.Or(m.ProcessReport().Problem, "its etcd is still the same process"))
	case planner.ForHold:
		return m.Label() + " to stay healthy for a while"
	}
	return ""
}

// Held says why a machine is held.
func Held(v *membership.View, d deletion.Departure) string {
	if d.Refusal != nil {
		return Explain(v, d.Refusal).Error()
	}
	switch w := d.Awaits; w.Kind {
	case deletion.Repair:
		return "waiting for the repair that comes first: " + w.Step.String()
	case deletion.Learner:
		return "waiting for " + Awaited(w.Step)
	case deletion.OtherRemoval:
		return "waiting for the member of " + w.Machine.Name + " to be removed first"
	case deletion.OlderDeletion:
		return "waiting for " + w.Machine.Name + ", which was deleted first"
	case deletion.Recall:
		return "waiting for " + w.Machine.Name + " to be held again"
	}
	return ""
}

// Plan is the words that go with a plan's steps.
type Plan struct {
	Refusals Refusals
	// Warnings are the risks of the membership that the steps end in.
	Warnings []Finding
	// Note explains a plan that has nothing to do, where that needs explaining.
	Note      string
	Unchecked []string
}

// ExplainPlan returns the words for a plan of that view.
func ExplainPlan(v *membership.View, plan planner.Plan) Plan {
	words := Plan{Refusals: ExplainAll(v, plan.Refusals), Unchecked: Unchecked(plan.Steps...)}
	for _, r := range plan.After {
		words.Warnings = append(words.Warnings, adviser{v}.shapeFindings(r, true)...)
	}
	for _, name := range plan.Memberless {
		words.Note += name + " has no member. "
		for _, m := range v.Members((*membership.MemberState).Anonymous) {
			words.Note += fmt.Sprintf("Member %s of %s has never started, so use its ID or peer URL to name it. ", located(m), m.Ref().Cluster)
		}
	}
	if len(plan.Skipped) > 0 {
		words.Note = skipped(plan.Skipped)
	}
	if plan.Unlocked && len(plan.Steps) > 0 {
		words.Note += " No lock can be taken under NOSPACE, so make sure that nobody else works on etcd."
		words.Note = strings.TrimSpace(words.Note)
	}
	if plan.Alone {
		words.Note = "This machine is the only member, so there is nothing to remove. The cluster ends when its etcd stops."
	}
	return words
}

// Unchecked lists, each once, what could not be checked before the steps.
func Unchecked(steps ...planner.Step) []string {
	var all []string
	for _, step := range steps {
		all = append(all, seq.Filter(seq.Map(step.Unchecked, describeGap), func(gap string) bool { return !slices.Contains(all, gap) })...)
	}
	return all
}

func describeGap(g planner.Gap) string {
	switch name, who := g.Cluster.Spec.Name, labels(g.Members); g.Kind {
	case planner.PeerPortGap:
		return fmt.Sprintf("the peer URL and peer certificate of %s in %s (from here: %s)", who, name, cmp.Or(g.Members[0].Listener.Detail, "not tried"))
	case planner.LinkGap:
		report, _ := g.Members[0].LinkReport()
		return fmt.Sprintf("the links from %s to the other voters of %s (%s)", who, name, cmp.Or(report.Problem, "not asked"))
	case planner.WitnessGap:
		return fmt.Sprintf("whether the leader of %s still hears from %s (%s); only its silence from here shows that it is dead", name, who, g.Members[0].Unwitnessed)
	case planner.LockGap:
		return fmt.Sprintf("whether somebody holds the lock of %s (%s)", name, cmp.Or(g.Cluster.Observation.Testimony.Lock, &membership.LockState{Problem: "not asked"}).Problem)
	case planner.ReservationGap:
		return fmt.Sprintf("whether a machine is reserved in %s (%s)", name, g.Cluster.ReservationsUnread)
	case planner.ProcessGap:
		return fmt.Sprintf("that %s really restarts (%s); a command must not return before etcd has stopped", who, g.Members[0].ProcessReport().Problem)
	case planner.NewPeerURLGap:
		url := g.Members[0].MachinePeerURL()
		return fmt.Sprintf("that %s listens at %s, with a certificate for that address (from here: %s)", who, url, cmp.Or(g.Cluster.ListenerAt(url).Detail, "not tried"))
	case planner.DataGap:
		return fmt.Sprintf("that %s still has its data in %s; if its disk is lost, replace it instead", who, name)
	}
	return ""
}
