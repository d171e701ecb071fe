package kops

import (
	"cmp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
)

// fieldReader reads the fields that matter here, and keeps the first fault.
type fieldReader struct{ err error }

func (r *fieldReader) fail(o object, at *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = o.file.Errorf(at, format, args...)
	}
}

func (r *fieldReader) optional(o object, n *yaml.Node, path ...string) string {
	field := document.Field(n, path...)
	switch {
	case field == nil:
		return ""
	case isTemplate(field.Value), strings.HasPrefix(field.Value, "$"):
		r.fail(o, field, "%q: %s", field.Value, renderFirst)
	case field.Kind != yaml.ScalarNode:
		r.fail(o, field, "%s must be text", fieldName(path))
	}
	return field.Value
}

// name reads a name that goes into host names and commands.
func (r *fieldReader) name(o object, n *yaml.Node, path ...string) string {
	name := r.optional(o, n, path...)
	isAlphanumeric := func(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' }
	isForeign := func(c rune) bool { return !isAlphanumeric(c) && !strings.ContainsRune("-._", c) }
	switch {
	case name == "":
		r.fail(o, n, "%s is missing", fieldName(path))
	case !isAlphanumeric(rune(name[0])), strings.ContainsFunc(name, isForeign):
		r.fail(o, document.Field(n, path...), "%q is not a valid name: use letters and digits, and then also - . _", name)
	}
	return name
}

// number reads a count or a size, which is fallback if the field is not there.
func (r *fieldReader) number(o object, n *yaml.Node, fallback int, path ...string) int {
	text := r.optional(o, n, path...)
	if text == "" {
		return fallback
	}
	number, err := strconv.ParseUint(text, 0, 31)
	if err != nil {
		r.fail(o, document.Field(n, path...), "%s must be a whole number, not %q", fieldName(path), text)
	}
	return int(number)
}

// flag reads a boolean as kops does, which also takes yes and on.
func (r *fieldReader) flag(o object, n *yaml.Node, path ...string) (set bool) {
	if text := r.optional(o, n, path...); text != "" && yaml.Unmarshal([]byte(text), &set) != nil {
		r.fail(o, document.Field(n, path...), "%s must be true or false, not %q", fieldName(path), text)
	}
	return set
}

func (r *fieldReader) list(o object, n *yaml.Node, path ...string) []*yaml.Node {
	if field := document.Field(n, path...); field != nil && field.Kind != yaml.SequenceNode {
		if field.Kind == yaml.ScalarNode {
			r.optional(o, field) // a template's placeholder is the likelier cause
		}
		r.fail(o, field, "%s must be a list", fieldName(path))
	}
	return document.Items(n, path...)
}

func fieldName(path []string) string { return cmp.Or(strings.Join(path, "."), "an entry") }
