package render

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
)

// Cell is one entry of a table.
type Cell struct {
	Text string
	Tone Tone
}

// none fills a cell that has no value.
const none = "-"

// Table is rows under a header. No cell is ever cut short.
type Table struct {
	Header []string
	Rows   [][]Cell
	// Optional names the columns to leave out, in turn, until the table fits.
	Optional []string
	// Prose is set if the last column is sentences, which may wrap, or move to a
	// line of their own.
	Prose bool
}

const (
	// gap is the space before each column.
	gap = 2
	// minProse is the narrowest that a column of sentences may be squeezed.
	minProse = 24
)

// Table writes a table. One that cannot be made to fit is written row by row.
func (p *Printer) Table(t Table) {
	rows := append([][]Cell{each(t.Header, func(title string) Cell { return Cell{title, Faint} })}, t.Rows...)
	for _, title := range append([]string{""}, t.Optional...) {
		if i := slices.Index(rows[0], Cell{title, Faint}); i >= 0 {
			rows = without(rows, i)
		}
		if p.grid(rows, t.Prose) {
			return
		}
	}
	if !t.Prose || !p.gridOverProse(rows) {
		p.stack(t)
	}
}

// gridOverProse is grid, with each row's last cell on a line of its own.
func (p *Printer) gridOverProse(rows [][]Cell) bool {
	last := len(rows[0]) - 1
	text := p.align(without(rows, last))
	if lipgloss.Width(text) > p.width {
		return false
	}
	for i, line := range strings.Split(text, "\n") {
		p.line(line)
		if i > 0 {
			p.Text(gap*3, Faint, rows[i][last].Text)
		}
	}
	return true
}

// stack writes each row as a list of titles and values.
func (p *Printer) stack(t Table) {
	for i, row := range t.Rows {
		if i > 0 {
			p.Blank()
		}
		var fields []Definition
		for j, cell := range row {
			if cell.Text != none {
				fields = append(fields, Definition{t.Header[j], cell.Text})
			}
		}
		p.Definitions(fields)
	}
}

// Definition is a term and what it means.
type Definition struct{ Term, Text string }

// Definitions writes each text beside its term, or under it if that leaves too
// little room.
func (p *Printer) Definitions(entries []Definition) {
	if p.grid(each(entries, func(e Definition) []Cell { return []Cell{{Text: e.Term}, {Text: e.Text}} }), true) {
		return
	}
	for _, e := range entries {
		p.Verbatim(gap, e.Term)
		p.Text(gap*3, Plain, e.Text)
	}
}

// grid writes rows in columns, and reports whether they fit. If not, it writes nothing.
func (p *Printer) grid(rows [][]Cell, prose bool) bool {
	text := p.align(rows)
	if prose && lipgloss.Width(text) > p.width {
		if room := p.width - gap - lipgloss.Width(p.align(without(rows, len(rows[0])-1))); room >= minProse {
			text = p.align(wrapLast(rows, room))
		}
	}
	if lipgloss.Width(text) > p.width {
		return false
	}
	for line := range strings.SplitSeq(text, "\n") {
		p.line(line)
	}
	return true
}

// align lays rows out at their full width. Given a width, lipgloss would break
// the names and URLs that people copy.
func (p *Printer) align(rows [][]Cell) string {
	t := table.New().Border(lipgloss.HiddenBorder()).
		BorderTop(false).BorderBottom(false).BorderLeft(false).BorderRight(false).BorderColumn(false).
		StyleFunc(func(int, int) lipgloss.Style { return lipgloss.NewStyle().PaddingLeft(gap) })
	for _, row := range rows {
		t.Row(each(row, func(c Cell) string { return p.paint(c.Tone, clean(c.Text)) })...)
	}
	return t.String()
}

// wrapLast wraps the last column, going on in rows that are otherwise empty.
func wrapLast(rows [][]Cell, width int) (wrapped [][]Cell) {
	for _, row := range rows {
		head, last := row[:len(row)-1], row[len(row)-1]
		for _, text := range wrap(clean(last.Text), width) {
			wrapped = append(wrapped, append(slices.Clone(head), Cell{text, last.Tone}))
			head = make([]Cell, len(head))
		}
	}
	return wrapped
}

func without(rows [][]Cell, column int) [][]Cell {
	return each(rows, func(row []Cell) []Cell { return slices.Delete(slices.Clone(row), column, column+1) })
}
