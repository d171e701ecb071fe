package render

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

// Cell is one entry of a table.
type Cell struct {
	Text string
	Tone Tone
}

// Table is rows under a header. No cell is ever cut short.
type Table struct {
	Header []string
	Rows   [][]Cell
	// Optional names a column to leave out if the table would not fit with it.
	Optional string
	// Prose is set if the last column is sentences, which may wrap.
	Prose bool
}

const (
	tableIndent = 2
	columnGap   = 2
	// minProse is the narrowest that a column of sentences may be squeezed.
	minProse = 24
)

// Table writes a table. One that is too wide is written row by row instead.
func (p *Printer) Table(t Table) {
	rows := [][]Cell{nil}
	for _, title := range t.Header {
		rows[0] = append(rows[0], Cell{title, Faint})
	}
	for _, row := range t.Rows {
		row = slices.Clone(row)
		for i := range row {
			row[i].Text = clean(row[i].Text)
		}
		rows = append(rows, row)
	}
	if p.grid(rows, t.Prose) {
		return
	}
	if i := slices.Index(t.Header, t.Optional); i >= 0 {
		narrow := make([][]Cell, len(rows))
		for r, row := range rows {
			narrow[r] = slices.Delete(slices.Clone(row), i, i+1)
		}
		if p.grid(narrow, t.Prose) {
			return
		}
	}
	p.stack(rows)
}

// grid writes aligned columns, if they fit.
func (p *Printer) grid(rows [][]Cell, prose bool) bool {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell.Text))
		}
	}
	last, offset := len(widths)-1, tableIndent
	for _, width := range widths[:last] {
		offset += width + columnGap
	}
	room := p.width - offset
	if room < widths[last] && (!prose || room < minProse) {
		return false
	}
	for _, row := range rows {
		line := strings.Repeat(" ", tableIndent)
		for i, cell := range row[:last] {
			line += p.paint(cell.Tone, cell.Text) + strings.Repeat(" ", widths[i]-lipgloss.Width(cell.Text)+columnGap)
		}
		for _, text := range wrap(row[last].Text, room) {
			p.line(line + p.paint(row[last].Tone, text))
			line = strings.Repeat(" ", offset)
		}
	}
	return true
}

// stack writes each row as its first cell and then "title value" pairs.
func (p *Printer) stack(rows [][]Cell) {
	for _, row := range rows[1:] {
		line := strings.Repeat(" ", tableIndent) + p.paint(Strong, row[0].Text)
		for i, cell := range row[1:] {
			if cell.Text == none {
				continue
			}
			title := strings.ToLower(rows[0][i+1].Text) + ":"
			for j, text := range wrap(cell.Text, p.width-tableIndent-columnGap*2-len(title)-1) {
				part := p.paint(cell.Tone, text)
				if j == 0 {
					part = p.paint(Faint, title) + " " + part
				}
				if lipgloss.Width(line+part)+columnGap > p.width {
					p.line(line)
					line = strings.Repeat(" ", tableIndent+columnGap)
				}
				line += strings.Repeat(" ", columnGap) + part
			}
		}
		p.line(line)
	}
}

// none fills a cell that has no value.
const none = "-"

// Definition is a term and what it means.
type Definition struct{ Term, Text string }

// Definitions writes each text beside its term, or under it if that leaves too
// little room.
func (p *Printer) Definitions(entries []Definition) {
	var rows [][]Cell
	for _, e := range entries {
		rows = append(rows, []Cell{{Text: clean(e.Term)}, {Text: clean(e.Text)}})
	}
	if p.grid(rows, true) {
		return
	}
	for _, e := range entries {
		p.Verbatim(tableIndent, e.Term)
		p.Text(tableIndent+columnGap*2, Plain, e.Text)
	}
}
