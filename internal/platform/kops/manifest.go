package kops

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
)

// Manifest is what one kops cluster's manifests say about etcd.
type Manifest struct {
	// Name is the kops cluster's.
	Name string
	// Clusters are the etcd clusters, in the manifest's order.
	Clusters []Cluster
	// Groups are the groups that members name, in order of first mention.
	Groups []*Group

	cloud   string
	cluster object
	subnets []subnet
	// defined holds every InstanceGroup by name, workers too.
	defined map[string]*Group
	objects []object
	// hadKeysets is set if the input had Keysets, which objects does not.
	hadKeysets bool
}

// Cluster is one etcd cluster of a manifest.
type Cluster struct {
	Name    string
	Members []Member

	node *yaml.Node
}

// Member is an entry of a cluster's etcdMembers.
type Member struct {
	// Name is the name in the manifest. See [MemberName] for the one in etcd.
	Name  string
	Group *Group

	volume volume
	node   *yaml.Node
}

// Group is an instance group. One that holds members is one machine.
type Group struct {
	Name string
	// Zone is empty if it is not known, or the group spans several.
	Zone string
	// Missing is set if the input has InstanceGroups, but not this one.
	Missing bool

	// object has no root unless the input defines the group. Zone is then a
	// guess from the group's name.
	object         object
	controlPlane   bool
	etcdOnly       bool
	zones, subnets []string
	// minSize and maxSize are read only for a group that holds members.
	minSize, maxSize int
}

func (g *Group) isDefined() bool { return g.object.root != nil }

type subnet struct {
	name, zone, cidr string
	node             *yaml.Node
}

// hasGroups reports whether the input has any InstanceGroup.
func (m *Manifest) hasGroups() bool { return len(m.defined) > 0 }

func (m *Manifest) group(name string) *Group {
	return find(m.Groups, func(g *Group) bool { return g.Name == name })
}

// member returns the named group's member of a cluster, or the zero Member.
func (m *Manifest) member(cluster, group string) Member {
	return find(m.etcdCluster(cluster).Members, func(mb Member) bool { return mb.Group.Name == group })
}

func (m *Manifest) etcdCluster(name string) Cluster {
	return find(m.Clusters, func(c Cluster) bool { return c.Name == name })
}

func (m *Manifest) subnet(name string) subnet {
	return find(m.subnets, func(s subnet) bool { return s.name == name })
}

// find returns the first match, or the zero value.
func find[T any](list []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return found
}

func newManifest(source string, objects []object) (*Manifest, error) {
	m := &Manifest{defined: map[string]*Group{}}
	// A Keyset holds private keys, and kops replace fails on one. Nothing keeps it.
	m.objects = slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return o.kind() == "Keyset" })
	m.hadKeysets, objects = len(m.objects) < len(objects), m.objects
	for _, o := range objects {
		if o.kind() != "Cluster" {
			continue
		}
		if first := m.cluster; first.root != nil {
			return nil, o.file.Errorf(o.root, "a second Cluster, %q, after %q at %s:%d: give one cluster's manifests at a time", o.name(), first.name(), first.file.Name, first.root.Line)
		}
		m.cluster = o
	}
	if m.cluster.root == nil {
		return nil, fmt.Errorf("%s: no kops Cluster found; export it with its groups: kops get --name NAME -o yaml", source)
	}
	var r fieldReader
	m.Name = r.name(m.cluster, m.cluster.root, "metadata", "name")
	m.cloud = cloudOf(m.cluster.root)
	for _, n := range r.list(m.cluster, m.cluster.root, subnetsPath(m.cluster.root)...) {
		s := subnet{r.name(m.cluster, n, "name"), r.optional(m.cluster, n, "zone"), document.Text(n, "cidr"), n}
		if isV1alpha1(m.cluster.root) {
			s.zone = s.name
		}
		m.subnets = append(m.subnets, s)
	}
	for _, o := range objects {
		if o.kind() != "Cluster" {
			m.checkLabel(&r, o)
		}
		if o.kind() == "InstanceGroup" {
			m.readGroup(&r, o)
		}
	}
	for _, n := range r.list(m.cluster, m.cluster.root, "spec", "etcdClusters") {
		m.readCluster(&r, n)
	}
	for _, g := range m.Groups {
		g.minSize = r.number(g.object, g.object.root, 1, "spec", "minSize")
		g.maxSize = r.number(g.object, g.object.root, 1, "spec", "maxSize")
	}
	if len(m.Clusters) == 0 {
		r.fail(m.cluster, m.cluster.root, "the Cluster has no spec.etcdClusters")
	}
	if r.err != nil {
		return nil, r.err
	}
	return m, nil
}

func isV1alpha1(root *yaml.Node) bool {
	return strings.HasSuffix(document.Text(root, "apiVersion"), "/v1alpha1")
}

// subnetsPath goes by what is there, since each API version moved the list.
func subnetsPath(cluster *yaml.Node) []string {
	switch {
	case document.Field(cluster, "spec", "networking", "subnets") != nil:
		return []string{"spec", "networking", "subnets"}
	case isV1alpha1(cluster):
		return []string{"spec", "zones"}
	}
	return []string{"spec", "subnets"}
}

// cloudOf reads a name up to v1alpha2, and an object with one key from v1alpha3.
func cloudOf(cluster *yaml.Node) string {
	provider := document.Field(cluster, "spec", "cloudProvider")
	for key := range document.Fields(provider) {
		return strings.ToLower(key.Value)
	}
	return strings.ToLower(document.Text(provider))
}

// checkLabel refuses an object of another kops cluster.
func (m *Manifest) checkLabel(r *fieldReader, o object) {
	for _, path := range [][]string{{"metadata"}, {"metadata", "labels"}} {
		if field := document.Field(o.root, path...); field != nil && field.Kind != yaml.MappingNode {
			r.fail(o, field, "%s must be a mapping", fieldName(path))
		}
	}
	if owner := r.optional(o, o.root, "metadata", "labels", clusterLabel); owner != "" && !strings.EqualFold(owner, m.Name) {
		r.fail(o, o.root, "%s %q belongs to the cluster %q, not to %q", o.kind(), o.name(), owner, m.Name)
	}
}

func (m *Manifest) readGroup(r *fieldReader, o object) {
	g := &Group{Name: r.name(o, o.root, "metadata", "name"), object: o}
	if first := m.defined[g.Name]; first != nil {
		r.fail(o, o.root, "InstanceGroup %q is also defined at %s:%d", g.Name, first.object.file.Name, first.object.root.Line)
	}
	m.defined[g.Name] = g

	for role := range strings.SplitSeq(r.optional(o, o.root, "spec", "role"), ",") {
		switch strings.ToLower(strings.ReplaceAll(strings.TrimSpace(role), "-", "")) {
		case "master", "masters", "controlplane":
			g.controlPlane = true
		case "etcd":
			g.etcdOnly = true
		}
	}
	for _, n := range r.list(o, o.root, "spec", "zones") {
		g.zones = append(g.zones, r.name(o, n))
	}
	for _, n := range r.list(o, o.root, "spec", "subnets") {
		name := r.name(o, n)
		g.subnets = append(g.subnets, name)
		if zone := m.subnet(name).zone; zone != "" {
			g.zones = append(g.zones, zone)
		}
	}
	slices.Sort(g.zones)
	if g.zones = slices.Compact(g.zones); len(g.zones) == 1 {
		g.Zone = g.zones[0]
	}
}

func (m *Manifest) readCluster(r *fieldReader, node *yaml.Node) {
	o := m.cluster
	c := Cluster{Name: r.name(o, node, "name"), node: node}
	if _, ok := portsOf(c.Name); !ok {
		r.fail(o, node, "unknown etcd cluster %q: kops has main, events, cilium and leases", c.Name)
	}
	if m.etcdCluster(c.Name).Name != "" {
		r.fail(o, node, "etcd cluster %q is listed twice", c.Name)
	}
	entries := r.list(o, node, "etcdMembers")
	if len(entries) == 0 || len(entries) > maxMembers {
		r.fail(o, node, "etcd cluster %q has %d etcdMembers: it needs between 1 and %d", c.Name, len(entries), maxMembers)
		return
	}
	for _, n := range entries {
		member := Member{Name: r.name(o, n, "name"), volume: m.readVolume(r, n), node: n}
		if isV1alpha1(o.root) && document.Field(n, "instanceGroup") == nil {
			member.Group = m.mention("master-" + r.name(o, n, "zone"))
		} else {
			member.Group = m.mention(r.name(o, n, "instanceGroup"))
		}
		for name := range m.defined {
			if member.Group.Missing && strings.EqualFold(name, member.Group.Name) {
				r.fail(o, n, "instance group %q is defined as %q: to kops, case matters", member.Group.Name, name)
			}
		}
		for _, other := range c.Members {
			if strings.EqualFold(other.Name, member.Name) {
				r.fail(o, n, "etcd cluster %q has two members named %q", c.Name, member.Name)
			} else if other.Group == member.Group {
				r.fail(o, n, "members %q and %q of %q share the instance group %q: each needs its own", other.Name, member.Name, c.Name, member.Group.Name)
			}
		}
		c.Members = append(c.Members, member)
	}
	m.Clusters = append(m.Clusters, c)
}

// maxMembers is far above any real cluster, and bounds the work on a file.
const maxMembers = 99

// mention returns the group that a member names.
func (m *Manifest) mention(name string) *Group {
	if g := m.group(name); g != nil {
		return g
	}
	g := m.defined[name]
	if g == nil {
		g = &Group{Name: name, Missing: m.hasGroups()}
		// kops names control-plane groups after their zone.
		for _, s := range m.subnets {
			if len(s.zone) > len(g.Zone) && strings.Contains("-"+name+"-", "-"+s.zone+"-") {
				g.Zone = s.zone
			}
		}
	}
	m.Groups = append(m.Groups, g)
	return g
}
