package kubeadm

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

var errNotInPlace = errors.New("etcd's flags cannot be changed one by one, as in a shell script or with anchors. Give each flag its own item in the container's command")

// Edit is the [layout.Editor] of the Pod's manifest. It changes single values in the
// text, since encoding the YAML again would not keep the other lines as they are.
func (p StaticPod) Edit(text, eol string, settings []membership.Setting) (string, layout.Settings, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		return "", nil, fmt.Errorf("it is not valid YAML: %w", err)
	}
	if len(doc.Content) == 0 {
		return "", nil, errNotInPlace
	}
	containers := document.Items(doc.Content[0], "spec", "containers")
	at := slices.IndexFunc(containers, func(c *yaml.Node) bool { return document.Text(c, "name") == p.Container })
	if at < 0 {
		return "", nil, errNotInPlace
	}
	m := &manifestEdit{text: text, eol: eol, container: containers[at]}
	for _, s := range settings {
		if !m.setFlag(s) && !m.setVariable(s) {
			m.addFlag(s)
		}
		if n := document.Field(doc.Content[0], "metadata", "annotations", clientURLsAnnotation); n != nil && s.Flag == "advertise-client-urls" {
			m.set(n, s.Value)
		}
	}

	// doc has had the same changes, so the two must now mean the same.
	edited := m.result()
	var want, got any
	if m.failed || doc.Decode(&want) != nil || yaml.Unmarshal([]byte(edited), &got) != nil || !reflect.DeepEqual(want, got) {
		return "", nil, errNotInPlace
	}
	after, err := parseManifest(document.File{Data: []byte(edited)}, etcd)
	if err != nil || slices.ContainsFunc(settings, func(s membership.Setting) bool { return after.settings[s.Flag] != s.Value }) {
		return "", nil, errNotInPlace
	}
	return edited, p.Settings, nil
}

// A manifestEdit changes a container's nodes, and notes the same changes to their text.
type manifestEdit struct {
	text, eol string
	container *yaml.Node
	splices   []splice
	failed    bool
}

type splice struct {
	start, end int
	text       string
}

func (m *manifestEdit) words() []*yaml.Node {
	return slices.Concat(document.Items(m.container, "command"), document.Items(m.container, "args"))
}

func (m *manifestEdit) setFlag(s membership.Setting) (found bool) {
	words := m.words()
	for i, word := range words {
		switch flag, _, joined := strings.Cut(word.Value, "="); {
		case flag != "--"+s.Flag && flag != "-"+s.Flag:
			continue
		case joined:
			m.set(word, flag+"="+s.Value)
		case i+1 < len(words):
			m.set(words[i+1], s.Value)
		}
		found = true
	}
	return found
}

func (m *manifestEdit) setVariable(s membership.Setting) (found bool) {
	for _, variable := range document.Items(m.container, "env") {
		if document.Text(variable, "name") == s.Variable() {
			m.set(document.Field(variable, "value"), s.Value)
			found = true
		}
	}
	return found
}

// addFlag puts a flag after the last that the text has, and lays it out likewise.
func (m *manifestEdit) addFlag(s membership.Setting) {
	list := document.Field(m.container, "args")
	if list == nil || len(list.Content) == 0 {
		list = document.Field(m.container, "command")
	}
	if list == nil || len(list.Content) == 0 {
		m.failed = true
		return
	}
	last := list.Content[len(list.Content)-1]
	for _, item := range slices.Backward(list.Content) {
		if last = item; item.Line > 0 {
			break
		}
	}
	start, end := m.span(last)
	flag := "--" + s.Flag + "=" + s.Value
	list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: flag})
	if list.Style&yaml.FlowStyle != 0 {
		m.splices = append(m.splices, splice{end, end, ", " + strconv.Quote(flag)})
		return
	}
	lead := m.text[strings.LastIndexByte(m.text[:start], '\n')+1 : start]
	next := end + strings.IndexByte(m.text[end:], '\n') + 1
	m.splices = append(m.splices, splice{next, next, lead + spell(flag, last.Style) + m.eol})
}

func (m *manifestEdit) set(n *yaml.Node, value string) {
	if n == nil {
		m.failed = true
		return
	}
	start, end := m.span(n)
	m.splices = append(m.splices, splice{start, end, spell(value, n.Style)})
	n.Value, n.Tag = value, "!!str"
}

// span finds a scalar in the text.
func (m *manifestEdit) span(n *yaml.Node) (start, end int) {
	for range n.Line - 1 {
		start += strings.IndexByte(m.text[start:], '\n') + 1
	}
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(m.text[start:])
		start += size
	}
	token := regexp.MustCompile(`\A(?:"(?:[^"\\]|\\(?s:.))*"|'(?:[^']|'')*')`).FindString(m.text[start:])
	if token == "" && n.Style == 0 {
		// A plain scalar may have been folded at its spaces, or changed already.
		token = regexp.MustCompile(`\A\S+`).FindString(m.text[start:])
		if strings.HasPrefix(m.text[start:], n.Value) {
			token = n.Value
		}
	}
	m.failed = m.failed || token == ""
	return start, start + len(token)
}

// spell writes a value without quotes only where that is how it was, and is safe.
func spell(value string, style yaml.Style) string {
	if style == 0 && regexp.MustCompile(`^(--|http)[\w=:/.,\[\]-]*\w$`).MatchString(value) {
		return value
	}
	return strconv.Quote(value)
}

func (m *manifestEdit) result() string {
	slices.SortStableFunc(m.splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	copied := 0
	for _, s := range m.splices {
		if m.failed = m.failed || s.start < copied; m.failed {
			break
		}
		out.WriteString(m.text[copied:s.start] + s.text)
		copied = s.end
	}
	return out.String() + m.text[copied:]
}
