package membership

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Outage is a set of machines that would be down together.
type Outage struct {
	// Machines are named as for [Request.Targets].
	Machines []string
	// Zone stands for every machine in it.
	Zone string
	// MinTolerance is how many further failures must remain bearable.
	MinTolerance int
}

// Verdict is the answer to a check. It is "yes" if there are no refusals.
type Verdict struct {
	Refusals Refusals
	// Notes are sentences that give the grounds for a yes.
	Notes []string
	// Routes avoids the machines that the check was about.
	Routes Routes
}

// CheckStop says whether every cluster keeps quorum during the outage. A member
// that only might be affected is counted as affected.
func (v *View) CheckStop(o Outage) Verdict {
	var verdict Verdict
	for _, c := range v.Clusters {
		verdict.refuse(v.unproved(c), v.untrusted(c), v.misfit(c))
	}
	if len(verdict.Refusals) > 0 {
		return verdict
	}
	for _, name := range o.Machines {
		if len(v.anyCalled(name)) == 0 && v.Inventory.Machine(name) == nil {
			verdict.refuse(v.unknownName(name))
			return verdict
		}
	}
	if o.Zone != "" && !slices.Contains(v.Zones(), o.Zone) {
		verdict.refuse(v.unknownZone(o.Zone))
		return verdict
	}
	affected := v.anyCalled(o.Machines...)
	stops := func(m *MemberState) bool {
		return m.healthyVoter() && (slices.Contains(affected, m) || o.Zone != "" && (m.Zone() == o.Zone || m.Zone() == ""))
	}
	for _, c := range v.Clusters {
		known := len(verdict.Refusals)
		verdict.weighOutage(v, c, filter(c.Members, stops), o.MinTolerance)
		guessed := filter(c.Members, func(m *MemberState) bool { return stops(m) && m.Zone() == "" && !slices.Contains(affected, m) })
		if len(verdict.Refusals) > known && len(guessed) > 0 {
			verdict.Refusals[known] = verdict.Refusals[known].because("The zone of %s is not known, and so is taken to be %s", labels(guessed), o.Zone)
		}
	}
	verdict.Routes = v.routes(stops)
	return verdict
}

// Zones lists the zones that the inventory knows.
func (v *View) Zones() []string {
	var zones []string
	for _, m := range v.Inventory.Machines {
		if m.Zone != "" && !slices.Contains(zones, m.Zone) {
			zones = append(zones, m.Zone)
		}
	}
	return zones
}

func (v *View) unknownZone(zone string) *Refusal {
	r := &Refusal{Outcome: Failed, Code: CodeUnknownName, Summary: fmt.Sprintf("no machine is in zone %q", zone)}
	if zones := v.Zones(); len(zones) > 0 {
		return r.mend(Remedy{Text: "The zones are " + strings.Join(zones, ", ")})
	}
	return r.mend(Remedy{Text: "etcd knows no zones. Pass -f with an inventory that has them, or --platform where Nodes have zone labels"})
}

func (verdict *Verdict) weighOutage(v *View, c *Cluster, stopped []*MemberState, minTolerance int) {
	before := c.Tally()
	during := Tally{before.Voters, before.Healthy - len(stopped)}
	arithmetic := fmt.Sprintf("It has %s and needs %s; %d would be up", Plural(during.Voters, "voter"), during.need(), during.Healthy)
	remedy := Remedy{Text: "Stop fewer machines at a time, or add members first"}
	if len(stopped) == 1 {
		remedy.Text = "Add members first, if the cluster must stay up meanwhile"
	}
	if sick := c.roster().sick(); len(sick) > 0 {
		arithmetic += ", as " + conditions(sick)
		remedy = Remedy{Text: "Bring " + labels(sick) + " back first"}
		if before.HasMajority() && (Tally{before.Healthy, during.Healthy}).HasMajority() {
			remedy = v.revive(sick) // without them the outage would be safe
		}
	}
	switch {
	case len(stopped) == 0 && !during.HasMajority():
		verdict.refuse(c.refuse(CodeUnprovedQuorum, nil, "too few voters of %s are proved healthy", c.Spec.Name).because("%s", arithmetic).mend(remedy))
	case !during.HasMajority():
		verdict.refuse(c.refuse(CodeWouldLoseQuorum, stopped[0], "stopping %s would leave %s without quorum", labels(stopped), c.Spec.Name).
			because("%s", arithmetic).mend(remedy))
	case len(stopped) > 0 && during.Tolerance() < minTolerance:
		verdict.refuse(c.refuse(CodeMinTolerance, stopped[0], "stopping %s would lower the fault tolerance of %s to %d, and --min-tolerance is %d",
			labels(stopped), c.Spec.Name, during.Tolerance(), minTolerance).because("%s", arithmetic).mend(remedy))
	default:
		note := fmt.Sprintf("%s keeps quorum: %d of %s stay up, and %d more could fail.", c.Spec.Name, during.Healthy, Plural(during.Voters, "voter"), during.Tolerance())
		if slices.Contains(stopped, c.Leader) {
			note += fmt.Sprintf(" %s leads it, so a hard stop will pause writes for an election.", c.Leader.Label())
		}
		verdict.Notes = append(verdict.Notes, note)
	}
}

// CheckDestroy says whether none of the machines holds a member any more.
func (v *View) CheckDestroy(machines []string) Verdict {
	var verdict Verdict
	for _, c := range v.Clusters {
		verdict.refuse(v.unproved(c), v.misfit(c))
		if len(c.Strangers) > 0 {
			verdict.refuse(v.untrusted(c))
		}
	}
	if len(verdict.Refusals) > 0 {
		return verdict
	}
	// An unknown name may be a typo, unless every member is accounted for.
	accounted := !slices.ContainsFunc(v.Clusters, func(c *Cluster) bool {
		return slices.ContainsFunc(c.Members, func(m *MemberState) bool { return m.Machine == nil })
	})
	for _, name := range machines {
		held, alike := v.anyCalled(name), v.resembling(name)
		switch {
		case len(held) > 0:
			verdict.refuse(v.stillMember(name, held))
		case v.Inventory.Machine(name) == nil && !accounted:
			verdict.refuse(v.unknownName(name).because("Without a machine for every member, an unknown name cannot be told from a typo"))
		case v.Inventory.Machine(name) == nil && alike != nil:
			verdict.refuse(v.unknownName(name).because("It may mean %s, which is still a member", alike.Label()))
		case v.Inventory.Machine(name) == nil:
			verdict.Notes = append(verdict.Notes, fmt.Sprintf("%s holds no member, though no machine has that name. Every member is on one of %s.", name, machineNames(v.seated())))
		default:
			verdict.Notes = append(verdict.Notes, name+" holds no member.")
		}
	}
	return verdict
}

// seated returns the machines that hold a member.
func (v *View) seated() []*Machine {
	var machines []*Machine
	for i := range v.Inventory.Machines {
		if m := &v.Inventory.Machines[i]; len(v.membersOn(m)) > 0 {
			machines = append(machines, m)
		}
	}
	return machines
}

// resembling returns a member that an unknown word may be meant for: by its address,
// with or without a domain or a hyphen, or in a list that the shell did not split.
func (v *View) resembling(word string) *MemberState {
	// People leave these out or mistype them. Between two numbers they carry meaning.
	separator := regexp.MustCompile(`(\pL)[-_]`)
	spelling := func(name string) string { return separator.ReplaceAllString(canonicalHost(name), "$1") + "." }
	alike := func(a, b string) bool {
		a, b = spelling(a), spelling(b)
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	}
	parts := strings.FieldsFunc(word, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, c := range v.Clusters {
		for _, m := range c.Members {
			names := []string{m.Name, m.peerHost()}
			if m.Machine != nil {
				names = slices.Concat(names, []string{m.Machine.Name}, m.Machine.Aliases, m.Machine.Addresses)
			}
			for _, part := range parts {
				part = part[strings.LastIndex(part, "/")+1:] // kubectl writes node/NAME
				if slices.ContainsFunc(names, func(name string) bool { return alike(name, part) }) {
					return m
				}
			}
		}
	}
	return nil
}

func (v *View) stillMember(name string, held []*MemberState) *Refusal {
	remedy := Remedy{Text: "Remove it first"}
	for _, m := range held {
		if command := v.Command("remove", v.Handle(m)); !slices.Contains(remedy.Commands, command) {
			remedy.Commands = append(remedy.Commands, command)
		}
	}
	if last := find(held, func(m *MemberState) bool { return !m.Learner && m.cluster.Tally().Voters == 1 }); last != nil {
		remedy = Remedy{Text: "It is the last voter of " + last.Ref().Cluster + ", which ends with it. Unless that is meant, add another member first"}
	}
	var clusters []string
	for _, m := range held {
		clusters = append(clusters, m.Ref().Cluster)
	}
	return held[0].cluster.refuse(CodeStillMember, held[0], "%s still holds a member of %s", name, strings.Join(slices.Compact(clusters), " and ")).
		because("Destroying the machine would leave that member listed, and counted towards quorum").mend(remedy)
}

// anyCalled returns every member that is, or might be, on a machine that one of
// the words names.
func (v *View) anyCalled(words ...string) []*MemberState {
	var members []*MemberState
	for _, c := range v.Clusters {
		members = append(members, filter(c.Members, func(m *MemberState) bool {
			return slices.ContainsFunc(m.group.members, func(sibling *MemberState) bool {
				return slices.ContainsFunc(words, sibling.isCalled) || slices.ContainsFunc(words, sibling.mightBeCalled)
			})
		})...)
	}
	return members
}

func (verdict *Verdict) refuse(refusals ...*Refusal) {
	verdict.Refusals = append(verdict.Refusals, filter(refusals, func(r *Refusal) bool { return r != nil })...)
}
