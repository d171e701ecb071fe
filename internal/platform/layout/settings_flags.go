package layout

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// A flagSpan is a flag in a file, with its value if that is the next word.
type flagSpan struct {
	start, end int
	name       string
	complete   bool
}

// EditFlags is the [Editor] of a file of etcd's flags, on one line or many.
func EditFlags(text, eol string, settings []membership.Setting) (string, Settings, error) {
	flags, err := scanFlags(text)
	if err != nil {
		return "", nil, err
	}
	spell := func(s membership.Setting) string { return "--" + s.Flag + "=" + shell.Quote(s.Value) }
	var out strings.Builder
	before, copied, gap := Settings{}, 0, " "
	for n, f := range flags {
		if between := text[copied:f.start]; strings.Contains(between, "#") && n > 0 {
			gap = eol
		} else if n > 0 {
			gap = between // new flags are set apart as the last two are
		}
		before.SetFlags(Words(text[f.start:f.end]))
		if i := slices.IndexFunc(settings, func(s membership.Setting) bool { return s.Flag == f.name }); i >= 0 && before[f.name] != settings[i].Value {
			out.WriteString(text[copied:f.start] + spell(settings[i]))
		} else {
			out.WriteString(text[copied:f.end])
		}
		copied = f.end
	}
	added := seq.Map(before.missing(settings), spell)
	if len(flags) == 0 {
		return text + strings.Join(added, gap) + eol, before, nil
	}
	return out.String() + strings.Join(append([]string{""}, added...), gap) + text[copied:], before, nil
}

func scanFlags(text string) ([]flagSpan, error) {
	token := regexp.MustCompile(`#.*|(?:[^\s'"\\]|\\[^\r\n]|` + quoted + `)+|['"]`)
	flag := regexp.MustCompile(`\A--?([a-z][\w-]*)(=|\z)`)
	var flags []flagSpan
	for _, at := range token.FindAllStringIndex(text, -1) {
		word := text[at[0]:at[1]]
		switch m := flag.FindStringSubmatch(strings.Join(Words(word), "")); {
		case word[0] == '#':
		case word == `"` || word == `'`:
			return nil, fmt.Errorf("the quote on line %d is never closed", lineAt(text, at[0]))
		case m != nil:
			flags = append(flags, flagSpan{at[0], at[1], m[1], m[2] != ""})
		case len(flags) == 0 || flags[len(flags)-1].complete:
			return nil, otherFormat(lineAt(text, at[0]))
		default:
			flags[len(flags)-1].end, flags[len(flags)-1].complete = at[1], true
		}
	}
	return flags, nil
}
