// Package manual gives tests the examples of the README and the docs, so that
// they run them as they are written.
package manual

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Reader reads examples for one test. Asking for what a page does not have ends the test.
type Reader struct {
	t             testing.TB
	substitutions map[string]string
}

// Open returns a reader that replaces each key of substitutions with its value,
// the longest key first. Every key must occur in each page that is read.
func Open(t testing.TB, substitutions map[string]string) Reader { return Reader{t, substitutions} }

// Block returns the section's one fenced block of that language.
func (r Reader) Block(s *Section, language string) string {
	r.t.Helper()
	blocks := slices.DeleteFunc(r.read(s.page)[s.heading], func(e example) bool { return e.language != language })
	if len(blocks) != 1 {
		r.t.Fatalf("%s has %d blocks of the language %q under %q, want one", s.page, len(blocks), language, s)
	}
	return blocks[0].text
}

// Commands returns the command lines of the section's sh blocks and tables.
func (r Reader) Commands(s *Section) []string {
	r.t.Helper()
	commands := commandLines(r.read(s.page)[s.heading])
	if len(commands) != s.commands {
		r.t.Fatalf("%s has the commands %q under %q, want %d", s.page, commands, s, s.commands)
	}
	return commands
}

// LeaveOut marks a command that a test does not run. It ends the test unless the
// command is the one that was meant, which starts with prefix.
func LeaveOut(t testing.TB, command, prefix, why string) {
	t.Helper()
	if !strings.HasPrefix(command, prefix) {
		t.Fatalf("%q is left out in place of %q", command, prefix)
	}
	t.Logf("left out %q: %s", command, why)
}

func (r Reader) read(page string) map[string][]example {
	r.t.Helper()
	return r.parse(page, sandboxtest.ReadFile(r.t, filepath.Join(sandboxtest.Root(r.t), page)))
}

type example struct{ language, text string }

// inTable is the language of a command in a table's last column.
const inTable = "table"

func (e example) isShell() bool { return e.language == "sh" || e.language == inTable }

var (
	headingLine  = regexp.MustCompile(`^#+ (.*)`)
	commandCell  = regexp.MustCompile("\\| `((?:sudo )?quorate [^`]*)` \\|\n")
	continuedEnd = regexp.MustCompile(`(\\|&&|\|)\n$`)
)

// parse returns a page's examples, by the heading that they are under.
func (r Reader) parse(page, text string) map[string][]example {
	r.t.Helper()
	var pairs []string
	for _, old := range slices.SortedFunc(maps.Keys(r.substitutions), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if !strings.Contains(text, old) {
			r.t.Fatalf("%s has no %q to substitute", page, old)
		}
		pairs = append(pairs, old, r.substitutions[old])
	}
	substitute := strings.NewReplacer(pairs...).Replace

	var (
		examples          = map[string][]example{}
		heading, previous string
		open              *example
	)
	for line := range strings.Lines(text) {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			open = &example{language: language}
		case fence:
			examples[heading], open = append(examples[heading], *open), nil
		case open != nil:
			open.text += substitute(line)
		case headingLine.MatchString(line):
			heading = headingLine.FindStringSubmatch(line)[1]
		case commandCell.MatchString(line) && strings.HasPrefix(previous, "|"): // not in a header
			examples[heading] = append(examples[heading], example{inTable, substitute(commandCell.FindStringSubmatch(line)[1]) + "\n"})
		}
		previous = line
	}
	return examples
}

func commandLines(examples []example) []string {
	var commands []string
	for _, e := range examples {
		if !e.isShell() {
			continue
		}
		command := ""
		for line := range strings.Lines(e.text) {
			if command += line; continuedEnd.MatchString(line) {
				continue
			}
			if command = strings.TrimSpace(command); command != "" && !strings.HasPrefix(command, "#") {
				commands = append(commands, command)
			}
			command = ""
		}
	}
	return commands
}
