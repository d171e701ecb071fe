package render

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Screen shows one picture after another: on a terminal each in the place of the
// last, and elsewhere each that differs from the last.
type Screen struct {
	w      io.Writer
	getenv func(string) string
	// redraws is set if the cursor can be moved.
	redraws       bool
	heading, last string
}

// NewScreen returns a screen, which the caller must close.
func NewScreen(w io.Writer, getenv func(string) string) *Screen {
	s := &Screen{w: w, getenv: getenv, redraws: NewPrinter(w, getenv).terminal && getenv("TERM") != "dumb"}
	if s.redraws {
		fmt.Fprint(w, ansi.SetModeAltScreenSaveCursor)
	}
	return s
}

// Show draws a picture under a heading, for the size that the terminal has now.
func (s *Screen) Show(heading string, draw func(*Printer)) {
	sketch := func(draw func(*Printer)) string {
		var text strings.Builder
		p := NewPrinter(s.w, s.getenv)
		p.w = &text
		draw(p)
		return text.String()
	}
	picture := sketch(draw)
	s.heading = sketch(func(p *Printer) { p.Text(0, Faint, heading) }) + "\n"
	switch {
	case s.redraws:
		fmt.Fprint(s.w, ansi.CursorHomePosition+s.fit(s.heading+picture)+ansi.EraseScreenBelow)
	case picture != s.last:
		fmt.Fprint(s.w, s.heading+picture+"\n")
	}
	s.last = picture
}

// fit cuts a picture to the terminal, since one that scrolls would lose its top. Each
// line erases the one that it replaces, which does not flicker as a cleared screen does.
func (s *Screen) fit(picture string) string {
	lines := strings.Split(strings.TrimSuffix(picture, "\n"), "\n")
	if width, height, err := term.GetSize(int(s.w.(*os.File).Fd())); err == nil && width > 0 && height > 2 {
		if room := height - 2; len(lines) > room+1 {
			lines = append(lines[:room], fmt.Sprintf("%d more lines do not fit. Ctrl-C shows them.", len(lines)-room))
		}
		for i, line := range lines {
			lines[i] = ansi.Truncate(line, width, "…")
		}
	}
	return ansi.EraseEntireLine + strings.Join(lines, "\n"+ansi.EraseEntireLine) + "\n"
}

// Close gives the terminal back, and leaves the whole of the last picture on it.
func (s *Screen) Close() {
	if s.redraws {
		fmt.Fprint(s.w, ansi.ResetModeAltScreenSaveCursor+s.heading+s.last)
	}
}
