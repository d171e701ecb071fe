package kops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// Edit is the difference that two manifests of one cluster make to etcd.
type Edit struct {
	Old, New *Manifest
	// Leaving holds the groups of Old that lose a member or its volume, and
	// Joining those of New that start with empty volumes. A group that is rebuilt
	// is in both.
	Leaving, Joining []*Group

	// hazards are cured by staging the edit, and faults only by changing it.
	hazards, faults []advice.Finding
}

// Compare works out what going from one manifest to the other does to etcd.
func Compare(from, to *Manifest) (*Edit, error) {
	if !strings.EqualFold(from.Name, to.Name) {
		return nil, fmt.Errorf("the manifests are of two clusters, %s and %s", from.Name, to.Name)
	}
	e := &Edit{Old: from, New: to, faults: to.Risks()}
	for _, c := range from.Clusters {
		e.compareCluster(c)
	}
	for _, g := range from.Groups {
		if hazard, ok := e.hazard(g); ok {
			e.Leaving, e.hazards = append(e.Leaving, g), append(e.hazards, hazard)
		} else {
			e.compareStaying(g)
		}
	}
	e.faults = append(e.faults, e.unclear()...)
	for _, g := range to.Groups {
		if before := from.group(g.Name); before == nil || slices.Contains(e.Leaving, before) {
			e.Joining = append(e.Joining, g)
		}
	}
	if len(from.Groups) == 1 && len(to.Groups) > 1 {
		e.faults = append(e.faults, advice.Finding{
			Code: codeGrowFromOne, Severity: advice.Warning,
			Message: "etcd-manager adds the second member as a voter: writes stop until it has started, and stay stopped if it fails",
			Remedy:  advice.Remedy{Text: "Take a backup first", Commands: []string{"quorate snapshot main.db --cluster main"}},
		})
	}
	return e, nil
}

// Findings returns what stands against the edit, then the risks of its result.
func (e *Edit) Findings() []advice.Finding { return slices.Concat(e.hazards, e.faults) }

// Safe reports whether the edit can be applied in one go. One that takes a member
// away never can: kops removes no member before it destroys the machine.
func (e *Edit) Safe() bool {
	_, critical := firstCritical(e.Findings())
	return !critical
}

// Refusal is the case against applying in one go an edit that takes members away.
func (e *Edit) Refusal(remedy advice.Remedy) *advice.Refusal {
	r := &advice.Refusal{
		Outcome: advice.Refused, Code: e.hazards[0].Code, Remedy: remedy,
		Summary: "applied in one go, this edit would destroy members that etcd still lists",
	}
	for _, c := range e.Old.Clusters {
		size := len(c.Members)
		left := len(slices.DeleteFunc(slices.Clone(c.Members), func(m Member) bool { return slices.Contains(e.Leaving, m.Group) }))
		result := "with quorum lost"
		if tally := (membership.Tally{Voters: size, Healthy: left}); tally.HasMajority() {
			result = fmt.Sprintf("able to lose %d more", tally.Tolerance())
		}
		r.Details = append(r.Details, fmt.Sprintf("%s would be down to %d of its %d members, %s", c.Name, left, size, result))
	}
	return r
}

func (e *Edit) compareCluster(before Cluster) {
	after := e.New.etcdCluster(before.Name)
	if after.Name == "" {
		e.faults = append(e.faults, advice.Finding{
			Code: codeClusterDropped, Severity: advice.Critical, Cluster: before.Name,
			Message: "The edit drops the etcd cluster " + before.Name + ", which kops refuses",
			Remedy:  say("Keep it in spec.etcdClusters"),
		})
	}
	for _, was := range before.Members {
		if now := find(after.Members, func(m Member) bool { return m.Name == was.Name }); now.node != nil && now.Group.Name != was.Group.Name {
			e.faults = append(e.faults, advice.Finding{
				Code: codeMemberRegrouped, Severity: advice.Critical, Cluster: before.Name,
				Message: fmt.Sprintf("Member %s of %s moves from group %s to %s, which kops refuses", was.Name, before.Name, was.Group.Name, now.Group.Name),
				Remedy:  say(fmt.Sprintf("Give the member of %s a name that the old manifest does not use; it can then replace the old member", now.Group.Name)),
			})
		}
	}
}

// compareStaying weighs what the edit does to a group that keeps its members.
func (e *Edit) compareStaying(g *Group) {
	if after := e.New.group(g.Name); after != nil && e.New.runsNoMachine(after) && !e.Old.runsNoMachine(g) {
		e.faults = append(e.faults, advice.Finding{
			Code: codeGroupEmptied, Severity: advice.Critical,
			Message: fmt.Sprintf("The edit scales %s to zero, which stops %s while still listed", g.Name, e.Old.describe(g)),
			Remedy:  say("Keep its minSize and maxSize at 1. To remove the machine, delete the group and its members from the manifests"),
		})
	}
	for _, c := range e.New.Clusters {
		was, now := e.Old.member(c.Name, g.Name), e.New.member(c.Name, g.Name)
		if change := e.volumeChange(was, now, inPlaceByTerraform); was.node != nil && change.what != "" {
			e.faults = append(e.faults, advice.Finding{
				Code: codeNeedsTerraform, Severity: advice.Warning, Cluster: c.Name,
				Message: fmt.Sprintf("The edit changes %s of %s. Terraform does that in place, but kops update cluster --yes refuses", change.what, MemberName(c.Name, was.Name)),
				Remedy:  say("Without Terraform, first make the same change to the disk at your cloud provider"),
			})
		}
	}
}

// runsNoMachine goes by minSize too, except on AWS, where a lower minimum ends no machine.
func (m *Manifest) runsNoMachine(g *Group) bool {
	return g.maxSize == 0 || g.minSize == 0 && m.cloud != "aws"
}

// hazard says how the edit takes a member away from one of the old groups.
func (e *Edit) hazard(g *Group) (advice.Finding, bool) {
	f := advice.Finding{Code: codeVolumeReplaced, Severity: advice.Critical, Remedy: say("Apply the edit in stages, each of which removes the member first")}
	after := e.New.group(g.Name)
	for _, c := range e.New.Clusters {
		was, now := e.Old.member(c.Name, g.Name), e.New.member(c.Name, g.Name)
		switch replacing := e.volumeChange(was, now, newVolume); {
		case was.node == nil:
			continue
		case was.Name != now.Name:
			f.Code = codeMemberDropped
			f.Message = fmt.Sprintf("The edit drops the members of %s (%s), which etcd would still list", g.Name, e.Old.describe(g))
		case g.isDefined() && after.isDefined() && after.Zone != "" && g.Zone != after.Zone:
			f.Message = fmt.Sprintf("%s moves from %s to %s. A volume cannot change zone, so %s would lose their data while still listed", g.Name, g.Zone, after.Zone, e.Old.describe(g))
		case replacing.what != "":
			f.Message = fmt.Sprintf("The edit changes %s of %s. That needs a new, empty volume, while the member is still listed", replacing.what, MemberName(c.Name, was.Name))
		default:
			continue
		}
		return f, true
	}
	return f, false
}
