package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Plan is the part of a Terraform plan that bears on etcd.
type Plan struct {
	Volumes []Volume
	Groups  []Group
}

// Fate is what a plan does to a resource that exists.
type Fate string

// Every fate but Kept takes a member's data or its machine away.
const (
	Kept     Fate = ""
	Deleted  Fate = "delete"
	Replaced Fate = "replace"
	// Emptied is a group that is scaled to no machines.
	Emptied Fate = "scale to zero"
)

// Resource is what volumes and groups have in common.
type Resource struct {
	// Address is Terraform's name for the resource.
	Address string
	Fate    Fate
	// Owner is the kops cluster, if the resource is tagged with one. Google Cloud
	// labels spell its dots as hyphens.
	Owner string
	// Zone is empty if the plan does not tell.
	Zone string
}

// Volume is the disk of one etcd member.
type Volume struct {
	Resource
	// Cluster and Member are the names in the kops manifest, such as main and a.
	Cluster, Member string
	// Peers are all members of Cluster at the time the volume was tagged.
	Peers []string
}

// Group is a control-plane instance group.
type Group struct {
	Resource
	// Name is the name of the kops InstanceGroup.
	Name string
}

type kind int

const (
	unrelated kind = iota
	awsVolume
	awsGroup
	awsSubnet
	gceVolume
	gceGroup
	gceTemplate
	// opaqueVolume is a disk on a cloud where tags do not give the member's name.
	opaqueVolume
)

func kindOf(resourceType string) kind {
	switch resourceType {
	case "aws_ebs_volume":
		return awsVolume
	case "aws_autoscaling_group":
		return awsGroup
	case "aws_subnet":
		return awsSubnet
	case "google_compute_disk":
		return gceVolume
	case "google_compute_instance_group_manager":
		return gceGroup
	case "google_compute_instance_template":
		return gceTemplate
	case "hcloud_volume", "digitalocean_volume", "scaleway_instance_volume", "scaleway_block_volume", "linode_volume", "azurerm_managed_disk":
		return opaqueVolume
	}
	return unrelated
}

// attributes are a resource's values, whose shape only its provider knows.
type attributes map[string]any

func object(v any) attributes {
	m, _ := v.(map[string]any)
	return m
}

func (a attributes) text(key string) string {
	s, _ := a[key].(string)
	return s
}

func (a attributes) list(key string) []any {
	l, _ := a[key].([]any)
	return l
}

// tags gathers the forms in which providers keep them.
func (a attributes) tags() attributes {
	tags := attributes{}
	for _, key := range []string{"tags_all", "tags", "labels"} {
		maps.Copy(tags, object(a[key]))
	}
	for _, block := range slices.Concat(a.list("tag"), a.list("tags")) {
		tags[object(block).text("key")] = object(block)["value"]
	}
	return tags
}

type resource struct {
	address string
	kind    kind
	fate    Fate
	values  attributes
}

// resources collects a plan's relevant resources in whatever order they come.
type resources struct{ changed, prior []resource }

func (rs *resources) addChange(c *tfjson.ResourceChange) error {
	before, after := object(c.Change.Before), object(c.Change.After)
	r := resource{address: c.Address, kind: kindOf(c.Type), values: before}
	switch actions := c.Change.Actions; {
	case actions.Replace():
		r.fate = Replaced
	case slices.Contains(actions, tfjson.ActionDelete):
		r.fate = Deleted
	case actions.Update() && scalesToZero(before, after):
		r.fate = Emptied
	}
	if before == nil {
		if r.fate != Kept {
			return fmt.Errorf("%q is destroyed, but the plan does not say what it was", c.Address)
		}
		r.values = after
	}
	rs.changed = append(rs.changed, r)
	return nil
}

func scalesToZero(before, after attributes) bool {
	return slices.ContainsFunc([]string{"max_size", "desired_capacity", "target_size"}, func(size string) bool {
		return fmt.Sprint(after[size]) == "0" && fmt.Sprint(before[size]) != "0" // a number, or text
	})
}

func (rs *resources) plan() (*Plan, error) {
	all, changed := rs.changed, map[string]bool{}
	for _, r := range rs.changed {
		changed[r.address] = true
	}
	for _, r := range rs.prior {
		if !changed[r.address] {
			all = append(all, r)
		}
	}
	// Groups refer to subnets by ID, and to templates by link.
	referred := map[string]attributes{}
	for _, r := range all {
		if id := cmp.Or(r.values.text("self_link"), r.values.text("id")); id != "" {
			referred[id] = r.values
		}
	}

	plan := &Plan{}
	for _, r := range all {
		switch r.kind {
		case awsVolume, gceVolume:
			plan.Volumes = append(plan.Volumes, r.volumes()...)
		case awsGroup, gceGroup:
			if group, ok := r.group(referred); ok {
				plan.Groups = append(plan.Groups, group)
			}
		case opaqueVolume:
			if r.fate != Kept && strings.Contains(r.address+r.values.text("name"), "etcd") {
				return nil, fmt.Errorf("the plan would %s %q, but only AWS and Google Cloud volumes can be traced to a member; use quorate check destroy with the machine's name", r.fate, r.address)
			}
		case unrelated, awsSubnet, gceTemplate:
		}
	}
	return plan, nil
}

func (r resource) common(tags attributes) Resource {
	return Resource{
		Address: r.address,
		Fate:    r.fate,
		Owner:   cmp.Or(tags.text("KubernetesCluster"), tags.text("k8s-io-cluster-name")),
		Zone:    cmp.Or(r.values.text("availability_zone"), r.values.text("zone")),
	}
}

// volumes reads tags of the form k8s.io/etcd/main = a/a,b,c.
func (r resource) volumes() []Volume {
	prefix := "k8s.io/etcd/"
	if r.kind == gceVolume {
		prefix = "k8s-io-etcd-"
	}
	var volumes []Volume
	tags := r.values.tags()
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		cluster, ok := strings.CutPrefix(key, prefix)
		if !ok {
			continue
		}
		value := tags.text(key)
		if r.kind == gceVolume {
			value = unescapeLabel(value)
		}
		member, peers, _ := strings.Cut(value, "/")
		volumes = append(volumes, Volume{r.common(tags), cluster, member, strings.FieldsFunc(peers, func(c rune) bool { return c == ',' })})
	}
	return volumes
}

// unescapeLabel undoes kops's URL escaping with "-" in the place of "%".
func unescapeLabel(label string) string {
	if value, err := url.PathUnescape(strings.ReplaceAll(label, "-", "%")); err == nil {
		return value
	}
	return label
}

func (r resource) group(referred map[string]attributes) (Group, bool) {
	tags := r.values.tags()
	for _, version := range r.values.list("version") {
		maps.Copy(tags, referred[object(version).text("instance_template")].tags())
	}
	g := Group{r.common(tags), cmp.Or(tags.text("kops.k8s.io/instancegroup"), tags.text("k8s-io-instance-group"))}
	if g.Name == "" {
		g.Name, _, _ = strings.Cut(r.values.text("name"), ".masters.")
	}
	if zones := r.values.list("availability_zones"); len(zones) == 1 {
		g.Zone, _ = zones[0].(string)
	} else if subnets := r.values.list("vpc_zone_identifier"); len(subnets) == 1 {
		id, _ := subnets[0].(string)
		g.Zone = referred[id].text("availability_zone")
	}
	for _, role := range []string{"control-plane", "master", "etcd"} {
		if tags["k8s.io/role/"+role] != nil || tags["k8s-io-role-"+role] != nil {
			return g, true
		}
	}
	return Group{}, false
}
