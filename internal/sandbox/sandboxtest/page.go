package sandboxtest

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Page is the examples of a Markdown page, by the heading that they are under.
// Asking for what the page does not have ends the test, and so does an example
// that a test would otherwise pass over.
type Page struct {
	t        testing.TB
	path     string
	examples map[string][]example
}

type example struct{ language, text string }

// inTable is the language of a command in a table's last column.
const inTable = "table"

var (
	headingLine  = regexp.MustCompile(`^#+ (.*)`)
	commandCell  = regexp.MustCompile("\\| `((?:sudo )?quorate [^`]*)` \\|\n")
	continuedEnd = regexp.MustCompile(`(\\|&&|\|)\n$`)
)

// ReadPage reads a page of the checkout, such as "docs/kops.md". In its examples
// each key of substitutions gives way to its value, the longest key first.
func ReadPage(t testing.TB, path string, substitutions map[string]string) Page {
	t.Helper()
	return parsePage(t, path, ReadFile(t, filepath.Join(Root(t), path)), substitutions)
}

func parsePage(t testing.TB, path, text string, substitutions map[string]string) Page {
	t.Helper()
	var pairs []string
	for _, old := range slices.SortedFunc(maps.Keys(substitutions), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if !strings.Contains(text, old) {
			t.Fatalf("%s has no %q to substitute", path, old)
		}
		pairs = append(pairs, old, substitutions[old])
	}
	substitute := strings.NewReplacer(pairs...).Replace

	p := Page{t: t, path: path, examples: map[string][]example{}}
	var (
		heading, previous string
		open              *example
	)
	for line := range strings.Lines(text) {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			open = &example{language: language}
		case fence:
			p.examples[heading], open = append(p.examples[heading], *open), nil
		case open != nil:
			open.text += substitute(line)
		case headingLine.MatchString(line):
			heading = headingLine.FindStringSubmatch(line)[1]
		case commandCell.MatchString(line) && strings.HasPrefix(previous, "|"): // not in a header
			p.examples[heading] = append(p.examples[heading], example{inTable, substitute(commandCell.FindStringSubmatch(line)[1]) + "\n"})
		}
		previous = line
	}
	return p
}

// Headings lists those that have examples, sorted.
func (p Page) Headings() []string { return slices.Sorted(maps.Keys(p.examples)) }

// Block returns the one fenced block of that language under a heading.
func (p Page) Block(heading, language string) string {
	p.t.Helper()
	var blocks []string
	for _, e := range p.examples[heading] {
		if e.language == language {
			blocks = append(blocks, e.text)
		}
	}
	if len(blocks) != 1 {
		p.t.Fatalf("%s has %d blocks of the language %q under %q, want one", p.path, len(blocks), language, heading)
	}
	return blocks[0]
}

// Commands returns the command lines of the sh blocks and the tables under a
// heading, of which there must be count.
func (p Page) Commands(heading string, count int) []string {
	p.t.Helper()
	var commands []string
	for _, e := range p.examples[heading] {
		if e.language != "sh" && e.language != inTable {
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
	if len(commands) != count {
		p.t.Fatalf("%s has the commands %q under %q, want %d", p.path, commands, heading, count)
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
