package inventory

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
)

// A parser walks YAML strictly and keeps the first error. It does not decode into
// structs, which would lose the line of each value and turn a name such as 010
// into a number.
type parser struct {
	file document.File
	dir  string
	err  error
}

// A value is a node and the path to it. The node is nil if it is absent or null.
type value struct {
	node *yaml.Node
	path string
}

func (p *parser) fail(v value, format string, args ...any) {
	if p.err != nil {
		return
	}
	cause := fmt.Sprintf(format, args...)
	if v.path != "" {
		cause = v.path + ": " + cause
	}
	p.err = p.file.Errorf(v.node, "%s", cause)
}

func (p *parser) check(v value, err error) {
	if err != nil {
		p.fail(v, "%v", err)
	}
}

// is reports whether v is present and of that kind, and fails if it is of another.
func (p *parser) is(v value, kind yaml.Kind, name string) bool {
	if v.node != nil && v.node.Kind != kind {
		p.fail(v, "expected %s", name)
	}
	return v.node != nil && v.node.Kind == kind
}

// mapping returns the fields that are not null. Any but those named is an error.
func (p *parser) mapping(v value, known ...string) map[string]value {
	fields := map[string]value{}
	if !p.is(v, yaml.MappingNode, "a mapping with the fields "+strings.Join(known, ", ")) {
		return fields
	}
	for key := range document.Fields(v.node) {
		if !slices.Contains(known, key.Value) {
			p.fail(value{key, v.path}, "unknown field %q; the fields are %s", key.Value, strings.Join(known, ", "))
		}
		if node := document.Field(v.node, key.Value); node != nil {
			fields[key.Value] = value{node, strings.TrimPrefix(v.path+"."+key.Value, ".")}
		}
	}
	return fields
}

func (p *parser) list(v value) []value {
	if !p.is(v, yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = value{node, fmt.Sprintf("%s[%d]", v.path, i)}
	}
	return items
}

// text returns a scalar as it was written.
func (p *parser) text(v value) string {
	if !p.is(v, yaml.ScalarNode, "a single value") {
		return ""
	}
	return v.node.Value
}
