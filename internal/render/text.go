package render

import (
	"strconv"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
)

// clean spells out the characters that a terminal would act on.
func clean(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\t':
			b.WriteString("    ")
		case unicode.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// wrap breaks text at spaces only. lipgloss.Wrap also breaks at hyphens and inside
// long words, which would split the names and URLs that people copy.
func wrap(text string, width int) []string {
	var lines []string
	for word := range strings.SplitSeq(text, " ") {
		if last := len(lines) - 1; last >= 0 && lipgloss.Width(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// shellWords splits a command where a line may break: at spaces outside quotes,
// but not between a flag and its value.
func shellWords(command string) []string {
	var words []string
	start, previous, quote := 0, 0, byte(0)
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == ' ':
			if command[previous] != '-' || strings.HasPrefix(command[i+1:], "-") {
				words, start = append(words, command[start:i]), i+1
			}
			previous = i + 1
		}
	}
	return append(words, command[start:])
}

func list(items []string) string { return strings.Join(items, ", ") }
