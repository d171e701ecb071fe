package layout

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// EditEtcdConfig is the [Editor] of etcd's --config-file. It changes lines, since
// encoding the YAML again would not keep the others as they are.
func EditEtcdConfig(text, eol string, settings []membership.Setting) (string, Settings, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		return "", nil, fmt.Errorf("it is not valid YAML (%w), or %w", err, ErrOtherFormat)
	}
	var pairs []*yaml.Node
	if len(doc.Content) > 0 && doc.Content[0].ShortTag() != "!!null" {
		if doc.Content[0].Kind != yaml.MappingNode {
			return "", nil, otherFormat(doc.Content[0].Line)
		}
		pairs = doc.Content[0].Content
	}
	want := map[string]any{}
	if err := yaml.Unmarshal([]byte(text), &want); err != nil {
		return "", nil, err
	}
	if want["kind"] != nil {
		return "", nil, errors.New("it is a Kubernetes manifest, not etcd's configuration file")
	}
	before := Settings{}
	for name, value := range want {
		if before[name] = fmt.Sprint(value); value == nil {
			delete(before, name)
		}
	}

	lines, indent := slices.Collect(strings.Lines(text)), ""
	if len(pairs) > 0 {
		indent = strings.Repeat(" ", pairs[0].Column-1)
	}
	var added string
	for _, s := range settings {
		if want[s.Flag] == s.Value {
			continue
		}
		if want == nil { // a document that is only "---"
			want = map[string]any{}
		}
		want[s.Flag] = s.Value
		entry := indent + s.Flag + ": " + strconv.Quote(s.Value) // Go's escapes are all YAML's too
		if !replaceEntry(lines, pairs, s.Flag, entry, eol) {
			added += entry + eol
		}
	}
	edited := strings.Join(lines, "") + added
	var got map[string]any
	if yaml.Unmarshal([]byte(edited), &got) != nil || !reflect.DeepEqual(got, want) {
		return "", nil, errors.New("its settings cannot be changed line by line, as in JSON or with anchors. Run without --write, and edit the file yourself")
	}
	return edited, before, nil
}

// replaceEntry puts entry in place of a key and its value, if pairs has that key.
// It empties the lines that continue the value, so that line numbers hold.
func replaceEntry(lines []string, pairs []*yaml.Node, name, entry, eol string) bool {
	for i := 0; i < len(pairs); i += 2 {
		key, value, next := pairs[i], pairs[i+1], len(lines)+1
		if key.Value != name || key.Line > len(lines) {
			continue
		}
		if i+2 < len(pairs) {
			next = min(next, pairs[i+2].Line)
		}
		lines[key.Line-1] = strings.TrimRight(entry+" "+key.LineComment+value.LineComment, " ") + eol
		for n := key.Line; n < next-1; n++ {
			if strings.HasPrefix(lines[n], "---") || strings.HasPrefix(lines[n], "...") {
				break
			}
			if rest := strings.TrimSpace(lines[n]); rest != "" && rest[0] != '#' {
				lines[n] = ""
			}
		}
		return true
	}
	return false
}
