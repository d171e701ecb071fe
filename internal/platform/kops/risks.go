package kops

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Tolerance is how many of the cluster's members can fail.
func (c Cluster) Tolerance() int {
	return membership.Tally{Voters: len(c.Members), Healthy: len(c.Members)}.Tolerance()
}

// Risks returns what is wrong with the layout. A critical finding is one that
// kops refuses, or that leaves a member without a machine.
func (m *Manifest) Risks() []advice.Finding {
	var findings []advice.Finding
	for _, g := range m.Groups {
		findings = append(findings, m.groupRisks(g)...)
	}
	for _, c := range m.Clusters {
		findings = append(findings, m.clusterRisks(c)...)
	}
	if zones := m.sharedZones(); len(zones) > 0 && m.cloud != "hetzner" {
		findings = append(findings, advice.Finding{
			Code: codeSharedZone, Severity: advice.Info,
			Message: "Several members share " + strings.Join(zones, " and ") + ". A machine attaches any free etcd volume in its zone, so it may hold another group's member",
			Remedy:  advice.Remedy{Text: "Before deleting a group, ask the live cluster", Commands: []string{"quorate check destroy GROUP --platform kops"}},
		})
	}
	if !m.hasGroups() {
		findings = append(findings, advice.Finding{
			Code: codeNoGroups, Severity: advice.Info,
			Message: "The input has no InstanceGroups: every member's group is assumed to exist, and its zone is guessed from its name",
			Remedy:  advice.Remedy{Text: "For a full check, use the output of", Commands: []string{"kops get --name " + m.Name + " -o yaml"}},
		})
	}
	return findings
}

func (m *Manifest) groupRisks(g *Group) []advice.Finding {
	invalid := func(format string, args ...any) []advice.Finding {
		return []advice.Finding{{
			Code: codeGroupInvalid, Severity: advice.Critical,
			Message: "Instance group " + g.Name + " " + fmt.Sprintf(format, args...),
			Remedy:  say("Give the group the control-plane role and a subnet of the Cluster in exactly one zone"),
		}}
	}
	switch unknown := find(g.subnets, func(name string) bool { return m.subnet(name).node == nil }); {
	case g.Missing:
		return []advice.Finding{{
			Code: codeGroupMissing, Severity: advice.Critical,
			Message: fmt.Sprintf("Instance group %s is not in the input, but etcdMembers still names it. Without a machine, %s cannot vote, but will stay in the member list", g.Name, m.describe(g)),
			Remedy:  say("If the group will not come back, quorate apply -f with these manifests removes its members; then drop them from etcdMembers. Otherwise, add the group to the input"),
		}}
	case !g.isDefined():
		return nil
	case !g.controlPlane && !g.etcdOnly:
		return invalid("holds etcd members but has no control-plane role")
	case unknown != "":
		return invalid("uses subnet %s, which the Cluster does not define", unknown)
	case len(g.zones) != 1:
		return invalid("covers %d zones, but an etcd volume is in only one", len(g.zones))
	case g.minSize > 1, g.maxSize > 1:
		return []advice.Finding{{
			Code: codeGroupInvalid, Severity: advice.Critical,
			Message: fmt.Sprintf("Instance group %s may run %d machines, but its volumes are for one machine, and kops refuses more", g.Name, max(g.minSize, g.maxSize)),
			Remedy:  say("Set its minSize and maxSize to 1. For more control-plane machines, add groups with members of their own"),
		}}
	case g.minSize == 0, g.maxSize == 0:
		return []advice.Finding{{
			Code: codeGroupEmpty, Severity: advice.Warning,
			Message: fmt.Sprintf("Instance group %s may run no machine, which leaves %s down", g.Name, m.describe(g)),
			Remedy:  say("Set its minSize and maxSize to 1"),
		}}
	}
	return nil
}

func (m *Manifest) clusterRisks(c Cluster) []advice.Finding {
	var findings []advice.Finding
	add := func(f advice.Finding) {
		f.Cluster = c.Name
		findings = append(findings, f)
	}
	size := len(c.Members)
	if size%2 == 0 {
		add(advice.Finding{
			Code: codeEvenMembers, Severity: advice.Critical,
			Message: fmt.Sprintf("%s has %d members, and kops accepts only an odd number", c.Name, size),
			Remedy:  say("Add or drop members in pairs"),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(m.defined)) {
		if m.defined[name].controlPlane && m.member(c.Name, name).node == nil {
			add(advice.Finding{
				Code: codeGroupWithoutMember, Severity: advice.Critical,
				Message: fmt.Sprintf("Control-plane group %s has no member in %s, which kops refuses", name, c.Name),
				Remedy:  say("Add the member, or take the group out of the manifests too"),
			})
		}
	}
	groups := seq.Map(c.Members, func(member Member) *Group { return member.Group })
	switch zone, count := largestZone(groups); {
	case size == 1:
		add(advice.Finding{
			Code: codeSingleMember, Severity: advice.Warning,
			Message: c.Name + " has one member: it stops whenever that machine does",
			Remedy:  say("Run three members in three zones"),
		})
	case count > c.Tolerance() && size > 2:
		add(advice.Finding{
			Code: advice.CodeZoneRisk, Severity: advice.Warning,
			Message: fmt.Sprintf("%s loses quorum with zone %s: %d of its %d members are there, and it can lose %d", c.Name, zone, count, size, c.Tolerance()),
			Remedy:  say("Spread the members over at least three zones"),
		})
	}
	return findings
}

func countZones(groups []*Group) map[string]int {
	counts := map[string]int{}
	for _, g := range groups {
		if g.Zone != "" {
			counts[g.Zone]++
		}
	}
	return counts
}

func largestZone(groups []*Group) (zone string, count int) {
	counts := countZones(groups)
	for _, z := range slices.Sorted(maps.Keys(counts)) {
		if counts[z] > count {
			zone, count = z, counts[z]
		}
	}
	return zone, count
}

func (m *Manifest) sharedZones() []string {
	counts := countZones(m.Groups)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(z string) bool { return counts[z] < 2 })
}

// memberNames returns what etcd calls a group's members.
func (m *Manifest) memberNames(g *Group) []string {
	var names []string
	for _, c := range m.Clusters {
		if member := m.member(c.Name, g.Name); member.node != nil {
			names = append(names, MemberName(c.Name, member.Name))
		}
	}
	return names
}

func (m *Manifest) describe(g *Group) string { return strings.Join(m.memberNames(g), ", ") }

func firstCritical(findings []advice.Finding) (advice.Finding, bool) {
	f := find(findings, func(f advice.Finding) bool { return f.Severity == advice.Critical })
	return f, f.Code != ""
}

func say(text string) advice.Remedy { return advice.Remedy{Text: text} }
