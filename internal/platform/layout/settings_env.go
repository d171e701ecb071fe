package layout

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// quoted matches a string in either kind of quotes, which may span lines.
const quoted = `'[^']*'|"(?:[^"\\]|\\(?s:.))*"`

// A statement is a line of an environment file, and those that continue it.
type statement struct {
	text string
	line int
	// The rest is set for an assignment: lead is its indentation and any "export".
	lead, name, value, comment string
	unclosed                   bool
}

func statements(text string) iter.Seq[statement] {
	assignment := regexp.MustCompile(`\A([ \t]*(?:export[ \t]+)?)(\w+)[ \t]*=[ \t]*((?:` + quoted + `)*)((?:\\\r\n|\\(?s:.)|[^\n])*)\n?`)
	comment := regexp.MustCompile(`[ \t]#.*`)
	return func(yield func(statement) bool) {
		for line := 1; text != ""; {
			s := statement{line: line}
			if m := assignment.FindStringSubmatch(text); m != nil {
				remark := comment.FindString(m[4])
				s.text, s.lead, s.name, s.comment = m[0], m[1], m[2], strings.TrimSpace(remark)
				s.value = strings.TrimSpace(m[3] + strings.Replace(m[4], remark, "", 1))
				s.unclosed = strings.IndexAny(m[4], `'"`) == 0
			} else {
				s.text = strings.SplitAfterN(text, "\n", 2)[0]
			}
			if !yield(s) {
				return
			}
			text, line = text[len(s.text):], line+strings.Count(s.text, "\n")
		}
	}
}

// unquoted returns an assignment's value. An unclosed quote leaves it empty.
func (s statement) unquoted() string { return strings.Join(Words(s.value), " ") }

// Words splits text as a shell does, and expands nothing.
func Words(text string) []string {
	words, _ := shlex.Split(strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(text)) // it stops at an unclosed quote
	return words
}

// EditEnvironmentFile is the [Editor] of a file that systemd or a shell reads.
// Every assignment of a variable is changed, whichever of them counts.
func EditEnvironmentFile(text, eol string, settings []membership.Setting) (string, Settings, error) {
	// YAML, JSON, flags, PEM, or a unit, whose lines only look like assignments.
	foreign := regexp.MustCompile(`\A\s*(?:[-{]|["']?[\w-]+["']?:(?:\s|\z)|\[(?:Unit|Service)\])`)
	compound := regexp.MustCompile(`;|&&|\s[A-Z_]+=`)
	var out strings.Builder
	before, export := Settings{}, ""
	assigns, unknownLine := false, 0
	for s := range statements(text) {
		switch trimmed := strings.TrimSpace(s.text); {
		case s.unclosed:
			return "", nil, fmt.Errorf("the quote on line %d is never closed", s.line)
		case s.name != "":
			assigns = true
		case foreign.MatchString(trimmed):
			return "", nil, otherFormat(s.line)
		case trimmed != "" && trimmed[0] != '#' && trimmed[0] != ';' && unknownLine == 0:
			unknownLine = s.line
		}
		if err := checkNoFlags(s, settings); err != nil {
			return "", nil, err
		}
		if strings.HasPrefix(s.name, "ETCD_") {
			export = strings.TrimLeft(s.lead, " \t")
		}
		if value := s.unquoted(); value != "" || s.name != "ETCD_FORCE_NEW_CLUSTER" {
			before.SetVariable(s.name, value)
		}
		i := slices.IndexFunc(settings, func(want membership.Setting) bool { return want.Variable() == s.name })
		if i < 0 || s.unquoted() == settings[i].Value && s.comment == "" {
			out.WriteString(s.text)
			continue
		}
		if compound.MatchString(regexp.MustCompile(quoted).ReplaceAllString(s.value, "")) {
			return "", nil, fmt.Errorf("line %d does more than set %s. Put that variable on a separate line", s.line, s.name)
		}
		if s.comment != "" {
			out.WriteString(s.comment + eol) // systemd would take it for part of the value
		}
		out.WriteString(s.lead + s.name + "=" + shell.Quote(settings[i].Value) + eol)
	}
	if !assigns && unknownLine > 0 {
		return "", nil, otherFormat(unknownLine)
	}
	for i, s := range before.missing(settings) {
		if i == 0 && strings.HasSuffix(out.String(), `\`+eol) {
			out.WriteString(eol)
		}
		out.WriteString(export + s.Variable() + "=" + shell.Quote(s.Value) + eol)
	}
	return out.String(), before, nil
}

// checkNoFlags looks into variables such as Debian's DAEMON_ARGS. etcd does not
// start if it is given a setting both as a flag and as a variable.
func checkNoFlags(s statement, settings []membership.Setting) error {
	flags := Settings{}
	flags.SetFlags(Words(s.unquoted()))
	names := []string{"config-file", "force-new-cluster"}
	for _, setting := range settings {
		names = append(names, setting.Flag)
	}
	for _, name := range names {
		if _, set := flags[name]; set {
			return fmt.Errorf("%s on line %d has --%s, which conflicts with a joining member's variables. Remove that flag", s.name, s.line, name)
		}
	}
	return nil
}
