package advice

import (
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

func (w wording) aboutCluster() bool {
	c, name := w.Cluster, w.cluster()
	switch w.Cause {
	case planner.QuorumLost:
		w.out.Outcome = QuorumLost
		w.refuse(CodeNoQuorum, "%s has lost quorum", name).because("%s", survivors(c)).remedy(w.regainQuorum(c))
	case planner.Unreachable:
		w.fail(CodeUnreachable, "cannot read the members of %s", name).because("%s", c.Problem).remedy(w.reach(c))
	case planner.WrongCluster:
		w.refuse(CodeForeignCluster, "%s should be cluster %s, but %s", name, c.ID, describeForeign(c.ForeignClusters[0])).
			advise("Check the endpoints. If the cluster was rebuilt or recovered, put its new ID in the inventory")
	case planner.SplitCluster:
		w.refuse(CodeSplit, "%s is split into separate clusters that have the same IDs", name).because("%s", c.Problem).
			because("Each accepts its own writes. This happens when one snapshot is restored on several hosts without --name and --initial-cluster").
			advise("Save each with etcdctl snapshot save, and choose the one to keep. Stop etcd on the other hosts, move their data directories aside, and add them as new members")
	case planner.TwoClusters, planner.UnclearSnapshotSource:
		w.refuse(CodeForeignCluster, "two clusters answer at the addresses of %s", name).
			because("It is cluster %s, but %s", c.ID, describeForeign(c.ForeignClusters[0])).remedy(w.expel(c))
		if w.Cause == planner.UnclearSnapshotSource {
			w.remedy(chooseCluster(c))
		}
	case planner.CorruptAlarm:
		w.refuse(CodeCorrupt, "%s has a CORRUPT alarm", name).
			because("Until it is disarmed, only a member that you name can be removed").remedy(w.fixCorruption(c))
	case planner.DataDiffers:
		w.dataDiffers()
	case planner.DataUncompared:
		w.refuse(CodeDataUnverified, "the members of %s may hold different data", name).
			because("Their revisions do not fit together, and could not be compared: %s", c.Uncompared()).
			advise("Run this again, as a user with etcd's root role if authentication is on")
	case planner.DataUnhashed:
		w.unhashed()
	case planner.WrongInventory:
		w.refuse(CodeInventoryMismatch, "no member of %s matches any machine, so the inventory is wrong", name).
			because("The members are %s; the machines are %s", labels(c.Members), machineNames(w.Machines())).
			advise("Check that the inventory and the endpoints are for the same control plane")
		if w.Inventory.Source == membership.Declared {
			w.advise(w.out.Remedy.Text+". If you really replace every machine, see what that would do", w.command("plan", "--replace-all"))
		}
	case planner.LockUnavailable:
		w.refuse(CodeLockUnavailable, "the lock of %s cannot be taken under its %s alarm", name, c.Alarms[0].Type).
			because("Taking the lock is a write, and the alarm blocks writes").
			advise("Make sure that nobody else is changing the membership, and run this again with --no-lock")
	case planner.CannotReserve:
		w.refuse(CodeLockUnavailable, "no machine can be reserved while %s has a %s alarm", name, c.Alarms[0].Type).
			because("A reservation is a write, and the alarm blocks writes").remedy(w.freeSpace(c))
	case planner.ReservationsUnread:
		w.fail(CodeUnreachable, "the reservations of %s cannot be read", name).because("etcd says: %s", c.ReservationsUnread).
			advise("Use an etcd user who may read and write the keys under /quorate/")
	case planner.LockHeld:
		w.refuse(CodeLockHeld, "somebody else is working on %s", name).
			because("Its lock is held by %s, which may soon stop or remove another member", c.Observation.Testimony.Lock.Holder).
			advise("Ask again when that has ended, or add -- COMMAND, which waits for the lock")
		if c.Alarmed(membership.NoSpace) {
			w.advise("Stop that, or if it does nothing more, pass --no-lock")
		}
	case planner.LockUnread:
		w.refuse(CodeLockHeld, "somebody else may be working on %s", name).
			because("Its lock could not be read: %s", c.Observation.Testimony.Lock.Problem).advise("Ask again, or pass --no-lock if nobody else is")
	case planner.NotAdmitted:
		w.refuse(CodeNotAdmitted, "etcd will not %s", w.Step).
			because("Every voter that was asked says that the cluster is unhealthy, so some of them keep losing their connections").
			advise("Look in etcd's log for peers that become inactive, fix those links, and run this again")
	case planner.NoSnapshotSource:
		w.fail(CodeUnreachable, "%s", noSnapshotSource(c))
	case planner.EmptyCluster:
		w.refuse(CodeEmptyCluster, "the cluster at %s is empty, and may not be %s", w.URLs[0], name).
			because("It has one member and has never had a key, as when a member loses its data and starts again. It has no member on %s", machineNames(c.Vacant())).
			advise("Look for the data on those machines. If you do want the empty cluster, give its --endpoints and no inventory")
	default:
		return false
	}
	return true
}

func (w wording) dataDiffers() {
	if w.Cluster.Hashes().Thorough {
		w.hashesDiffer()
		return
	}
	odd, first := w.Cluster.OddOnes(), w.Member
	rest := seq.Filter(w.Cluster.Members, func(m *membership.MemberState) bool { return m.HealthyVoter() && !m.Odd })
	revision := func(m *membership.MemberState) string {
		return fmt.Sprintf("%s is at revision %d", m.Label(), m.Status.Revision)
	}
	w.refuse(CodeDataDiffers, "the data of %s differs from the rest of %s", labels(odd), w.cluster()).
		because("They follow one raft log, but %s, while %s. Their hashes confirm it", seq.Join(odd, ", ", revision), seq.Join(rest, ", ", revision)).
		remedy(w.rejoin(first, "Keep a copy of its data. If the others are right"))
	if len(rest) > 0 && first.Status.Revision > rest[0].Status.Revision {
		w.advise(fmt.Sprintf("%[1]s is ahead, and may have writes that the others lack. Save each member with etcdctl snapshot save, and find out which data is right. "+
			"Then remove %[1]s by name, or stop them all and recover from it", first.Label()))
	}
}

// SnapshotError is the error for a snapshot that is refused. Where no member could
// send one, that is a plain failure.
func SnapshotError(r *planner.Refusal) error {
	if r.Cause == planner.NoSnapshotSource {
		return errors.New(noSnapshotSource(r.Cluster))
	}
	return Explain(r.Cluster.View, r)
}

func noSnapshotSource(c *membership.Cluster) string {
	answers := func(a membership.Answer) bool { return a.Reach == membership.Answered && a.ClusterID == c.ID }
	switch {
	case slices.ContainsFunc(c.Observation.Answers, answers):
		return fmt.Sprintf("a CORRUPT alarm names every member of %s that answers", c.Spec.Name)
	case c.QuorumState == membership.WrongCluster:
		return fmt.Sprintf("%s should be cluster %s, but %s", c.Spec.Name, c.ID, describeForeign(c.ForeignClusters[0]))
	case c.QuorumState == membership.NoQuorum:
		return fmt.Sprintf("no member of %s can send a snapshot: without quorum, etcd cannot do that after a restart, or if it must check a password. "+
			"Stop it and keep its data directory, which holds all that a snapshot would", c.Spec.Name)
	}
	return fmt.Sprintf("no member of %s answers: %s", c.Spec.Name, c.Problem)
}
