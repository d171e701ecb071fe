package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

func (w wording) aboutNewcomer() bool {
	m, name, newcomer := w.Member, w.cluster(), ""
	if w.Machine != nil {
		newcomer = w.Cluster.Spec.MemberName(w.Machine)
	}
	switch w.Cause {
	case planner.VoterDown:
		unhealthy := w.Before.Unavailable()
		w.refuse(CodeVoterDown, "etcd will not add %s to %s without %s", newcomer, name, labels(unhealthy)).
			because("It has %s, but %s", Plural(w.Before.Tally().Voters, "voter"), conditions(unhealthy)).remedy(w.revive(unhealthy))
	case planner.NoPeerURL:
		w.refuse(CodeNoPeerURL, "%s cannot join %s: the members use different peer ports", w.Machine.Name, name).
			advise("Say which one it uses, with the cluster's peerPort or the machine's ports")
		if len(w.Machine.Addresses) == 0 {
			w.refuse(CodeNoPeerURL, "%s cannot join %s: it has no address", w.Machine.Name, name).advise("Give the machine an address")
		}
	case planner.PeerURLTaken:
		w.refuse(CodeNoPeerURL, "%s cannot join %s at %s, which is the peer URL of %s", newcomer, name, w.URLs[0], m.Label()).
			advise("Correct the address, or if that member is stale", w.removal(m))
	case planner.NoRouteToVoters:
		w.refuse(CodePeerAddressDrift, "%s could not reach %s", newcomer, name).
			because("%s is listed with the peer URL %s, which does not reach it from another machine", m.Label(), strings.Join(m.PeerURLs, ",")).remedy(w.fixPeerURL(m))
	case planner.LearnerInTheWay:
		w.refuse(CodeLearnerSlotTaken, "%s cannot join %s while %s is a learner there", newcomer, name, m.Label()).
			because("Only one member can join at a time, and %s", condition(m)).advise("Let that learner be promoted, or remove it", w.removal(m))
	case planner.PlatformAdds:
		w.fail(CodePlatformAdds, "this platform adds its own members, so quorate must not").remedy(w.addMember())
	case planner.NotInInventory:
		w.fail(CodeUnknownName, "%q is not a present machine of the inventory", w.Name).advise("List it there first, or the next apply would remove it again")
	case planner.StaleData:
		w.refuse(CodeStaleData, "%s holds the data of %s", w.Data.Path, w.dataOwner()).because("etcd would start from that data and never join").
			advise("Stop etcd, move the directory aside and join again", shell.Command("mv", []string{"--", w.Data.Path, w.Data.Path + "." + w.Data.MemberID.String()}, ""))
	case planner.NameTaken:
		w.refuse(CodeAmbiguousMember, "the name or the address of %s is taken in %s", w.Machine.Name, name).
			because("Member %s is called %s and runs at %s", m.ID, m.Name, strings.Join(m.PeerURLs, ",")).
			advise("Check the name and the address against", w.command("status"))
	case planner.OnOldData:
		w.refuse(CodeStaleData, "the etcd on %s will never join %s", w.Machine.Name, name).because("%s", condition(m)).remedy(startEmpty)
	case planner.HasRunBefore:
		w.refuse(CodeDeadMember, "%s already has a member of %s, which has run before", w.Machine.Name, name).because("%s", condition(m)).
			advise("If it still has its data, start etcd on it. If the data is lost, remove the member and join again", w.removal(m))
	default:
		return false
	}
	return true
}

func (w wording) dataOwner() string {
	switch owner := w.Cluster.Member(w.Data.MemberID); {
	case w.Data.ClusterID != w.Cluster.ID:
		return fmt.Sprintf("another cluster, %s", w.Data.ClusterID)
	case owner == nil:
		return fmt.Sprintf("member %s, which was removed from %s", w.Data.MemberID, w.cluster())
	default:
		return fmt.Sprintf("member %s, which is not %s's", owner.Label(), w.Machine.Name)
	}
}

func (w wording) aboutName() bool {
	switch w.Cause {
	case planner.UnknownName:
		w.unknownName()
	case planner.UnknownTarget:
		w.unknownName().because("If it may have been removed already, --ignore-not-found makes this a success")
	case planner.PossibleTypo:
		if w.unknownName().out.Member = 0; w.Member != nil {
			w.because("It may mean %s, which is still a member", w.Member.Label())
		} else if membership.IsAddress(w.Name) {
			w.because("It could be another address of a machine that holds a member")
		} else {
			w.because("Some members have no known machine, so this name could be a typo for one of them")
		}
	case planner.UnclearName:
		w.fail(CodeUnclearName, "%q fits %d members of %s", w.Name, len(w.Others), w.cluster()).advise("Name the one that you mean by its ID")
		if len(w.Others) == 1 {
			w.fail(CodeUnclearName, "it is not clear that %q means member %s of %s", w.Name, w.Others[0].ID, w.cluster())
		}
		for _, m := range w.Others {
			w.because("%s, at %s: %s %s", m.ID, strings.Join(m.PeerURLs, ","), m.Label(), predicate(m))
		}
	case planner.UnknownZone:
		w.fail(CodeUnknownName, "no machine is in zone %q", w.Name).
			advise("etcd knows no zones. Pass -f with an inventory that has them, or --platform where Nodes have zone labels")
		if zones := w.Zones(); len(zones) > 0 {
			w.advise("The zones are " + strings.Join(zones, ", "))
		}
	default:
		return false
	}
	return true
}

func (w wording) unknownName() wording {
	w.fail(CodeUnknownName, "no member or machine is called %q", w.Name).advise("Use a machine name, member name, hex ID or peer URL from", w.command("status"))
	for _, c := range w.Clusters {
		w.because("The members of %s are %s", c.Spec.Name, seq.Join(c.Members, ", ", located))
	}
	return w
}

func (w wording) aboutMachine() bool {
	switch w.Cause {
	case planner.StillMember:
		clusters := slices.Compact(seq.Map(w.Others, func(m *membership.MemberState) string { return m.Ref().Cluster }))
		commands := seq.Map(w.Others, func(m *membership.MemberState) string { return w.command("remove", m.Handle()) })
		w.refuse(CodeStillMember, "%s still holds a member of %s", w.Name, strings.Join(clusters, " and ")).
			because("Destroying the machine would leave that member listed, and counted towards quorum").advise("Remove it first", slices.Compact(commands)...)
		if last := seq.Find(w.Others, func(m *membership.MemberState) bool { return !m.Learner && m.Cluster.Tally().Voters == 1 }); last != nil {
			w.advise("It is the last voter of " + last.Ref().Cluster + ", which ends with it. If you do not want that, add another member first")
		}
	case planner.UnknownEtcd:
		w.refuse(CodeForeignCluster, "an etcd that is not a member of %s runs on %s", w.cluster(), w.Machine.Name).
			because("%s has only %s. If that member lost its data and started again, the real data is on %s", w.cluster(), w.Cluster.Members[0].Label(), w.Machine.Name).
			advise("Find out which one has the data. If " + w.Machine.Name + " was removed on purpose, stop its etcd and ask again")
	case planner.NotItsTurn:
		w.refuse(CodeNotConfirmed, "it is no longer the turn of %s", w.Name)
	default:
		return false
	}
	return true
}
