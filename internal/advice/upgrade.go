package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// ExplainUpgrade is the answer to check upgrade.
func ExplainUpgrade(v *membership.View, u planner.Upgrade) Verdict {
	found := u.Check(v)
	verdict := Verdict{Refusals: ExplainAll(v, found.Refusals)}
	for _, o := range found.Obstacles {
		w := wording{adviser: adviser{v}, out: &Refusal{Outcome: Refused}}
		if o.Cluster != nil {
			w.out.Cluster, w.out.Member = o.Cluster.Spec.Name, o.Members[0].ID
		}
		if !w.aboutUpgradePath(o, u.To) {
			w.aboutUpgradeState(o, u.To)
		}
		verdict.Refusals = append(verdict.Refusals, w.out)
	}
	for _, c := range v.Clusters {
		note := fmt.Sprintf("%s may go from etcd %s to %s. Save a snapshot, then change one member at a time.", c.Spec.Name, releases(c), u.To)
		if faults, fixed := u.To.Faults(); len(faults) > 0 {
			note += fmt.Sprintf(" But prefer %s or later: %s %s.", fixed, u.To, describeFaults(faults))
		}
		verdict.Notes = append(verdict.Notes, note)
	}
	reason := func(m *membership.MemberState) string { return cmp.Or(u.Flags[m.Ref()].Problem, "not tried") }
	for _, m := range found.Unread {
		alike := seq.Filter(found.Unread, func(other *membership.MemberState) bool { return reason(other) == reason(m) })
		if alike[0] == m {
			verdict.Unchecked = append(verdict.Unchecked, fmt.Sprintf("whether %s start with flags that %s has removed (%s)", labels(alike), u.To.Series(), reason(m)))
		}
	}
	return verdict
}

func releases(c *membership.Cluster) string {
	return seq.Join(planner.Releases(c), " and ", planner.Release.String)
}

// versions is a clause such as "cp-1 runs 3.5.21, cp-2 runs 3.5.36".
func versions(members []*membership.MemberState) string {
	if !slices.ContainsFunc(members, func(m *membership.MemberState) bool { return m.Status.Version != members[0].Status.Version }) && len(members) > 1 {
		return labels(members) + " run " + members[0].Status.Version
	}
	return seq.Join(members, ", ", func(m *membership.MemberState) string { return m.Label() + " runs " + m.Status.Version })
}

func (w wording) aboutUpgradePath(o planner.Obstacle, to planner.Release) bool {
	switch name := w.cluster(); o.Kind {
	case planner.UnknownRelease:
		if w.refuse(CodeUnknownVersion, "quorate does not know the rules for etcd %s", to.Series()); o.Cluster != nil {
			w.refuse(CodeUnknownVersion, "quorate does not know the rules for the version of %s", name).because("%s", versions(o.Members))
		}
		w.because("It knows etcd 3.4 to 3.7").advise("Use a newer quorate, or follow etcd's upgrade guide")
	case planner.IsDowngrade:
		w.refuse(CodeDowngrade, "going to %s would be a downgrade of %s", to, name).because("%s", versions(o.Members)).
			because("An older etcd exits on data that every member has upgraded").advise("Follow etcd's downgrade guide, which begins with etcdctl downgrade enable")
	case planner.SkipsMinor:
		w.refuse(CodeSkipsMinor, "going to %s would skip etcd %s in %s", to, o.Release.Series(), name).because("%s", versions(o.Members)).
			because("etcd does not stop you, but supports only one minor version at a time").advise("Upgrade every member to the newest " + o.Release.Series() + " first")
	case planner.PatchTooOld:
		w.refuse(CodePatchTooOld, "%s needs etcd %s or a later patch before it leaves %s", name, o.Release, o.Release.Series()).because("%s", versions(o.Members)).
			advise("Upgrade every member to that patch first", w.command("check", "upgrade", o.Release.String()))
	case planner.AuthBlocksUpgrade:
		w.refuse(CodeAuthBlocksUpgrade, "%s has authentication on, and so cannot roll from etcd 3.4 to 3.5", name).
			advise("Follow etcd's guide for 3.5: the two write their log entries for authentication differently")
	case planner.RemovedFlags:
		w.refuse(CodeRemovedFlags, "%s would not start with etcd %s in %s", labels(o.Members), to, name).
			because("It is started with flags that have been removed: --%s", strings.Join(o.Names, ", --")).
			advise("Take them out of its settings. etcd's upgrade guide names the flags that replace some of them")
		if slices.Contains(o.Names, "enable-v2") {
			w.because("It may also hold v2 data, which etcdutl check v2store finds")
		}
	default:
		return false
	}
	return true
}

func (w wording) aboutUpgradeState(o planner.Obstacle, to planner.Release) {
	switch name, first := w.cluster(), o.Members[0]; o.Kind {
	case planner.NotHealthy:
		w.refuse(CodeNotAllHealthy, "not every member of %s is healthy", name).because("%s", conditions(o.Members)).
			advise("An upgrade stops each member in turn, so fix that first", w.command("status"))
	case planner.UnderNoSpace:
		w.refuse(CodeNoSpace, "%s has a NOSPACE alarm", name).remedy(w.freeSpace(o.Cluster))
	case planner.DowngradeUnderWay:
		w.refuse(CodeDowngradeUnderWay, "%s is being downgraded to %s", name, first.Status.DowngradeTo).
			advise("Finish that downgrade, or cancel it", etcdctl(o.Cluster, "downgrade", "cancel"))
	case planner.UpgradeUnderWay:
		w.refuse(CodeUpgradeUnderWay, "the last upgrade of %s has not ended", name).
			because("%s, but its data is still that of %s", versions(o.Members[:1]), first.Status.StorageVersion).
			advise("Bring every member to that minor version, wait a few seconds, and ask again")
	case planner.StoresDiffer:
		w.refuse(CodeStoresDiffer, "the two member lists inside %s disagree in %s", first.Label(), name).
			because("They differ about %s. etcd 3.5 goes by one and %s by the other, so old members would return and count towards quorum", strings.Join(o.Names, ", "), to.Series()).
			advise("Start that member with etcd 3.5.32 or later, which repairs this, and ask again")
	case planner.EvidenceUnread:
		w.refuse(CodeUpgradeUnverified, "it is not known whether %s of %s can be upgraded", labels(o.Members), name).
			because("It could not be examined: %s", cmp.Or(o.Problem, "it was not asked")).advise("Fix that, and ask again")
	default:
		w.fail("", "quorate has no words for its obstacle number %d", o.Kind)
	}
}
