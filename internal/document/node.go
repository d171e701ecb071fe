package document

import (
	"iter"

	"go.yaml.in/yaml/v3"
)

// Fields yields a mapping's keys and values in order. Any other node has none.
func Fields(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Field returns the value at a path of keys below n, or nil if there is none or
// it is null.
func Field(n *yaml.Node, path ...string) *yaml.Node {
	if n == nil || isNull(n) {
		return nil
	}
	if len(path) == 0 {
		return n
	}
	for key, value := range Fields(n) {
		if key.Value == path[0] {
			return Field(value, path[1:]...)
		}
	}
	return nil
}

// Text returns the scalar at a path as it was written, so that names such as
// 010, 1e3 and no stay names. It is empty if there is no scalar there.
func Text(n *yaml.Node, path ...string) string {
	if n = Field(n, path...); n != nil && n.Kind == yaml.ScalarNode {
		return n.Value
	}
	return ""
}

// Items returns the entries of the list at a path, or nil if there is no list.
func Items(n *yaml.Node, path ...string) []*yaml.Node {
	if n = Field(n, path...); n != nil && n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return nil
}

// Ensure returns the value of a key in a mapping, which it adds as a null if need be.
// A null becomes a mapping first.
func Ensure(mapping *yaml.Node, key string) *yaml.Node {
	if isNull(mapping) {
		mapping.Kind, mapping.Tag, mapping.Value = yaml.MappingNode, "!!map", ""
	}
	for k, value := range Fields(mapping) {
		if k.Value == key {
			return value
		}
	}
	value := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value)
	return value
}

// Clone returns a copy of a tree that shares nothing with it or with itself.
func Clone(n *yaml.Node) *yaml.Node {
	clone := *n
	clone.Content = nil
	for _, child := range n.Content {
		clone.Content = append(clone.Content, Clone(child))
	}
	return &clone
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
