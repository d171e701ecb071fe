package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

func siteNames(sites []*membership.Site) string {
	return seq.Join(sites, ", ", func(s *membership.Site) string { return s.Machine.Name })
}

func logEnd(d *membership.Disk) string {
	return fmt.Sprintf("term %d, index %d", d.Last.Term, d.Last.Index)
}

// SiteState says in a few words what is special about a machine and its data. c is nil
// if no source was chosen.
func SiteState(s *membership.Site, c *planner.ClusterRebuild) string {
	d := &s.Disk
	var parts []string
	for _, part := range []struct {
		applies bool
		text    string
	}{
		{s.Problem != "", "not reached"},
		{c != nil && s == c.Source && c.Basis != planner.SnapshotOf, "THE SOURCE"},
		{s.Problem == "" && d.ClusterID == 0 && !d.HasData(), "no data"},
		{d.Unwritten, "an empty cluster"},
		{d.Record != nil, "made by a rebuild"},
		{d.Damage != "" && d.HasData(), "damaged"},
		{d.Corrupt, "CORRUPT alarm"},
		{slices.Contains(d.Removed, d.MemberID), "removed"},
		{slices.ContainsFunc(d.Members, func(m membership.StoredMember) bool { return m.ID == d.MemberID && m.Learner }), "learner"},
		{d.Running, "etcd runs"},
	} {
		if part.applies {
			parts = append(parts, part.text)
		}
	}
	return strings.Join(parts, ", ")
}

// RebuildBasis says why a new cluster starts from the data that it does.
func RebuildBasis(c *planner.ClusterRebuild) string {
	name, data := c.Source.Machine.Name, c.Data()
	switch c.Basis {
	case planner.Interrupted:
		return fmt.Sprintf("The rebuild that began at %s was not finished. It goes on with the new cluster %s on %s.", membership.FormatTime(c.Record.Began), c.Record.ClusterID, name)
	case planner.SnapshotOf:
		return fmt.Sprintf("The new cluster starts on %s from the snapshot, at revision %d. All later writes are lost.", name, data.Revision)
	case planner.NamedData:
		return fmt.Sprintf("The new cluster starts from the data of %s, because --from names it. Its log ends at %s.", name, logEnd(data))
	case planner.NewestLog:
	}
	others := seq.Filter(c.Reached(), func(s *membership.Site) bool { return s != c.Source && s.Disk.HasData() })
	if len(others) == 0 {
		return fmt.Sprintf("%s has the newest data: no other machine that was reached has any. Its log ends at %s.", name, logEnd(data))
	}
	text := fmt.Sprintf("%s has the newest data: its log ends at %s, and no other log has a higher term, or the same term and a higher index.", name, logEnd(data))
	if equal := seq.Filter(others, func(s *membership.Site) bool { return s.Disk.Last == data.Last }); len(equal) > 0 {
		text += " The same log is on " + siteNames(equal) + "."
	}
	return text
}

// RebuildOrigin says what a new cluster was made of.
func RebuildOrigin(r membership.RebuildRecord) string {
	if r.SnapshotRevision != 0 {
		return fmt.Sprintf("quorum was lost; made from a snapshot at revision %d", r.SnapshotRevision)
	}
	return fmt.Sprintf("quorum was lost; made from cluster %s at term %d, index %d", r.Origin.ClusterID, r.Origin.Last.Term, r.Origin.Last.Index)
}

// RebuildStep says what a step does.
func RebuildStep(s planner.RebuildStep) string {
	machine, cluster := s.Machine(), s.Cluster.Spec.Name
	switch s.Action {
	case planner.StopKubernetes:
		return "stop the API server, controller manager and scheduler on " + machine
	case planner.Fence:
		return fmt.Sprintf("stop etcd of %s on %s, and keep it stopped", cluster, machine)
	case planner.RecoverData:
		return fmt.Sprintf("create the new %s on %s, and move any old data aside", cluster, machine)
	case planner.InstallData:
		return fmt.Sprintf("put the new data of %s in place on %s", cluster, machine)
	case planner.SetAside:
		return fmt.Sprintf("move the old data of %s aside on %s", cluster, machine)
	case planner.StartFirst:
		return fmt.Sprintf("start the new %s on %s, at %s", cluster, machine, strings.Join(s.Cluster.Record.PeerURLs, ","))
	case planner.AddMembers:
		return "add the other machines as new members, one at a time"
	case planner.CompareData:
		return "check that all members are healthy, and have the same hash"
	case planner.StartKubernetes:
		return "restart the kubelet, and start the API server, controller manager and scheduler on " + machine
	case planner.CheckKubernetes:
		return fmt.Sprintf("check that the API server on %s serves the new %s", machine, cluster)
	case planner.DropRecord:
		return fmt.Sprintf("mark the rebuild of %s as finished on %s", cluster, machine)
	}
	return string(s.Action)
}

// RebuildWarnings are what to know before agreeing to a plan.
func RebuildWarnings(plan *planner.RebuildPlan) []Finding {
	var warnings []Finding
	for _, c := range plan.Clusters {
		warn := func(severity Severity, code Code, remedy, format string, args ...any) {
			warnings = append(warnings, Finding{Code: code, Severity: severity, Cluster: c.Spec.Name, Message: fmt.Sprintf(format, args...), Remedy: Remedy{Text: remedy}})
		}
		if c.GoneMajority {
			warn(Critical, CodeGoneMajority, "Make sure that they are destroyed or powered off. Before one returns, wipe its etcd data",
				"%s are a majority of the old %s. If they still run behind a network fault, or come back, they accept writes beside the new cluster. The two cannot be merged",
				seq.Join(c.Gone, ", ", membership.Member.Label), c.Spec.Name)
		}
		if len(c.PassedOver) > 0 {
			warn(Critical, CodeDataPassedOver, "That data is moved aside, not deleted", "The data on %s may hold writes that the new %s will not have", siteNames(c.PassedOver), c.Spec.Name)
		}
		if c.Basis != planner.Interrupted && c.Data().Corrupt {
			warn(Critical, CodeCorrupt, "The rebuild clears the alarm, but does not repair the data", "A CORRUPT alarm says that the data for the new %s may be wrong", c.Spec.Name)
		}
		if c.Intact {
			warn(Warning, CodeMajorityIntact, "If etcd can be started on them, do that instead: quorum then returns by itself", "A majority of the voters of %s still has its data and its addresses", c.Spec.Name)
		}
	}
	return warnings
}

// LeftStopped says how to start what a rebuild has stopped, for one that has yet to move
// any data. The steps that this run has taken tell of machines that the survey did not reach.
func LeftStopped(survey *membership.Survey, taken []planner.RebuildStep) []Finding {
	if hasNewData(survey, taken) {
		return nil // the only way is forward
	}
	var findings []Finding
	for i, machine := range survey.Inventory.Machines {
		var commands []string
		reached := true
		for _, c := range survey.Clusters {
			commands = append(commands, seq.Filter(c.Sites[i].Undo, func(command string) bool { return !slices.Contains(commands, command) })...)
			reached = reached && c.Sites[i].Problem == ""
		}
		const leave = "Leave it so if you go on with the rebuild. If you do not, "
		remedy := Remedy{leave + "and the machine's data is still in place, run there", commands}
		if !reached && slices.ContainsFunc(taken, func(s planner.RebuildStep) bool { return s.Machine() == machine.Name }) {
			remedy = Remedy{Text: leave + "run this with --dry-run once the machine can be reached, to see how to start it"}
		} else if len(commands) == 0 {
			continue
		}
		findings = append(findings, Finding{
			Code: CodeLeftStopped, Severity: Warning, Machine: machine.Name, Message: "etcd or Kubernetes is being kept stopped on " + machine.Name, Remedy: remedy,
		})
	}
	return findings
}

func hasNewData(survey *membership.Survey, taken []planner.RebuildStep) bool {
	return slices.ContainsFunc(taken, func(s planner.RebuildStep) bool {
		return s.Action == planner.RecoverData || s.Cluster.Basis == planner.Interrupted
	}) || slices.ContainsFunc(survey.Clusters, func(c *membership.ClusterSurvey) bool {
		return slices.ContainsFunc(c.Sites, func(s *membership.Site) bool { return s.Disk.Record != nil })
	})
}

// AfterRebuild is what is left for the operator to do.
func AfterRebuild(plan *planner.RebuildPlan) []string {
	var notes []string
	for _, c := range plan.Clusters {
		if c.Spec.ID != 0 {
			notes = append(notes, fmt.Sprintf("The inventory pins the old ID of %s. Change it to %s.", c.Spec.Name, c.Record.ClusterID))
		}
		if len(c.Gone) > 0 {
			notes = append(notes, fmt.Sprintf("Not in the new %s: %s. Writes that only they had are gone. Delete their Nodes, and never start their old data. To restore fault tolerance, add machines.",
				c.Spec.Name, seq.Join(c.Gone, ", ", membership.Member.Label)))
		}
		if !slices.ContainsFunc(c.Reached(), func(s *membership.Site) bool { return s.APIServer }) {
			notes = append(notes, fmt.Sprintf("If Kubernetes uses %s, restart its API servers, controller managers, schedulers and kubelets now.", c.Spec.Name))
		}
	}
	return notes
}
