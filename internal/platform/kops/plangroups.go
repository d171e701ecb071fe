package kops

import (
	"maps"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops/terraform"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// weighGroup records one changed group. Its machine holds a member of every etcd
// cluster, so a yes takes them all.
func (t *tracer) weighGroup(g terraform.Group) {
	candidates, byVolumes := t.candidates(g)
	members := t.membersOf(g, candidates)
	if len(members) > 0 {
		t.weigh(g.Resource, "group", members)
		return
	}
	if unseen := find(t.volumes, func(v terraform.Volume) bool { return !v.New && !t.seen(v.Cluster) }); unseen.Cluster != "" {
		t.untraceable(g.Resource, unseen.Cluster)
		return
	}
	guessed := slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool {
		unplaced := func(m *membership.MemberState) bool { return m.Machine == nil }
		return v.Group == "" && (v.Zone == g.Zone || v.Zone == "") && slices.ContainsFunc(t.listed(etcdName(v)), unplaced)
	})
	if guessed && byVolumes {
		t.unclear = append(t.unclear, unclearChange{Resource: g.Resource})
		return
	}
	if t.weigh(g.Resource, "group", nil); guessed {
		t.note("This is a guess from names: the machine of %s could have attached another member's volume in its zone. Give --platform kops to check against the Nodes.", g.Name)
	}
}

// membersOf returns the listed members that a group's machine holds, or may hold.
func (t *tracer) membersOf(g terraform.Group, candidates []string) []*membership.MemberState {
	// A group has two Nodes while that of a replaced machine lingers.
	machines := seq.Filter(t.view.Machines(), func(m *membership.Machine) bool { return m.IsCalled(g.Name) })
	there := t.membersAt(g.IPs)
	return t.members(func(m *membership.MemberState) bool {
		switch {
		case slices.Contains(there, m):
			return true
		case len(machines) > 0 && m.Machine != nil:
			return slices.Contains(machines, m.Machine)
		}
		return slices.Contains(candidates, t.shortName(m))
	})
}

// shortName is a member's name as a manifest has it.
func (t *tracer) shortName(m *membership.MemberState) string {
	name, _ := identity(m.Member)
	if v := find(t.volumes, func(v terraform.Volume) bool { return strings.EqualFold(v.EtcdName, name) }); v.EtcdName != "" {
		return strings.ToLower(v.Member)
	}
	_, short := splitMemberName(strings.ToLower(name))
	return short
}

// candidates returns the short names of the members that a group may hold. On most
// clouds nothing in a plan links the two, so this goes by zone and by kops's habit of
// ending a group's name with its member's. What stays unclear stays a candidate.
// byVolumes is set if only the volumes that go with the group ruled the others out.
func (t *tracer) candidates(g terraform.Group) (names []string, byVolumes bool) {
	zones := t.memberZones()
	if slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool { return v.Group != "" }) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(zones)), func(name string) bool {
			v := find(t.volumes, func(v terraform.Volume) bool { return strings.EqualFold(v.Member, name) })
			return v.Group != "" && !strings.EqualFold(v.Group, g.Name)
		}), false
	}
	inZone := func(g terraform.Group) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(zones)), func(name string) bool {
			return g.Zone != "" && zones[name] != "" && zones[name] != g.Zone
		})
	}
	names = inZone(g)
	if own := namesake(g.Name, names); own != "" {
		return []string{own}, false
	}
	rivals := 0
	for _, other := range seq.Filter(t.groups, func(other terraform.Group) bool { return !other.New }) {
		if taken := namesake(other.Name, inZone(other)); taken != "" {
			names = slices.DeleteFunc(names, func(name string) bool { return name == taken })
		} else if other.Fate != terraform.Kept && (other.Zone == g.Zone || other.Zone == "" || g.Zone == "") {
			rivals++
		}
	}
	// Groups that go together with enough volumes are taken to be theirs.
	doomed := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool { return strings.EqualFold(v.Member, name) && v.Fate.Destroys() })
	})
	if len(doomed) >= rivals {
		return doomed, len(doomed) < len(names)
	}
	return names, false
}

// memberZones holds every short name in the tags or in etcd, with its zone if a
// volume gives it.
func (t *tracer) memberZones() map[string]string {
	zones := map[string]string{}
	for _, c := range t.view.Clusters {
		for _, m := range c.Members {
			zones[t.shortName(m)] = ""
		}
	}
	for _, v := range t.volumes {
		for _, peer := range v.Peers {
			zones[strings.ToLower(peer)] = ""
		}
	}
	for _, v := range t.volumes {
		zones[strings.ToLower(v.Member)] = v.Zone
	}
	return zones
}

// namesake returns the longest of the members whose name ends the group's, after a
// hyphen or a region's digit: a for master-us-east-1a, but never 1 for cp-11.
func namesake(group string, members []string) (found string) {
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	for _, member := range members {
		end := strings.TrimPrefix(member, "etcd-") // kops puts it before a bare number
		rest, ok := strings.CutSuffix(strings.ToLower(group), end)
		if !ok || end == "" || len(member) <= len(found) {
			continue
		}
		if rest == "" || strings.HasSuffix(rest, "-") || isDigit(rest[len(rest)-1]) && !isDigit(end[0]) {
			found = member
		}
	}
	return found
}
