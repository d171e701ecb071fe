package sandboxtest

import (
	"slices"
	"testing"
	"time"
)

// Report is what the tests read of the document of -o json. It shares no type with
// the product, so a renamed field fails them.
type Report struct {
	Outcome, Error string

	Clusters                     []ReportedCluster
	Findings, Warnings, Refusals []ReportedFinding
	Steps                        []ReportedStep
}

// ReportedTally is the voter counts of a cluster or a step.
type ReportedTally struct {
	Voters, HealthyVoters, FaultTolerance int
}

// ReportedCluster is one entry of [Report.Clusters].
type ReportedCluster struct {
	Name, ID string
	Quorum   bool
	ReportedTally
	Members      []ReportedMember
	Reservations []struct {
		Holder string
		Until  time.Time
	}
}

// ReportedMember is one entry of [ReportedCluster.Members].
type ReportedMember struct {
	Name, Health, Detail, Machine, Zone string
}

// ReportedFinding is a finding or a refusal.
type ReportedFinding struct {
	Code, Cluster, Member, Machine, Message, Remedy string
	Commands                                        []string
}

// ReportedStep is one entry of [Report.Steps].
type ReportedStep struct {
	Action, Member, Name, State string
	After                       ReportedTally
}

// RunJSON runs quorate with -o json, and ends the test unless it exits with code.
func RunJSON(t testing.TB, code int, args ...string) Report {
	t.Helper()
	var report Report
	Run(t, append([]string{"-o", "json"}, args...)...).Want(t, code).JSON(t, &report)
	return report
}

// Member returns the member of that name, or ends the test.
func (r Report) Member(t testing.TB, name string) ReportedMember {
	t.Helper()
	for _, c := range r.Clusters {
		if i := slices.IndexFunc(c.Members, func(m ReportedMember) bool { return m.Name == name }); i >= 0 {
			return c.Members[i]
		}
	}
	t.Fatalf("no member %s in %+v", name, r.Clusters)
	return ReportedMember{}
}

// Finding returns the first refusal or finding with that code, or ends the test.
func (r Report) Finding(t testing.TB, code string) ReportedFinding {
	t.Helper()
	all := slices.Concat(r.Refusals, r.Findings)
	i := slices.IndexFunc(all, func(f ReportedFinding) bool { return f.Code == code })
	if i < 0 {
		t.Fatalf("no %s among %+v", code, all)
	}
	return all[i]
}

// Done lists the steps that were taken, each as "action name".
func (r Report) Done() []string {
	var done []string
	for _, s := range r.Steps {
		if s.State == "done" {
			done = append(done, s.Action+" "+s.Name)
		}
	}
	return done
}
