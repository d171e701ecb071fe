package advice

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Size is a number of bytes, such as "2.1 GB".
func Size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// spaceFindings reports on a member's database file. A NOSPACE alarm has said it all.
func (a adviser) spaceFindings(m *membership.MemberState) []Finding {
	switch s := m.Status; {
	case m.Cluster.Alarmed(membership.NoSpace):
	case s.NearQuota():
		severity := Warning
		if s.OverQuota() {
			severity = Critical
		}
		return []Finding{memberFinding(m, CodeNearQuota, severity, a.freeSpace(m.Cluster),
			"The database of %s is %s, which is %d%% of its quota of %s. At the quota, %s refuses writes", m.Label(), Size(s.DBSize), s.DBSize*100/s.Quota, Size(s.Quota), m.Ref().Cluster)}
	case s.Bloated() && !m.Learner:
		return []Finding{memberFinding(m, CodeUnusedSpace, Info, Remedy{"To give that space back", []string{a.defrag(m.Cluster)}},
			"The database of %s is %s, of which %s is not in use", m.Label(), Size(s.DBSize), Size(s.Unused()))}
	}
	return nil
}

// freeSpace is the remedy for a cluster that is full, or nearly. History is given up only
// if a defragmentation alone may not do.
func (a adviser) freeSpace(c *membership.Cluster) Remedy {
	if c.Alarmed(membership.NoSpace) {
		return Remedy{"Drop the old revisions, defragment, and disarm the alarm", []string{a.defrag(c, "--compact")}}
	}
	if slices.ContainsFunc(c.Members, func(m *membership.MemberState) bool {
		return m.Status.NearQuotaInUse() || m.Status.NearQuota() && !m.Status.WouldGain()
	}) {
		return Remedy{"Drop the old revisions and defragment. If that frees too little, delete keys or raise --quota-backend-bytes", []string{a.defrag(c, "--compact")}}
	}
	return Remedy{"Give the unused space back", []string{a.defrag(c)}}
}

// defrag is the command that defragments one cluster.
func (a adviser) defrag(c *membership.Cluster, flags ...string) string {
	if len(a.Clusters) > 1 {
		flags = append(flags, "--cluster", c.Spec.Name)
	}
	if c.Tally().Voters < 3 {
		flags = append(flags, "--allow-downtime")
	}
	return a.command(append([]string{"defrag"}, flags...)...)
}

// versionFindings are only advice, which must not fail a script in the middle of an
// upgrade. The exception is the releases that etcd's makers withdrew.
func (a adviser) versionFindings(c *membership.Cluster) []Finding {
	var all []Finding
	running := planner.Releases(c)
	check := func(lead string, r planner.Release) Remedy {
		return Remedy{lead, []string{a.command("check", "upgrade", r.String())}}
	}
	if len(running) > 1 {
		known := seq.Filter(c.Members, func(m *membership.MemberState) bool { return m.Status.Version != "" })
		all = append(all, finding(c, CodeMixedVersions, Info, check("That is fine during an upgrade. To see whether it can be finished", slices.MaxFunc(running, planner.Release.Compare)),
			"The members of %s run different versions: %s", c.Spec.Name, versions(known)))
	}
	for _, r := range running {
		faults, fixed := r.Faults()
		if len(faults) == 0 {
			continue
		}
		severity := Info
		if faults[0] == planner.InconsistentAfterCrash {
			severity = Warning
		}
		all = append(all, finding(c, CodeKnownFaults, severity, check(fmt.Sprintf("Upgrade to %s or later. To see whether that can be done now", fixed), fixed),
			"%s, which %s", versions(seq.Filter(c.Members, func(m *membership.MemberState) bool { return planner.ReleaseOf(m) == r })), describeFaults(faults)))
	}
	return all
}

func describeFaults(faults []planner.Fault) string {
	words := map[planner.Fault]string{
		planner.InconsistentAfterCrash:          "can lose writes in a crash",
		planner.DivergesAfterDefragCrash:        "can differ from the others after a crash during defragmentation",
		planner.CorruptedByDefragDuringSnapshot: "can corrupt its data if it is defragmented while it receives a snapshot",
		planner.StaleReads:                      "can serve stale reads",
	}
	return seq.Join(faults, ", and ", func(f planner.Fault) string { return words[f] })
}
