package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// ExplainRebuild puts a plan's refusals into words, and gives one that is repeated only once.
func ExplainRebuild(plan *planner.RebuildPlan) Refusals {
	var all Refusals
	for _, r := range plan.Refusals {
		w := rebuildWording{r, &plan.Survey.Inventory, wording{out: &Refusal{Outcome: Refused}}}
		if r.Cluster != nil {
			w.say.out.Cluster = r.Cluster.Spec.Name
		}
		if !w.aboutQuorum() && !w.aboutMachines() && !w.aboutData() {
			w.say.fail("", "quorate has no words for its rebuild refusal number %d", r.Cause)
		}
		if seq.Find(all, func(old *Refusal) bool { return old.Summary == w.say.out.Summary }) == nil {
			all = append(all, w.say.out)
		}
	}
	return all
}

// A rebuildWording is to a rebuild's refusal what a [wording] is to any other.
type rebuildWording struct {
	*planner.RebuildRefusal
	inv *membership.Inventory
	say wording
}

// each adds a sentence for each of the refusal's sites.
func (w rebuildWording) each(sentence func(*membership.Site) string) {
	for _, s := range w.Sites {
		w.say.because("%s: %s", s.Machine.Name, sentence(s))
	}
}

func (w rebuildWording) aboutQuorum() bool {
	name, status := w.say.cluster(), w.inv.Invocation.Command("status")
	switch a := w.Answer; w.Cause {
	case planner.QuorumLives:
		w.say.refuse(CodeQuorumHolds, "%s still has quorum", name).
			because("Cluster %s served a linearizable read at %s. Its members are %s", a.ClusterID, a.URL, seq.Join(a.Members, ", ", membership.Member.Label)).
			advise("If that is not your data, or you want to go back to a snapshot, stop etcd on those members first. Otherwise see what there is to fix", status)
	case planner.QuorumMayLive:
		w.say.refuse(CodeQuorumHolds, "%s may still have quorum", name).
			because("etcd runs on %s, which is enough to elect a leader", siteNames(w.Sites)).
			advise("Look for what keeps them from serving: the network, certificates or a full disk. If it cannot be fixed, stop etcd there and run this again", status)
	case planner.Unfenced:
		w.say.refuse(CodeNotGone, "something answers at %s that quorate cannot stop", a.URL)
		if a.MemberID != 0 {
			w.say.because("It is member %s of cluster %s, and runs on no data directory that was reached", a.MemberID, a.ClusterID)
		} else {
			w.say.because("That address belongs to a machine or a member that should be gone")
		}
		w.say.advise("If the machine is still there, list it in the inventory and take it out of --gone: its data may be the newest. Otherwise stop whatever listens there")
	case planner.StepUndone:
		w.say.refuse(CodeInterfered, "a step was taken, but did not last: %s", RebuildStep(w.Step)).
			advise("Something else starts etcd there, or changes its data: a configuration manager, a watchdog or another rebuild. Stop it, and run this again")
	case planner.PlanOvertaken:
		w.say.refuse(CodeNotConfirmed, "%s has lost quorum since the plan was made", name).advise("Run this again to see the new plan")
	default:
		return false
	}
	return true
}

func (w rebuildWording) aboutMachines() bool {
	name, machines := w.say.cluster(), siteNames(w.Sites)
	switch w.Cause {
	case planner.PlatformOwnsEtcd:
		w.say.out.Cluster = ""
		w.say.refuse(CodeNativeProcedure, "this platform manages etcd's data itself, so quorate does not rebuild it").
			advise("If the lost members cannot come back, " + cmp.Or(w.inv.Platform.RecoveryAdvice, "follow the platform's own procedure, which `quorate status` prints on one of its servers"))
	case planner.NoMachines:
		w.say.fail(CodeMachineUnreached, "there is no machine on which %s could be rebuilt", name).
			advise("Run this on a control-plane host, or pass -f with an inventory that lists at least one machine which is present")
	case planner.HooksMayWipe:
		w.say.refuse(CodeHooksMayWipe, "the inventory's start hook may empty the data directory").
			because("A rebuild starts etcd on recovered data, which such a hook would destroy").
			advise("If the hook leaves existing data alone, say so with hooks.keepsData: true")
	case planner.NotReached:
		w.say.refuse(CodeMachineUnreached, "%s could not be checked", machines)
		w.each(func(s *membership.Site) string { return s.Problem })
		if slices.ContainsFunc(w.Sites, func(s *membership.Site) bool { return s.Replied }) {
			w.say.advise("Fix that, since its disk may have the newest data. A machine that replies cannot be --gone. If its disk is destroyed, power it off first")
			break
		}
		w.say.advise("A machine that is not reached may have the newest data, and cannot be kept stopped. Fix that if you can; if its address has changed, give the new one in an inventory. Only if it is destroyed, or will stay off, add " +
			seq.Join(w.Sites, " ", func(s *membership.Site) string { return "--gone " + s.Machine.Name }))
	case planner.OutOfReach:
		w.say.refuse(CodeUnreachable, "etcd runs on %s, but cannot be reached from here", machines).because("%s: %s", w.Answer.URL, w.Answer.Detail).
			advise("The new members could not be reached either. Fix the address or the certificates, or run this on one of the machines")
	case planner.GoneAnswers:
		w.say.refuse(CodeNotGone, "--gone names %s, which can be reached", machines).
			advise("Take it out of --gone, so that its data is compared and its etcd is stopped. To rebuild without it, also give it state: leaving in the inventory")
	case planner.Unaccounted:
		w.say.refuse(CodeMachineUnreached, "the old %s has members on no known machine", name).
			because("They are %s", seq.Join(w.Members, "; ", func(m membership.Member) string { return m.Label() + " at " + strings.Join(m.PeerURLs, ",") })).
			advise("List their machines in the inventory. Only if they are destroyed, or will stay off, add " +
				seq.Join(w.Members, " ", func(m membership.Member) string { return "--gone " + m.Label() }))
	case planner.UnknownGone:
		w.say.fail(CodeUnknownName, "--gone %s names no machine and no member", w.Name).advise("Check the spelling")
	case planner.NoAddress:
		w.say.refuse(CodeNoPeerURL, "the peer URL of %s in %s is not known", machines, name).advise("Give the machine an address in the inventory")
	case planner.NoRoom:
		w.say.refuse(CodeNoRoom, "%s has too little disk space for %s", machines, name).
			because("The old data is kept, so it needs %s more, and %s has %s free", humanize.Bytes(w.Bytes), w.Sites[0].Host.DataDir, humanize.Bytes(w.Sites[0].Host.FreeBytes)).
			advise("Free some space there, and run this again")
	default:
		return false
	}
	return true
}

func (w rebuildWording) aboutData() bool {
	name, machines := w.say.cluster(), siteNames(w.Sites)
	const snapshot = "pass --snapshot SOURCE --over-data"
	switch w.Cause {
	case planner.NoData:
		w.say.refuse(CodeNoData, "no machine that was reached has data of %s", name).advise("To start from a backup, pass --snapshot SOURCE")
		for _, s := range seq.Filter(w.Cluster.Reached(), func(s *membership.Site) bool { return len(s.Aside) > 0 }) {
			w.say.because("%s has data that was moved aside, in %s. To use it, move it back", s.Machine.Name, s.Aside[0])
		}
	case planner.UnusableFrom:
		if len(w.Sites) == 0 {
			w.say.fail(CodeUnknownName, "--from %s names no machine", w.Name).advise("Check the spelling")
			break
		}
		w.say.refuse(CodeNoData, "%s has no data of %s that can be recovered", machines, name).advise("Name another machine in --from, or leave it out")
		w.each(func(s *membership.Site) string {
			return cmp.Or(s.Problem, s.Disk.Damage, "its data directory is empty")
		})
	case planner.SelfStarted:
		w.say.refuse(CodeUnclearSource, "the data on %s may not be the real %s", machines, name).
			because("It has never had another member, as when a machine loses its disk and starts a cluster by itself").
			advise(fmt.Sprintf("If it is the right data, pass --from %s. To start from a backup, %s", machines, snapshot))
	case planner.OtherCluster:
		w.say.refuse(CodeForeignCluster, "the data on %s is of cluster %s, but the inventory pins %s to %s", machines, w.Sites[0].Disk.ClusterID, name, w.Cluster.Spec.ID).
			advise("Check the inventory's machines and data directory. If it is the right data, pass --from " + machines)
	case planner.DamagedData:
		w.say.refuse(CodeUnclearSource, "the newest data of %s may be on %s, where it is damaged", name, machines)
		w.each(func(s *membership.Site) string { return cmp.Or(s.Disk.Damage, "a CORRUPT alarm names it") })
		if w.Best == nil {
			w.say.advise("To start from a backup, " + snapshot + ". To save a database whose log is damaged, see quorate recover --help")
			break
		}
		w.say.advise(fmt.Sprintf("The newest whole log is on %[1]s, and ends at %[2]s. To accept that later writes may be lost, pass --from %[1]s", w.Best.Machine.Name, logEnd(&w.Best.Disk)))
	case planner.RivalData:
		w.say.refuse(CodeUnclearSource, "%s and %s hold different histories of %s", w.Best.Machine.Name, machines, name)
		w.Sites = append([]*membership.Site{w.Best}, w.Sites...)
		w.each(describeDisk)
		w.say.advise("One may have started afresh after it lost its disk, or come from an earlier recovery. A longer log does not show which is right. Choose with --from MACHINE")
	case planner.SnapshotOverData:
		w.say.refuse(CodeDataSurvives, "data of %s survives on %s, and may be newer than the snapshot", name, machines)
		w.each(describeDisk)
		w.say.advise(fmt.Sprintf("The snapshot is at revision %d. Leave out --snapshot to keep the later writes. To go back on purpose, add --over-data", w.Cluster.Snapshot.Revision))
	default:
		return false
	}
	return true
}

func describeDisk(s *membership.Site) string {
	d := &s.Disk
	if d.EndUnknown {
		return d.Damage
	}
	text := fmt.Sprintf("cluster %s with %s, log at %s", d.ClusterID, Plural(len(d.Members), "member"), logEnd(d))
	if d.Revision > 0 {
		text += fmt.Sprintf(", revision %d", d.Revision)
	}
	if d.Record != nil {
		text += ", made by the rebuild of " + membership.FormatTime(d.Record.Began)
	}
	return text
}
