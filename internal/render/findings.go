package render

import (
	"cmp"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/quorate-etcd/quorate/internal/advice"
)

// Findings writes findings. Those of one code that share a remedy, as a machine's
// do across clusters, go under one title.
func (p *Printer) Findings(findings []advice.Finding) {
	tones := map[advice.Severity]Tone{advice.Critical: Bad, advice.Warning: Warn, advice.Info: Faint}
	title := func(f advice.Finding) string {
		return "  " + p.paint(tones[f.Severity], string(f.Severity)) + " " + p.paint(Strong, string(f.Code))
	}
	withRemedies(p, 4, findings, func(f advice.Finding) advice.Remedy { return f.Remedy }, func(findings []advice.Finding) {
		for _, alike := range groupBy(findings, title) {
			var clusters, messages []string
			for _, f := range alike {
				clusters, messages = appendNew(clusters, f.Cluster), appendNew(messages, f.Message)
			}
			line := title(alike[0])
			if alike[0].Cluster != "" {
				line += p.paint(Faint, " in "+clean(list(clusters)))
			}
			p.line(line)
			for _, message := range messages {
				p.Text(4, Plain, message+".")
			}
		}
	})
}

// Refusals writes what was refused, why, and what to do.
func (p *Printer) Refusals(refusals advice.Refusals) {
	withRemedies(p, 2, refusals, func(r *advice.Refusal) advice.Remedy { return r.Remedy }, func(refusals []*advice.Refusal) {
		for _, r := range refusals {
			lead := "Refused"
			if r.Outcome == advice.Failed {
				lead = "Error"
			}
			p.Text(0, Bad, lead+": "+r.Summary+".")
			for _, detail := range r.Details {
				p.Text(2, Plain, detail+".")
			}
		}
	})
}

// withRemedies writes the problems that share a remedy together, and the remedy
// once. Where only the commands are shared, each text is kept: it may hold a
// condition.
func withRemedies[T any](p *Printer, indent int, problems []T, remedy func(T) advice.Remedy, write func([]T)) {
	commands := func(t T) string { return cmp.Or(strings.Join(remedy(t).Commands, "\n"), remedy(t).Text) }
	for _, related := range groupBy(problems, commands) {
		for i, same := range groupBy(related, func(t T) string { return remedy(t).Text }) {
			write(same)
			r := remedy(same[0])
			if i > 0 {
				r = advice.Remedy{Text: r.Text + ": the same command as above"}
			}
			p.Remedy(indent, r)
		}
	}
}

// groupBy keeps the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	for _, item := range items {
		if i := slices.IndexFunc(groups, func(g []T) bool { return key(g[0]) == key(item) }); i >= 0 {
			groups[i] = append(groups[i], item)
		} else {
			groups = append(groups, []T{item})
		}
	}
	return groups
}

func appendNew(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// Remedy writes what to do, on one line if it fits.
func (p *Printer) Remedy(indent int, r advice.Remedy) {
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
