package inventory

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
)

// A parser keeps the first error.
type parser struct {
	file document.File
	dir  string
	err  error
}

// check reports err, if any, at the line of the field of n, or of n if it has no such field.
func (p *parser) check(n *yaml.Node, field string, err error) {
	if err != nil {
		p.fail(cmp.Or(document.Field(n, field), n), "%s: %w", field, err)
	}
}

func (p *parser) fail(n *yaml.Node, format string, args ...any) {
	p.err = cmp.Or(p.err, p.file.Errorf(n, format, args...))
}

// wrongType matches the library's error, which names a Go type.
var wrongType = regexp.MustCompile(`(?s)line (\d+): cannot unmarshal .*? into (\[\]|string|)`)

// decode fills a struct from a mapping, and refuses unknown fields, which
// [yaml.Node.Decode] does not.
func decode[T any](p *parser, n *yaml.Node) (spec T) {
	var known []string
	for f := range reflect.TypeFor[T]().Fields() {
		known = append(known, cmp.Or(f.Tag.Get("yaml"), strings.ToLower(f.Name)))
	}
	for key, value := range document.Fields(n) {
		if !slices.Contains(known, key.Value) {
			p.fail(key, "unknown field %q; the fields are %s", key.Value, strings.Join(known, ", "))
			return spec
		}
		// Text stays as written, whatever its tag. The library would drop a null from a list.
		if document.Field(value) != nil {
			value.Tag = "!!str"
		}
		for _, item := range document.Items(value) {
			item.Tag = "!!str"
		}
	}
	if err := n.Decode(&spec); err != nil {
		if m := wrongType.FindStringSubmatch(err.Error()); m != nil {
			n = &yaml.Node{}
			n.Line, _ = strconv.Atoi(m[1])
			err = fmt.Errorf("expected %s", map[string]string{"[]": "a list, such as [a, b]", "string": "a single value", "": "a mapping"}[m[2]])
		}
		p.fail(n, "%w", err)
	}
	return spec
}
