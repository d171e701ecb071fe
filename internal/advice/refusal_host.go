package advice

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

const checkWhichMachine = "Check the machine's address and sshHost, and the data directory in its etcd's settings"

func (w wording) aboutHost() bool {
	m, name, host := w.Member, w.cluster(), w.Host
	switch w.Cause {
	case planner.HostUnusable:
		w.fail(CodeHostUnusable, "cannot work on %s", w.Machine.Name).because("%s", strings.TrimSuffix(w.Name, ".")).advise("Fix that, and run this again")
		if m != nil && m.ProvedDown {
			w.advise("Fix that, or name only the other machines. If this one is gone", w.removal(m))
		}
	case planner.HooksUnfit:
		w.refuse(CodeHooksUnfit, "the inventory's hooks may not be safe for a restart").
			because("A start hook is free to empty the data directory, and a member that starts empty under its old ID can lose writes").
			advise("If there is a stop hook, and both leave the data alone, add keepsData: true under hooks. Or give a command that restarts etcd, after --")
	case planner.DataOutOfSight:
		w.refuse(CodeHooksUnfit, "nothing would move the old data on %s aside", w.Machine.Name).
			because("The inventory says that its hooks keep the data, and quorate cannot see the directory").
			advise("Give the cluster a dataDir in the inventory, and pass --ssh or run this on " + w.Machine.Name)
	case planner.PlatformOwnsData:
		w.refuse(CodeNativeProcedure, "this platform manages etcd's data itself, so quorate must not move it").
			advise(cmp.Or(w.Inventory.Platform.ReplaceAdvice, "Remove the member, and join the machine again with the platform's own tool"))
	case planner.NoMachine:
		w.refuse(CodeOrphanMember, "%s has no machine to put a new member on", m.Label()).
			advise("List its machine in the inventory. If the machine is gone", w.removal(m))
	case planner.NotItsData:
		w.refuse(CodeWrongData, "%s does not have the data of %s in %s", w.Machine.Name, m.Label(), name).because("%s", contents(host, w.View))
		if w.advise(checkWhichMachine); m.URL == "" {
			w.because("If etcd starts on that under its old ID, writes can be lost").remedy(w.rejoin(m, "If its disk is lost"))
		}
	case planner.AnothersData:
		w.refuse(CodeWrongData, "the etcd that quorate found on %s is not its own", w.Machine.Name).because("%s", contents(host, w.View)).advise(checkWhichMachine)
	case planner.ServesAnother:
		w.refuse(CodeWrongData, "the etcd that runs on %s may be in use by another cluster", w.Machine.Name).because("%s", contents(host, w.View)).
			advise("Check the machine's address and sshHost. If nobody uses that etcd, stop it and run this again")
	case planner.NoRoomForMember:
		w.refuse(CodeNoRoom, "%s has too little disk space for a new member of %s", w.Machine.Name, name).
			because("That needs %s beside any old data, and %s has %s free", Size(w.Bytes), host.DataDir, humanize.Bytes(host.FreeBytes)).
			advise("Free some space there, and run this again")
	case planner.SetUpElsewhere:
		w.refuse(CodePeerAddressDrift, "the new member would be at %s, but etcd on %s is set up for %s", w.URLs[0], w.Machine.Name, strings.Join(host.PeerURLs, ",")).
			advise("Correct the machine's address in the inventory, or the URLs in its etcd's settings")
	case planner.DataReturned:
		w.refuse(CodeStaleData, "%s on %s has data again, after it was moved aside", host.DataDir, w.Machine.Name).
			because("Something else starts etcd there").advise("Stop that, and run this again")
	case planner.MoveNotConfirmed:
		w.refuse(CodeNotConfirmed, "moving the data on %s aside was not in the plan that was confirmed", w.Machine.Name).
			because("%s", contents(host, w.View)).advise("Run the same command again to see the new plan")
	case planner.RivalAhead:
		w.refuse(CodeForeignCluster, "the cluster on %s may have newer data than %s", w.Machine.Name, name).
			because("%s is cluster %s, but %s, at revision %d", name, w.Cluster.ID, describeForeign(w.Cluster.ForeignClusters[0]), w.Cluster.ForeignClusters[0].Revision).
			advise("Find out which one holds the data in use. If it is " + name + ", stop etcd on " + w.Machine.Name + " and run this again")
	case planner.NeedsDowntime:
		voters := w.Before.Tally()
		w.refuse(CodeNeedsDowntime, "%s has no quorum while %s is out of service", name, m.Label()).
			because("It has %s and needs %s", Plural(voters.Voters, "voter"), need(voters)).
			advise("Grow it to three voters first. If it may be down meanwhile, pass --allow-downtime")
	case planner.EndedAtStart:
		w.fail(CodeNotBack, "etcd on %s was started for %s, and has ended", w.Machine.Name, name).because("No other machine was touched after it").
			advise("Read its log (" + cmp.Or(host.Unit, "see the start hook") + "), fix the cause, and run this again")
	case planner.RemovedMeanwhile:
		w.fail(CodeNotBack, "%s was removed from %s while it was out of service", m.Label(), name).because("No other machine was touched after it").
			advise("See what is left", w.command("status"))
	default:
		return false
	}
	return true
}

// contents is a sentence on what a data directory holds.
func contents(host membership.Host, v *membership.View) string {
	if owners := v.Members(host.Holds); len(owners) > 0 {
		return fmt.Sprintf("%s holds the data of %s, a member of %s", host.DataDir, owners[0].Label(), owners[0].Ref().Cluster)
	}
	return host.DataDir + " " + holding(host)
}

func holding(host membership.Host) string {
	switch host.Data {
	case membership.DataOfMember:
		return fmt.Sprintf("holds the data of member %s of cluster %s", host.MemberID, host.ClusterID)
	case membership.DataNameless:
		return "holds files, but no member's log"
	case membership.DataEmpty, membership.DataUnseen:
	}
	return "is empty"
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
