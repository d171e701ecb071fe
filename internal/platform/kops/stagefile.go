package kops

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// build writes the stage as the new manifests with the rest of the edit undone,
// so that every other field and comment of theirs is in every stage.
func (s *Stage) build(last bool) error {
	e := s.edit
	pending := seq.Filter(e.Leaving, func(g *Group) bool { return slices.Contains(s.groups, g) })
	isWaiting := func(group string) bool {
		g := named(e.Joining, group)
		return g != nil && !slices.Contains(s.groups, g)
	}

	cluster := document.Clone(e.New.cluster.root)
	if !last {
		s.restoreMembers(cluster, pending, isWaiting)
		if err := s.restoreSubnets(cluster, pending); err != nil {
			return err
		}
	}
	// kops reads a file in order, and checks each group against the Cluster.
	roots := []*yaml.Node{cluster}
	for _, o := range e.New.objects {
		if o.kind() != "Cluster" && (o.kind() != "InstanceGroup" || !isWaiting(o.name())) {
			roots = append(roots, labelled(o.root, e.New.Name))
		}
	}
	for _, g := range pending {
		switch {
		case !e.New.hasGroups():
		case !g.isDefined():
			return fmt.Errorf("group %s stays for now, but the old manifests do not define it: export them with kops get -o yaml", g.Name)
		default:
			roots = append(roots, labelled(g.object.root, e.New.Name))
		}
	}

	var err error
	if s.YAML, err = encode(roots); err != nil {
		return err
	}
	return s.verify(roots)
}

// labelled returns a copy of an object that names its cluster. kops get adds that
// label, and kops replace fails without it, after it has stored the Cluster.
func labelled(root *yaml.Node, cluster string) *yaml.Node {
	root = document.Clone(root)
	n := root
	for _, key := range []string{"metadata", "labels", clusterLabel} {
		n = document.Ensure(n, key)
	}
	n.Kind, n.Tag, n.Value = yaml.ScalarNode, "!!str", cluster
	return root
}

func (s *Stage) restoreMembers(cluster *yaml.Node, pending []*Group, isWaiting func(string) bool) {
	e := s.edit
	for i, node := range document.Items(cluster, "spec", "etcdClusters") {
		c, list := e.New.Clusters[i], document.Field(node, "etcdMembers")
		list.Content = nil
		for _, member := range c.Members {
			if !isWaiting(member.Group.Name) {
				list.Content = append(list.Content, member.node)
			}
		}
		for _, g := range pending {
			if member := e.Old.member(c.Name, g.Name); member.node != nil {
				list.Content = append(list.Content, member.node)
			}
		}
	}
}

// restoreSubnets keeps the subnets of the groups that have yet to leave, and the
// others in their zones, such as the utility subnet with their NAT gateway.
func (s *Stage) restoreSubnets(cluster *yaml.Node, pending []*Group) error {
	e := s.edit
	list := document.Field(cluster, subnetsPath(cluster)...)
	for _, was := range e.Old.subnets {
		needed := slices.ContainsFunc(pending, func(g *Group) bool {
			return g.Zone == "" || g.Zone == was.zone || slices.Contains(g.subnets, was.name)
		})
		now := e.New.subnet(was.name)
		switch clash := find(e.New.subnets, was.overlaps); {
		case !needed, list == nil, now.node != nil && now.zone == was.zone:
		case now.node != nil:
			return fmt.Errorf("subnet %s moves from %s to %s while a member still needs it: give the new subnet another name", was.name, was.zone, now.zone)
		case clash.node != nil:
			return fmt.Errorf("subnet %s overlaps %s, which a member still needs: give it another cidr", clash.name, was.name)
		default:
			list.Content = append(list.Content, was.node)
		}
	}
	return nil
}

func (s subnet) overlaps(other subnet) bool {
	a, errA := netip.ParsePrefix(s.cidr)
	b, errB := netip.ParsePrefix(other.cidr)
	return errA == nil && errB == nil && a.Overlaps(b)
}

func encode(roots []*yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent() // as kops writes lists
	for _, root := range roots {
		root = document.Clone(root)
		unfold(root)
		doc := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{root}, HeadComment: root.HeadComment, FootComment: root.FootComment}
		root.HeadComment, root.FootComment = "", ""
		// kops takes a file that starts with a brace for one JSON object.
		root.Style &^= yaml.FlowStyle
		if err := encoder.Encode(doc); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// unfold turns folded text into literal text, since the encoder does not fold
// every value back to what it was.
func unfold(n *yaml.Node) {
	if n.Style&yaml.FoldedStyle != 0 {
		n.Style ^= yaml.FoldedStyle | yaml.LiteralStyle
	}
	for _, child := range n.Content {
		unfold(child)
	}
}

// verify reads the stage back. People will feed it to kops and to quorate apply,
// for which a group that went missing here is a member to remove.
func (s *Stage) verify(roots []*yaml.Node) error {
	m, err := Parse(document.File{Name: s.File, Data: s.YAML})
	if err != nil {
		return err
	}
	if !slices.EqualFunc(roots, m.objects, func(root *yaml.Node, o object) bool { return sameValue(root, o.root) }) {
		return errors.New("a value of the manifests cannot be written back unchanged")
	}
	if fault, ok := firstCritical(m.Risks()); ok {
		return errors.New(fault.Message)
	}
	return nil
}

func sameValue(a, b *yaml.Node) bool {
	if a.ShortTag() == "!!null" {
		return b.ShortTag() == "!!null"
	}
	return a.ShortTag() == b.ShortTag() && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameValue)
}

// WriteStages writes the stages into dir, which it makes if need be. It replaces
// no file, and refuses a folder with stages of another edit, which someone could
// take for the next one.
func WriteStages(dir string, stages []Stage) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	stageName := regexp.MustCompile(`^\d{2,}\.yaml$`)
	written := map[string]bool{}
	for _, entry := range entries {
		if !stageName.MatchString(strings.ToLower(entry.Name())) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(stages, func(s Stage) bool { return s.File == entry.Name() && bytes.Equal(s.YAML, data) }) {
			return fmt.Errorf("%s is not a stage of this edit: give --stages a new folder", path)
		}
		written[entry.Name()] = true
	}
	for _, s := range stages {
		if written[s.File] {
			continue
		}
		// Manifests can hold secrets, in file assets and hooks.
		if err := os.WriteFile(filepath.Join(dir, s.File), s.YAML, 0o600); err != nil {
			return err
		}
	}
	return nil
}
