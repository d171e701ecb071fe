package document

import (
	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// maxAliased is how many bytes a file's aliases may stand for in all. Real files
// stay below 100 kB; nested lists of aliases, or many aliases of one long text,
// reach gigabytes.
const maxAliased = 4 << 20

// weight is the size of one node without its children. The constant stands for
// indentation and punctuation, and makes an empty value count.
func weight(n *yaml.Node) int {
	return 8 + len(n.Tag) + len(n.Value) + len(n.HeadComment) + len(n.LineComment) + len(n.FootComment)
}

// expander replaces aliases and merge keys by what they stand for. It shares
// nodes instead of copying them, so its work is linear in the size of the file.
type expander struct {
	file File
	// sizes holds the expanded size of each anchored node that is complete.
	sizes map[*yaml.Node]int
	// total counts all bytes so far, and aliased those reached through an alias.
	total, aliased int
}

func (x *expander) expand(n *yaml.Node) (*yaml.Node, error) {
	if n.Kind == yaml.AliasNode {
		return x.follow(n)
	}
	before := x.total
	x.total += weight(n)
	for i, child := range n.Content {
		var err error
		if n.Content[i], err = x.expand(child); err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		if err := x.merge(n); err != nil {
			return nil, err
		}
	}
	if n.Anchor != "" {
		x.sizes[n], n.Anchor = x.total-before, ""
	}
	return n, nil
}

func (x *expander) follow(alias *yaml.Node) (*yaml.Node, error) {
	size, complete := x.sizes[alias.Alias]
	if !complete {
		return nil, x.file.Errorf(alias, "alias *%s is inside the value that it refers to", alias.Value)
	}
	x.total += size
	if x.aliased += size; x.aliased > maxAliased {
		return nil, x.file.Errorf(alias, "%w: aliases expand to more than %s", ErrTooLarge, humanize.IBytes(maxAliased))
	}
	target := *alias.Alias
	target.HeadComment, target.LineComment, target.FootComment = alias.HeadComment, alias.LineComment, alias.FootComment
	return &target, nil
}

// merge checks a mapping's keys and applies "<<": the mapping's own keys win,
// then those of the earlier source.
func (x *expander) merge(mapping *yaml.Node) error {
	seen := map[string]*yaml.Node{}
	merges := false
	for key := range Fields(mapping) {
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return x.file.Errorf(key, "a key must be text; if this is a template, render it first")
		case isMergeKey(key):
			merges = true
		case first != nil:
			return x.file.Errorf(key, "%q is given twice, first on line %d; if these are two documents, put --- between them", key.Value, first.Line)
		default:
			seen[key.Value] = key
		}
	}
	if !merges {
		return nil
	}
	var content []*yaml.Node
	for key, value := range Fields(mapping) {
		if !isMergeKey(key) {
			content = append(content, key, value)
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		mapping.HeadComment = joinComments(mapping.HeadComment, key.HeadComment, key.LineComment, value.LineComment, key.FootComment)
		for _, source := range sources {
			if source.Kind != yaml.MappingNode {
				return x.file.Errorf(key, "<< needs a mapping, or a list of mappings")
			}
			for k, v := range Fields(source) {
				if seen[k.Value] == nil {
					seen[k.Value] = k
					content = append(content, k, v)
				}
			}
		}
	}
	mapping.Content = content
	return nil
}

func isMergeKey(key *yaml.Node) bool { return key.Value == "<<" && key.ShortTag() == "!!merge" }
