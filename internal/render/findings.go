package render

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Findings writes findings. Those of one code that share a remedy, as a machine's
// do across clusters, are written together.
func (p *Printer) Findings(findings []membership.Finding) {
	tones := map[membership.Severity]Tone{membership.Critical: Bad, membership.Warning: Warn, membership.Info: Faint}
	for rest := slices.Clone(findings); len(rest) > 0; {
		first := rest[0]
		var clusters, messages []string
		rest = slices.DeleteFunc(rest, func(f membership.Finding) bool {
			if f.Code != first.Code || f.Severity != first.Severity || f.Remedy.String() != first.Remedy.String() {
				return false
			}
			clusters, messages = appendNew(clusters, f.Cluster), appendNew(messages, f.Message)
			return true
		})
		title := "  " + p.paint(tones[first.Severity], string(first.Severity)) + " " + p.paint(Strong, string(first.Code))
		if first.Cluster != "" {
			title += p.paint(Faint, " in "+clean(list(clusters)))
		}
		p.line(title)
		for _, message := range messages {
			p.Text(4, Plain, message+".")
		}
		p.Remedy(4, first.Remedy)
	}
}

func appendNew(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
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
