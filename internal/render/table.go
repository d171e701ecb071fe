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
	// Optional names the columns to leave out, in turn, until the table fits.
	Optional []string
	// Prose is set if the last column is sentences, which may wrap, or move to a
	// line of their own.
	Prose bool
}

const (
	tableIndent = 2
	columnGap   = 2
	// minProse is the narrowest that a column of sentences may be squeezed.
	minProse = 24
)

// Table writes a table. One that cannot be made to fit is written row by row.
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
	narrow := slices.Clone(rows)
	for _, title := range append([]string{""}, t.Optional...) {
		if i := slices.Index(narrow[0], Cell{title, Faint}); i >= 0 {
			for r, row := range narrow {
				narrow[r] = slices.Delete(slices.Clone(row), i, i+1)
			}
		}
		if p.grid(narrow, t.Prose) {
			return
		}
	}
	if !t.Prose || !p.gridOverProse(narrow) {
		p.stack(rows)
	}
}

// columns returns the width of each column, and the offset at which the last starts.
func columns(rows [][]Cell) (widths []int, offset int) {
	widths, offset = make([]int, len(rows[0])), tableIndent
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell.Text))
		}
	}
	for _, width := range widths[:len(widths)-1] {
		offset += width + columnGap
	}
	return widths, offset
}

// aligned is a row up to where its last cell starts.
func (p *Printer) aligned(row []Cell, widths []int) string {
	line := strings.Repeat(" ", tableIndent)
	for i, cell := range row[:len(row)-1] {
		line += p.paint(cell.Tone, cell.Text) + strings.Repeat(" ", widths[i]-lipgloss.Width(cell.Text)+columnGap)
	}
	return line
}

// grid writes aligned columns, if they fit.
func (p *Printer) grid(rows [][]Cell, prose bool) bool {
	widths, offset := columns(rows)
	last, room := len(widths)-1, p.width-offset
	if room < widths[last] && (!prose || room < minProse) {
		return false
	}
	for _, row := range rows {
		line := p.aligned(row, widths)
		for _, text := range wrap(row[last].Text, room) {
			p.line(line + p.paint(row[last].Tone, text))
			line = strings.Repeat(" ", offset)
		}
	}
	return true
}

// gridOverProse writes aligned columns, if they fit, with each row's sentences
// beneath it.
func (p *Printer) gridOverProse(rows [][]Cell) bool {
	widths, offset := columns(rows)
	if offset-columnGap > p.width {
		return false
	}
	p.line(p.aligned(rows[0], widths))
	for _, row := range rows[1:] {
		p.line(p.aligned(row, widths))
		p.Text(tableIndent+widths[0]+columnGap*2, Faint, row[len(row)-1].Text)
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
