package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

type resource struct {
	Resource
	values attributes
}

// resources collects a plan's relevant resources in whatever order they come.
type resources struct {
	changed, prior []resource
	invoked        []Resource
}

func (rs *resources) addChange(c *tfjson.ResourceChange) error {
	before, after := object(c.Change.Before), object(c.Change.After)
	r := resource{Resource{Address: c.Address, Type: c.Type, Fate: fateOf(c.Change.Actions)}, before}
	switch t := typeOf(c.Type); {
	case t.kind == unknown:
		r.IPs, r.values = before.ips(), nil // there may be very many of these
	case before == nil && r.Fate != Kept:
		return fmt.Errorf("%q is changed or destroyed, but the plan does not say what it was", c.Address)
	case before == nil:
		r.New, r.values = true, after
	case t.kind != referent && c.Change.Actions.Update() && after != nil:
		r.Fate, r.Fields = t.weighUpdate(before, after, object(c.Change.AfterUnknown))
	}
	rs.changed = append(rs.changed, r)
	return nil
}

// all returns the resources that have a change, then those that only the state has.
func (rs *resources) all() []resource {
	all, changed := rs.changed, map[string]bool{}
	for _, r := range rs.changed {
		changed[r.Address] = true
	}
	for _, r := range rs.prior {
		if !changed[r.Address] {
			all = append(all, r)
		}
	}
	return all
}

func (rs *resources) plan() *Plan {
	all := rs.all()
	// Groups refer to subnets by ID, and to templates by ID or link.
	referred := map[string]attributes{}
	etcdVolumeTypes := map[string]bool{}
	for _, r := range all {
		switch t := typeOf(r.Type); t.kind {
		case referent:
			for _, key := range []string{"id", "self_link", "self_link_unique"} {
				referred[r.values.text(key)] = r.values
			}
		case volume:
			etcdVolumeTypes[r.Type] = etcdVolumeTypes[r.Type] || len(t.identify(r.values)) > 0
		case unknown, bystander, group:
		}
	}
	delete(referred, "")

	plan := &Plan{Unknown: rs.invoked}
	for _, r := range all {
		understood := true
		switch t := typeOf(r.Type); t.kind {
		case volume:
			found := r.volumes(t)
			plan.Volumes = append(plan.Volumes, found...)
			// Where etcd's disks are found by their tags, one without them is somebody else's.
			understood = len(found) > 0 || etcdVolumeTypes[r.Type] && !strings.Contains(r.Address+r.values.text("name"), "etcd")
		case group:
			g, role := r.group(t, referred)
			if role == controlPlane {
				plan.Groups = append(plan.Groups, g)
			}
			understood, r.IPs = role != noRole, g.IPs
		case unknown:
			understood = false
		case bystander, referent:
		}
		if !understood && r.Fate != Kept {
			plan.Unknown = append(plan.Unknown, r.Resource)
		}
	}
	return plan
}

func (r resource) common(tags map[string]string) Resource {
	common := r.Resource
	common.Owner, common.IPs = ownerOf(tags), r.values.ips()
	common.Zone = cmp.Or(r.values.text("availability_zone"), r.values.text("zone"))
	return common
}

func (r resource) volumes(t resourceType) []Volume {
	volumes := t.identify(r.values)
	for i := range volumes {
		volumes[i].Resource = r.common(r.values.tags())
	}
	return volumes
}

func (r resource) group(t resourceType, referred map[string]attributes) (Group, role) {
	tags := r.values.tags()
	for _, version := range r.values.list("version") {
		maps.Copy(tags, referred[object(version).text("instance_template")].tags())
	}
	g := Group{r.common(tags), groupOf(tags)}
	if g.Name == "" {
		g.Name, _, _ = strings.Cut(r.values.text("name"), ".masters.")
	}
	subnet := referred[r.values.only(t.subnets)]
	// Spotinst may write ZONE:SUBNET.
	zone, _, _ := strings.Cut(r.values.only("availability_zones"), ":")
	g.Zone = cmp.Or(g.Zone, zone, r.values.only("zones"), subnet.text("availability_zone"))
	return g, roleOf(tags)
}
