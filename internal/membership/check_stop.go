package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Outage is a set of machines that would be down together.
type Outage struct {
	// Machines are named as for [Request.Targets].
	Machines []string
	// Zone stands for every machine in it.
	Zone string
	// MinTolerance is how many further failures must remain bearable.
	MinTolerance int
	// Advisory is set if the asker does not take the lock. The answer is then no
	// while somebody else holds it.
	Advisory bool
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
	hit := func(m *MemberState) bool {
		return slices.Contains(affected, m) || o.Zone != "" && (m.Zone() == o.Zone || m.Zone() == "")
	}
	stops := func(m *MemberState) bool { return m.healthyVoter() && hit(m) }
	verdict.Concern.Lock = o.Advisory
	for _, c := range v.Clusters {
		for _, m := range filter(c.Members, hit) {
			verdict.Concern.Losing = append(verdict.Concern.Losing, m.Ref())
		}
		refusal := v.admitOutage(c, filter(c.Members, stops), o.MinTolerance)
		if refusal == nil {
			refusal = verdict.weighAfterwards(v, c, filter(c.Members, hit))
		}
		guessed := filter(c.Members, func(m *MemberState) bool { return stops(m) && m.Zone() == "" && !slices.Contains(affected, m) })
		if refusal != nil && len(guessed) > 0 {
			refusal = refusal.because("The zone of %s is not known, and so is taken to be %s", labels(guessed), o.Zone)
		}
		verdict.refuse(refusal)
	}
	if o.Advisory && len(verdict.Refusals) == 0 {
		verdict.yieldToLock(v)
	}
	verdict.Routes = v.routes(stops)
	return verdict
}

// weighAfterwards judges an outage that leaves enough voters by whether they would
// work together, and the stopped ones return (rule 18).
func (verdict *Verdict) weighAfterwards(v *View, c *Cluster, hit []*MemberState) *Refusal {
	r, stopped := c.roster(), filter(hit, (*MemberState).healthyVoter)
	rest := r.remainder(stopped...)
	during := Tally{r.tally().Voters, len(rest.up)}
	note := fmt.Sprintf("%s keeps quorum: %d of %s stay up, and %d more could fail.", c.Spec.Name, during.Healthy, Plural(during.Voters, "voter"), during.Tolerance())
	leaderStops := slices.Contains(hit, c.Leader)
	if len(stopped) > 0 || leaderStops {
		if refusal := cmp.Or(v.admitReturn(stopped), v.admitRemainder(rest, "stopping "+labels(hit), hit[0])); refusal != nil {
			return refusal
		}
		verdict.Unchecked = append(verdict.Unchecked, rest.unchecked(stopped...)...)
	}
	if leaderStops {
		note += fmt.Sprintf(" %s leads it, so a hard stop will pause writes for an election.", c.Leader.Label())
	}
	if leaderStops && c.Leader.URL != "" {
		verdict.HandOvers = append(verdict.HandOvers, r.handOver(rest.successor((*MemberState).leaving), "stop"))
	}
	for _, m := range filter(stopped, (*MemberState).unreachableByPeers) {
		note += fmt.Sprintf(" But %s, so it cannot catch up if it falls far behind.", m.flaw())
	}
	verdict.Notes = append(verdict.Notes, note)
	return nil
}

// yieldToLock refuses while somebody else is at work, who may be about to stop or
// remove a member that is healthy now.
func (verdict *Verdict) yieldToLock(v *View) {
	for _, c := range v.Clusters {
		switch lock := c.obs.Testimony.Lock; {
		case lock != nil && lock.Inconclusive:
			verdict.refuse(c.refuse(CodeLockHeld, nil, "somebody else may be working on %s", c.Spec.Name).
				because("Its lock could not be read: %s", lock.Problem).mend(Remedy{Text: "Ask again, or pass --no-lock if nobody else is"}))
		case lock == nil || lock.Problem != "":
			lock = cmp.Or(lock, &LockState{Problem: "not asked"})
			verdict.Unchecked = append(verdict.Unchecked, fmt.Sprintf("whether somebody holds the lock of %s (%s)", c.Spec.Name, lock.Problem))
		case lock.Holder != "":
			verdict.refuse(c.refuse(CodeLockHeld, nil, "somebody else is working on %s", c.Spec.Name).
				because("Its lock is held by %s, which may be about to stop or remove another member", lock.Holder).
				mend(Remedy{Text: "Ask again once that has ended, or add -- COMMAND, which waits for the lock"}))
			return
		}
	}
}

// NotBack reports the members that an outage stopped and that are not healthy again.
func (v *View) NotBack(stopped []MemberRef) []Finding {
	var all []Finding
	for _, c := range v.Clusters {
		if refusal := v.unproved(c); refusal != nil {
			all = append(all, refusal.Finding())
			continue
		}
		for _, m := range filter(c.Members, func(m *MemberState) bool { return slices.Contains(stopped, m.Ref()) && !m.healthy() }) {
			all = append(all, m.finding(CodeNotBack, Warning, Remedy{"Stop no other machine until it is healthy in", []string{v.Command("status")}},
				"The command has ended, but %s is not back in %s: it %s", m.Label(), c.Spec.Name, m.predicate()))
		}
	}
	return all
}

// ReturnUnknown stands in for [View.NotBack] where there is no view to tell by.
func ReturnUnknown(cause error) Finding {
	return Finding{
		Code: CodeNotBack, Severity: Warning, Message: fmt.Sprintf("The command has ended, but it is not known whether the members are back: %v", cause),
		Remedy: Remedy{Text: "Stop no other machine until status shows them healthy"},
	}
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

// admitOutage requires that enough voters stay up (rule 2).
func (v *View) admitOutage(c *Cluster, stopped []*MemberState, minTolerance int) *Refusal {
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
		if !slices.ContainsFunc(sick, func(m *MemberState) bool { return m.Health != Unverified }) {
			remedy.Text = "Run this where it can reach " + labels(sick) + ", or mend the way there"
		}
		if before.HasMajority() && (Tally{before.Healthy, during.Healthy}).HasMajority() {
			remedy = v.revive(sick) // without them the outage would be safe
		}
	}
	switch {
	case len(stopped) == 0 && !during.HasMajority():
		return c.refuse(CodeUnprovedQuorum, nil, "too few voters of %s are proved healthy", c.Spec.Name).because("%s", arithmetic).mend(remedy)
	case !during.HasMajority():
		return c.refuse(CodeWouldLoseQuorum, stopped[0], "stopping %s would leave %s without quorum", labels(stopped), c.Spec.Name).
			because("%s", arithmetic).mend(remedy)
	case len(stopped) > 0 && during.Tolerance() < minTolerance:
		return c.refuse(CodeMinTolerance, stopped[0], "stopping %s would lower the fault tolerance of %s to %d, and --min-tolerance is %d",
			labels(stopped), c.Spec.Name, during.Tolerance(), minTolerance).because("%s", arithmetic).mend(remedy)
	}
	return nil
}
