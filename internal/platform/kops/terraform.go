package kops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/terraform"
)

// CheckPlan says whether a Terraform plan spares the volumes and groups of every
// member that is still listed. It traces resources to members, and leaves the
// judgement of each to [membership.View.CheckDestroy].
func CheckPlan(plan *terraform.Plan, view *membership.View) membership.Verdict {
	if verdict := view.CheckDestroy(nil); len(verdict.Refusals) > 0 {
		return verdict
	}
	if len(plan.Volumes)+len(plan.Groups) == 0 {
		return membership.Verdict{Notes: []string{"The plan has no etcd volume or control-plane group of kops, so it destroys none."}}
	}
	t := newTracer(plan, view)
	if refusal := t.wrongCluster(plan); refusal != nil {
		return membership.Verdict{Refusals: membership.Refusals{refusal}}
	}
	for _, v := range t.volumes {
		switch {
		case v.Fate == terraform.Kept:
		case v.Member == "" || !t.seen(v.Cluster):
			t.untraceable(v)
		default:
			t.weigh(v.Resource, "volume", t.listed(v.Cluster, v.Member))
		}
	}
	for _, g := range t.groups {
		if g.Fate != terraform.Kept {
			t.weigh(g.Resource, "group", t.membersOf(g))
		}
	}
	if len(t.verdict.Refusals) > 0 {
		t.verdict.Notes = nil
	} else if len(t.verdict.Notes) == 0 {
		t.verdict.Notes = []string{"The plan destroys no etcd volume or control-plane group."}
	}
	return t.verdict
}

// tracer holds the part of a plan that belongs to the observed control plane.
type tracer struct {
	view    *membership.View
	owner   string
	volumes []terraform.Volume
	groups  []terraform.Group
	verdict membership.Verdict
}

func newTracer(plan *terraform.Plan, view *membership.View) *tracer {
	t := &tracer{view: view}
	for _, c := range view.Clusters {
		for _, m := range c.Members {
			_, owner := identity(m.Member)
			t.owner = cmp.Or(t.owner, owner)
		}
	}
	// Nearly every kops cluster has members a, b and c: its name tells them apart.
	foreign := func(r terraform.Resource) bool {
		label := func(name string) string { return strings.ReplaceAll(strings.ToLower(name), ".", "-") }
		return t.owner != "" && r.Owner != "" && label(r.Owner) != label(t.owner)
	}
	t.volumes = slices.DeleteFunc(slices.Clone(plan.Volumes), func(v terraform.Volume) bool { return foreign(v.Resource) })
	t.groups = slices.DeleteFunc(slices.Clone(plan.Groups), func(g terraform.Group) bool { return foreign(g.Resource) })
	return t
}

// identity returns a member's name, which one that has not started has only in
// its peer URL, and its kops cluster's if that URL gives it.
func identity(m membership.Member) (name, owner string) {
	for _, raw := range m.PeerURLs {
		endpoint, _ := layout.ParseEndpoint(raw)
		if name, owner, ok := splitHost(endpoint.Host); ok {
			return cmp.Or(m.Name, name), owner
		}
	}
	return m.Name, ""
}

// listed returns the members that a manifest's name stands for. It looks in every
// cluster, since one that is reached by --endpoints is always called main.
func (t *tracer) listed(cluster, member string) []*membership.MemberState {
	var found []*membership.MemberState
	for _, c := range t.view.Clusters {
		for _, m := range c.Members {
			if name, _ := identity(m.Member); strings.EqualFold(name, MemberName(cluster, member)) {
				found = append(found, m)
			}
		}
	}
	return found
}

// seen reports whether any name in the tags of a cluster's volumes is listed.
func (t *tracer) seen(cluster string) bool {
	return slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool {
		return v.Cluster == cluster && slices.ContainsFunc(append([]string{v.Member}, v.Peers...), func(name string) bool {
			return len(t.listed(cluster, name)) > 0
		})
	})
}

func (t *tracer) wrongCluster(plan *terraform.Plan) *membership.Refusal {
	r := &membership.Refusal{
		Outcome: membership.Failed, Code: codeWrongCluster,
		Remedy: advice("Point quorate at the control plane that the plan is for"),
	}
	switch {
	case len(t.volumes)+len(t.groups) == 0:
		owners := map[string]bool{}
		for _, v := range plan.Volumes {
			owners[v.Owner] = true
		}
		for _, g := range plan.Groups {
			owners[g.Owner] = true
		}
		r.Summary = fmt.Sprintf("this is the wrong cluster: the plan is for %s, and these members are of %s", strings.Join(slices.Sorted(maps.Keys(owners)), ", "), t.owner)
	case len(t.volumes) > 0 && !slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool { return t.seen(v.Cluster) }):
		r.Summary = "this is the wrong cluster: none of the member names in the plan's volume tags is listed"
		var tagged, listed []string
		for _, v := range t.volumes {
			tagged = append(tagged, MemberName(v.Cluster, v.Member))
		}
		for _, c := range t.view.Clusters {
			for _, m := range c.Members {
				listed = append(listed, m.Label())
			}
		}
		r.Details = []string{"The volumes are for " + strings.Join(tagged, ", "), "The members are " + strings.Join(listed, ", ")}
	default:
		return nil
	}
	return r
}

func (t *tracer) untraceable(v terraform.Volume) {
	t.verdict.Refusals = append(t.verdict.Refusals, &membership.Refusal{
		Outcome: membership.Failed, Code: codeUntraceable,
		Summary: fmt.Sprintf("cannot tell whether the member of %s is still listed", v.Address),
		Details: []string{fmt.Sprintf("The plan would %s it, and no etcd cluster that quorate reached fits its tag for %s", v.Fate, v.Cluster)},
		Remedy:  advice("Reach every etcd cluster, with --platform kops or with -f and the kops manifests"),
	})
}

// weigh records one doomed resource. A machine's resources share one refusal.
func (t *tracer) weigh(r terraform.Resource, kind string, members []*membership.MemberState) {
	if len(members) == 0 {
		t.verdict.Notes = append(t.verdict.Notes, fmt.Sprintf("%s (%s) holds no listed member.", r.Address, r.Fate))
	}
	for _, m := range members {
		for _, refusal := range t.view.CheckDestroy([]string{m.ID.String()}).Refusals {
			if same := find(t.verdict.Refusals, func(old *membership.Refusal) bool { return old.Member == refusal.Member }); same != nil {
				refusal = same
			} else {
				refusal.Summary = fmt.Sprintf("the plan would destroy the %s of %s, which is still a member of %s", kind, m.Label(), m.Ref().Cluster)
				refusal.Details = nil
				t.verdict.Refusals = append(t.verdict.Refusals, refusal)
			}
			if detail := fmt.Sprintf("%s: %s", r.Address, r.Fate); !slices.Contains(refusal.Details, detail) {
				refusal.Details = append(refusal.Details, detail)
			}
		}
	}
}

// membersOf returns the listed members that a group's machine holds, or may hold.
func (t *tracer) membersOf(g terraform.Group) []*membership.MemberState {
	var members []*membership.MemberState
	machine, candidates := t.view.Inventory.Machine(g.Name), t.candidates(g)
	for _, c := range t.view.Clusters {
		for _, m := range c.Members {
			switch {
			case machine != nil && m.Machine == machine:
				members = append(members, m)
			case machine != nil && m.Machine != nil: // it is known to be elsewhere
			case slices.Contains(candidates, shortName(m)):
				members = append(members, m)
			}
		}
	}
	return members
}

// shortName is a member's name as a manifest has it.
func shortName(m *membership.MemberState) string {
	name, _ := identity(m.Member)
	_, short := splitMemberName(strings.ToLower(name))
	return short
}

// candidates returns the short names of the members that a group may hold. Nothing
// in a plan links the two, so this goes by zone and by kops's habit of ending a
// group's name with its member's. What stays unclear stays a candidate.
func (t *tracer) candidates(g terraform.Group) []string {
	zones := t.memberZones()
	inZone := func(g terraform.Group) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(zones)), func(name string) bool {
			return g.Zone != "" && zones[name] != "" && zones[name] != g.Zone
		})
	}
	names := inZone(g)
	if own := namesake(g.Name, names); own != "" {
		return []string{own}
	}
	rivals := 0
	for _, other := range t.groups {
		if taken := namesake(other.Name, inZone(other)); taken != "" {
			names = slices.DeleteFunc(names, func(name string) bool { return name == taken })
		} else if other.Fate != terraform.Kept && (other.Zone == g.Zone || other.Zone == "" || g.Zone == "") {
			rivals++
		}
	}
	// Groups that go together with enough volumes are taken to be theirs.
	doomed := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool { return strings.EqualFold(v.Member, name) && v.Fate != terraform.Kept })
	})
	if len(doomed) >= rivals {
		return doomed
	}
	return names
}

// memberZones holds every short name in the tags or in etcd, with its zone if a
// volume gives it.
func (t *tracer) memberZones() map[string]string {
	zones := map[string]string{}
	for _, c := range t.view.Clusters {
		for _, m := range c.Members {
			zones[shortName(m)] = ""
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
