// Package render turns views, plans and results into text for people and JSON
// for programs.
package render

import (
	"fmt"
	"io"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"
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
	// terminal is set if a person is reading.
	terminal bool
}

// NewPrinter returns a printer that uses colour only on a terminal, and not if
// NO_COLOR is set.
func NewPrinter(w io.Writer, getenv func(string) string) *Printer {
	p := &Printer{w: w, width: pipeWidth}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal, p.colour = true, getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			p.width = min(max(width, minWidth), maxWidth)
		}
	}
	return p
}

// Sprint returns what write prints, laid out for w and without colour.
func Sprint(w io.Writer, write func(*Printer)) string {
	var text strings.Builder
	p := NewPrinter(w, func(string) string { return "" })
	p.w, p.colour = &text, false
	write(p)
	return text.String()
}

// IsTerminal reports whether the printer writes to one.
func (p *Printer) IsTerminal() bool { return p.terminal }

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
