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

// Severity says how soon a finding needs somebody.
type Severity string

const (
	// Info needs nobody.
	Info Severity = "info"
	// Warning is a risk, or work left undone.
	Warning Severity = "warning"
	// Critical is an outage, or one failure away from one.
	Critical Severity = "critical"
)

// Finding is something about a control plane that its operator should know.
type Finding struct {
	Code     Code
	Severity Severity
	// Cluster, Member and Machine are set where the finding is about one.
	Cluster string
	Member  membership.MemberID
	Machine string
	// Message has no full stop.
	Message string
	Remedy  Remedy
}

// Findings returns everything worth knowing, the most severe first.
func Findings(v *membership.View) []Finding {
	a := adviser{v}
	var all []Finding
	for _, c := range a.Clusters {
		all = append(all, a.clusterFindings(c)...)
	}
	all = slices.Concat(all, a.reservationFindings(), a.certificateFindings(), a.disagreement(), seq.Map(a.Inventory.HostFaults, hostFinding))
	for _, unseen := range a.Inventory.Unseen {
		all = append(all, Finding{
			Code: CodeInventoryIncomplete, Severity: Warning, Message: unseen,
			Remedy: Remedy{Text: "What is shown comes from etcd alone. Machines and zones are shown again when that can be read"},
		})
	}
	rank := func(f Finding) int { return slices.Index([]Severity{Critical, Warning, Info}, f.Severity) }
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return all
}

func hostFinding(fault membership.HostFault) Finding {
	f := Finding{Code: CodeInventoryIncomplete, Severity: Warning, Message: fault.Message, Remedy: Remedy{fault.Remedy, fault.Commands}}
	if fault.Stray {
		f.Code = CodeStrayManifest
	}
	return f
}

// Status is the outcome of looking at the control plane and changing nothing.
func Status(v *membership.View) Outcome {
	outcome := OK
	for _, f := range Findings(v) {
		switch {
		case f.Code == CodeNoQuorum:
			outcome = Worst(outcome, QuorumLost)
		case f.Code == CodeUnreachable:
			outcome = Worst(outcome, Failed)
		case f.Severity != Info:
			outcome = Worst(outcome, Attention)
		}
	}
	return outcome
}

func (a adviser) clusterFindings(c *membership.Cluster) []Finding {
	var all []Finding
	misfit := planner.Misfit(c)
	for _, r := range []*planner.Refusal{planner.Unproved(c), misfit, planner.Diverged(c)} {
		if r != nil {
			f := Explain(a.View, r).Finding()
			if f.Code == CodeDataUnverified {
				f.Severity = Info // a suspicion is no finding until it is confirmed
			}
			if !strings.HasPrefix(f.Message, c.Spec.Name+" ") {
				f.Message = capital(f.Message)
			}
			all = append(all, f)
		}
	}
	if len(c.ForeignClusters) > 0 && c.QuorumState != membership.WrongCluster {
		all = append(all, finding(c, CodeForeignCluster, Critical, a.expel(c),
			"%s is cluster %s, but %s", c.Spec.Name, c.ID, seq.Join(c.ForeignClusters, "; ", describeForeign)))
	}
	all = append(all, a.alarmFindings(c)...)
	if c.QuorumState != membership.HasQuorum {
		// No member can be removed or added now, so nothing else has a remedy.
		if len(c.Members) > 0 && c.QuorumState != membership.Split {
			all = append(all, finding(c, CodeStaleView, Info, Remedy{Text: "quorate changes nothing based on this list"},
				"The member list of %s is one member's own copy, not a linearizable read, and may be out of date", c.Spec.Name))
		}
		return all
	}
	compare := a.Inventory.Source != membership.NoInventory && misfit == nil
	for _, m := range c.Members {
		all = slices.Concat(all, a.memberFindings(m, compare), a.spaceFindings(m))
	}
	all = append(all, a.versionFindings(c)...)
	if compare {
		for _, machine := range c.Vacant() {
			f := finding(c, CodeMachineWithoutMember, Warning, a.addMember(), "Machine %s has no member of %s", machine.Name, c.Spec.Name)
			f.Machine = machine.Name
			all = append(all, f)
		}
	}
	return append(all, a.shapeFindings(c.Roster(), false)...)
}

func finding(c *membership.Cluster, code Code, severity Severity, remedy Remedy, format string, args ...any) Finding {
	return Finding{Code: code, Severity: severity, Cluster: c.Spec.Name, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

// shapeFindings reports what a roster's numbers and zones put at risk, either
// today or, if planned is set, once a plan is carried out.
func (a adviser) shapeFindings(r membership.Roster, planned bool) []Finding {
	c, t := r.Cluster, r.Tally()
	has, loses := "has", "loses"
	if planned {
		has, loses = "will have", "will lose"
	}
	grow := Remedy{Text: "With 3 voters, 1 can fail. With 5 voters, 2 can fail"}
	if a.Inventory.Platform.QuorateAdds && a.Inventory.Source == membership.Declared && !planned {
		grow = Remedy{"List three or five machines in the inventory, then", []string{a.command("apply")}}
		if wanted := seq.Count(a.Inventory.Machines, func(m membership.Machine) bool { return m.State != membership.Leaving }); wanted > 1 && wanted%2 == 1 {
			grow.Text = fmt.Sprintf("Grow to the %d machines of the inventory", wanted)
		}
	}

	var all []Finding
	unhealthy := r.Unavailable()
	intolerant := func(severity Severity, remedy Remedy, why string) {
		all = append(all, finding(c, CodeNoTolerance, severity, remedy, "%s %s no fault tolerance: %s", c.Spec.Name, has, why))
	}
	switch {
	case t.Tolerance() > 0:
	case t.Reserved > 0 && t.Healthy >= t.Quorum():
		severity := Critical
		if t.Healthy == t.Voters && t.HasMajority() {
			severity = Info // it is planned, and nothing is broken
		}
		intolerant(severity, a.revive(unhealthy), fmt.Sprintf("it needs %d of its %d voters, but %s", t.Quorum(), t.Voters, conditions(unhealthy)))
	case !t.HasMajority():
		intolerant(Critical, Remedy{Text: "Fix those members, or run quorate where it can reach them"}, "too few voters are proved healthy; not proved: "+labels(unhealthy))
	case len(unhealthy) > 0:
		intolerant(Critical, a.revive(unhealthy), fmt.Sprintf("it needs %d of its %d voters, and these are not healthy: %s", t.Quorum(), t.Voters, labels(unhealthy)))
	case t.Voters == 1:
		intolerant(Info, grow, "it has one voter") // a choice, which must not keep status from ever passing
	default:
		intolerant(Warning, grow, "it needs both of its voters")
	}
	if t.Voters%2 == 0 && (t.Voters > 2 || !planned) {
		all = append(all, finding(c, CodeEvenVoters, Warning, grow,
			"%s %s %d voters, which tolerate no more failures than %d", c.Spec.Name, has, t.Voters, t.Voters-1))
	}
	// With no fault tolerance every zone is fragile, which has just been said.
	if zones := r.FragileZones(); len(zones) > 0 && t.Voters > 1 && (t.Tolerance() > 0 || len(unhealthy) == 0) {
		remedy := Remedy{Text: "Spread the voters over at least three zones, with fewer than half in any one"}
		if len(unhealthy) > 0 {
			remedy = a.revive(unhealthy)
		}
		all = append(all, finding(c, CodeZoneRisk, Warning, remedy, "%s %s quorum if zone %s is lost", c.Spec.Name, loses, strings.Join(zones, " or ")))
	}
	return all
}

func (a adviser) alarmFindings(c *membership.Cluster) []Finding {
	var all []Finding
	for _, alarm := range c.Alarms {
		raiser := "the cluster"
		if m := c.Member(alarm.Member); m != nil {
			raiser = m.Label()
		} else if alarm.Member != 0 {
			raiser = fmt.Sprintf("member %s, which has since left", alarm.Member)
		}
		f := finding(c, CodeCorrupt, Critical, a.fixCorruption(c), "%s has a CORRUPT alarm for %s", c.Spec.Name, raiser)
		if alarm.Type == membership.NoSpace {
			f = finding(c, CodeNoSpace, Critical, a.freeSpace(c), "%s refuses writes: it has a NOSPACE alarm for %s", c.Spec.Name, raiser)
		}
		f.Member = alarm.Member
		all = append(all, f)
	}
	return all
}

// disagreement reports machines that are in some clusters and not in others.
func (a adviser) disagreement() []Finding {
	proved := seq.Filter(a.Clusters, func(c *membership.Cluster) bool { return c.QuorumState == membership.HasQuorum })
	var all []Finding
	for _, c := range proved {
		for _, m := range c.Members {
			if m.Ambiguity != "" || m != m.Group.Members[0] {
				continue
			}
			missing := seq.Filter(proved, func(other *membership.Cluster) bool {
				return !slices.ContainsFunc(m.Group.Members, func(o *membership.MemberState) bool { return o.Cluster == other }) &&
					(m.Machine == nil || len(other.MaybeOn(m.Machine)) == 0)
			})
			if len(missing) == 0 {
				continue
			}
			remedy := Remedy{"If the machine is meant to be gone", []string{a.command("remove", m.Handle())}}
			if m.Machine != nil && !m.Leaving() {
				remedy = a.addMember()
			}
			all = append(all, memberFinding(m, CodeClustersDisagree, Warning, remedy, "%s is a member of %s, but its machine has none in %s",
				m.Label(), c.Spec.Name, seq.Join(missing, ", ", func(c *membership.Cluster) string { return c.Spec.Name })))
		}
	}
	return all
}
