package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	Member  MemberID
	Machine string
	// Message has no full stop.
	Message string
	Remedy  Remedy
}

// Findings returns everything worth knowing, the most severe first.
func (v *View) Findings() []Finding {
	var all []Finding
	for _, c := range v.Clusters {
		all = append(all, v.clusterFindings(c)...)
	}
	all = slices.Concat(all, v.certificateFindings(), v.disagreement(), v.Inventory.Findings)
	for _, unseen := range v.Inventory.Unseen {
		all = append(all, Finding{
			Code: CodeInventoryIncomplete, Severity: Warning, Message: unseen,
			Remedy: Remedy{Text: "What is shown comes from etcd alone. Machines and zones return once that can be read"},
		})
	}
	rank := func(f Finding) int { return slices.Index([]Severity{Critical, Warning, Info}, f.Severity) }
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return all
}

// Outcome is that of looking at the control plane and changing nothing.
func (v *View) Outcome() Outcome {
	outcome := OK
	for _, f := range v.Findings() {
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

func (v *View) clusterFindings(c *Cluster) []Finding {
	var all []Finding
	misfit := v.misfit(c)
	for _, r := range []*Refusal{v.unproved(c), misfit, v.diverged(c)} {
		if r != nil {
			f := r.Finding()
			if f.Code == CodeDataUnverified {
				f.Severity = Info // a suspicion is no finding until it is confirmed
			}
			if !strings.HasPrefix(f.Message, c.Spec.Name+" ") {
				f.Message = strings.ToUpper(f.Message[:1]) + f.Message[1:]
			}
			all = append(all, f)
		}
	}
	if len(c.Strangers) > 0 && c.Standing != WrongCluster {
		all = append(all, c.finding(CodeForeignCluster, Critical, v.expelStranger(c),
			"%s is cluster %s, but %s", c.Spec.Name, c.ID, join(c.Strangers, "; ", Stranger.describe)))
	}
	all = append(all, v.alarmFindings(c)...)
	if c.Standing != HasQuorum {
		// No member can be removed or added now, so nothing else has a remedy.
		if len(c.Members) > 0 && c.Standing != Split {
			all = append(all, c.finding(CodeStaleView, Info, Remedy{Text: "Nothing is changed on the strength of this list"},
				"The member list of %s is one member's own copy, not a linearizable read, and may be out of date", c.Spec.Name))
		}
		return all
	}
	compare := v.Inventory.Source != NoInventory && misfit == nil
	for _, m := range c.Members {
		all = append(all, v.memberFindings(m, compare)...)
	}
	if compare {
		for _, machine := range v.vacant(c) {
			f := c.finding(CodeMachineWithoutMember, Warning, v.seat(), "Machine %s has no member of %s", machine.Name, c.Spec.Name)
			f.Machine = machine.Name
			all = append(all, f)
		}
	}
	return append(all, v.shapeFindings(c.roster(), false)...)
}

// seat is how a machine gets its member.
func (v *View) seat() Remedy {
	if v.Inventory.Platform.QuorateAdds {
		return Remedy{"Add what is missing", []string{v.Command("apply")}}
	}
	return Remedy{Text: cmp.Or(v.Inventory.Platform.JoinAdvice, "The platform adds members; look at its logs on that machine")}
}

// Finding is the refusal in the shape of a finding.
func (r *Refusal) Finding() Finding {
	return Finding{
		Code: r.Code, Severity: Critical, Cluster: r.Cluster, Member: r.Member, Remedy: r.Remedy,
		Message: strings.Join(append([]string{r.Summary}, r.Details...), ". "),
	}
}

func (c *Cluster) finding(code Code, severity Severity, remedy Remedy, format string, args ...any) Finding {
	return Finding{Code: code, Severity: severity, Cluster: c.Spec.Name, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

// shapeFindings reports what a roster's numbers and zones put at risk, either
// today or, if planned is set, once a plan is carried out.
func (v *View) shapeFindings(r roster, planned bool) []Finding {
	c, t := r.cluster, r.tally()
	has, loses := "has", "loses"
	if planned {
		has, loses = "will have", "will lose"
	}
	grow := Remedy{Text: "Three voters bear one failure, and five bear two"}
	if v.Inventory.Platform.QuorateAdds && v.Inventory.Source == Declared && !planned {
		grow = Remedy{"List three or five machines in the inventory, then", []string{v.Command("apply")}}
		if wanted := count(v.Inventory.Machines, func(m Machine) bool { return m.State != Leaving }); wanted > 1 && wanted%2 == 1 {
			grow.Text = fmt.Sprintf("Go on to the inventory's %d machines", wanted)
		}
	}

	var all []Finding
	sick := r.sick()
	spare := func(severity Severity, remedy Remedy, why string) {
		all = append(all, c.finding(CodeNoTolerance, severity, remedy, "%s %s no failure to spare: %s", c.Spec.Name, has, why))
	}
	switch {
	case t.Tolerance() > 0:
	case !t.HasMajority():
		spare(Critical, Remedy{Text: "Mend those members, or run quorate where it can reach them"}, "too few voters are proved healthy; not proved: "+labels(sick))
	case len(sick) > 0:
		spare(Critical, v.revive(sick), fmt.Sprintf("it needs %d of its %d voters, and is without %s", t.Quorum(), t.Voters, labels(sick)))
	case t.Voters == 1:
		spare(Info, grow, "it has one voter") // a choice, which must not keep status from ever passing
	default:
		spare(Warning, grow, "it needs both of its voters")
	}
	if t.Voters%2 == 0 && (t.Voters > 2 || !planned) {
		all = append(all, c.finding(CodeEvenVoters, Warning, grow,
			"%s %s %d voters, which bear no more failures than %d", c.Spec.Name, has, t.Voters, t.Voters-1))
	}
	// With no failure to spare every zone is fragile, which has just been said.
	if zones := r.fragileZones(); len(zones) > 0 && t.Voters > 1 && (t.Tolerance() > 0 || len(sick) == 0) {
		remedy := Remedy{Text: "Spread the voters over at least three zones, with fewer than half in any one"}
		if len(sick) > 0 {
			remedy = v.revive(sick)
		}
		all = append(all, c.finding(CodeZoneRisk, Warning, remedy, "%s %s quorum if zone %s is lost", c.Spec.Name, loses, strings.Join(zones, " or ")))
	}
	return all
}

func (v *View) alarmFindings(c *Cluster) []Finding {
	var all []Finding
	for _, alarm := range c.Alarms {
		raiser := "the cluster"
		if m := c.Member(alarm.Member); m != nil {
			raiser = m.Label()
		} else if alarm.Member != 0 {
			raiser = fmt.Sprintf("member %s, which has since left", alarm.Member)
		}
		f := c.finding(CodeCorrupt, Critical, v.mendCorruption(c), "%s has a CORRUPT alarm for %s", c.Spec.Name, raiser)
		if alarm.Type == NoSpace {
			f = c.finding(CodeNoSpace, Critical,
				Remedy{"Compact or delete keys if the database is full, then", []string{c.etcdctl("defrag", "--cluster"), c.etcdctl("alarm", "disarm")}},
				"%s refuses writes: it has a NOSPACE alarm for %s", c.Spec.Name, raiser)
		}
		f.Member = alarm.Member
		all = append(all, f)
	}
	return all
}

// disagreement reports machines that are in some clusters and not in others.
func (v *View) disagreement() []Finding {
	proved := filter(v.Clusters, func(c *Cluster) bool { return c.Standing == HasQuorum })
	var all []Finding
	for _, c := range proved {
		for _, m := range c.Members {
			if m.Doubt != "" || m != m.group.members[0] {
				continue
			}
			missing := filter(proved, func(other *Cluster) bool {
				return !slices.ContainsFunc(m.group.members, func(o *MemberState) bool { return o.cluster == other }) &&
					(m.Machine == nil || len(other.maybeOn(m.Machine)) == 0)
			})
			if len(missing) == 0 {
				continue
			}
			remedy := Remedy{"If the machine is meant to be gone", []string{v.Command("remove", v.Handle(m))}}
			if m.Machine != nil && !m.leaving() {
				remedy = v.seat()
			}
			all = append(all, m.finding(CodeClustersDisagree, Warning, remedy, "%s is a member of %s, but its machine has none in %s",
				m.Label(), c.Spec.Name, join(missing, ", ", func(c *Cluster) string { return c.Spec.Name })))
		}
	}
	return all
}
