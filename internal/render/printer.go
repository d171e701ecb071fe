// Package render turns views, plans and results into text for people and JSON
// for programs.
package render

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Text is laid out for the terminal's width, within these bounds, and for
// pipeWidth where there is no terminal.
const (
	minWidth  = 40
	pipeWidth = 100
	maxWidth  = 140
)

// Tone is the meaning that a colour stands for.
type Tone int

// Without colour every tone looks Plain, so no meaning rests on it alone.
const (
	Plain Tone = iota
	Strong
	Faint
	Good
	Warn
	Bad
	Code
)

// Printer writes text that fits its output. Whatever it is given is shown as
// text: control characters, which a member's name may hold, are spelled out.
type Printer struct {
	w      io.Writer
	width  int
	colour bool
}

// NewPrinter returns a printer that uses colour only on a terminal, and not if
// NO_COLOR is set.
func NewPrinter(w io.Writer, getenv func(string) string) *Printer {
	p := &Printer{w: w, width: pipeWidth}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.colour = getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			p.width = min(max(width, minWidth), maxWidth)
		}
	}
	return p
}

// Blank writes an empty line.
func (p *Printer) Blank() { p.line("") }

// Text writes a paragraph, wrapped, with every line indented.
func (p *Printer) Text(indent int, tone Tone, text string) {
	for paragraph := range strings.SplitSeq(text, "\n") {
		for _, line := range wrap(clean(paragraph), p.width-indent) {
			p.line(strings.Repeat(" ", indent) + p.paint(tone, line))
		}
	}
}

// Textf is Text with a format.
func (p *Printer) Textf(indent int, tone Tone, format string, args ...any) {
	p.Text(indent, tone, fmt.Sprintf(format, args...))
}

// Verbatim writes lines that must not be wrapped.
func (p *Printer) Verbatim(indent int, text string) {
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		p.line(strings.Repeat(" ", indent) + clean(line))
	}
}

// Command writes a shell command. A long one is continued with backslashes, so
// that it can still be pasted.
func (p *Printer) Command(indent int, command string) {
	line := strings.Repeat(" ", indent)
	for i, word := range shellWords(clean(command)) {
		switch {
		case i == 0:
		case lipgloss.Width(line+" "+word+` \`) > p.width:
			p.line(p.paint(Code, line+` \`))
			line = strings.Repeat(" ", indent+2)
		default:
			line += " "
		}
		line += word
	}
	p.line(p.paint(Code, line))
}

// Remedy writes what to do, on one line if it fits.
func (p *Printer) Remedy(indent int, r membership.Remedy) {
	switch {
	case r.Text == "":
	case len(r.Commands) == 0:
		p.Text(indent, Plain, r.Text+".")
	case len(r.Commands) == 1 && indent+lipgloss.Width(clean(r.String())) <= p.width:
		p.line(strings.Repeat(" ", indent) + clean(r.Text) + ": " + p.paint(Code, clean(r.Commands[0])))
	default:
		p.Text(indent, Plain, r.Text+":")
		for _, command := range r.Commands {
			p.Command(indent+2, command)
		}
	}
}

// Error writes an error. Its first line is not wrapped, so that a file name and
// its cause can be searched for together.
func (p *Printer) Error(lead string, err error) {
	first, rest, more := strings.Cut(err.Error(), "\n")
	p.line(p.paint(Bad, lead+":") + " " + clean(first))
	if more {
		p.Verbatim(2, rest)
	}
}

func (p *Printer) line(text string) {
	_, _ = io.WriteString(p.w, strings.TrimRight(text, " ")+"\n") // a closed pipe must not stop a run half way
}

func (p *Printer) paint(tone Tone, text string) string {
	if !p.colour {
		return text
	}
	style := lipgloss.NewStyle()
	switch tone {
	case Plain:
	case Strong:
		style = style.Bold(true)
	case Faint:
		style = style.Faint(true)
	case Good:
		style = style.Foreground(lipgloss.Green)
	case Warn:
		style = style.Foreground(lipgloss.Yellow)
	case Bad:
		style = style.Foreground(lipgloss.Red).Bold(true)
	case Code:
		style = style.Foreground(lipgloss.Cyan)
	}
	return style.Render(text)
}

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

// plural is "1 step" or "2 steps".
func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
