package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// Account writes what a run did and did not do.
func (p *Printer) Account(result reconcile.Result) {
	done := 0
	for _, record := range result.Steps {
		if record.State == reconcile.Done {
			done++
		}
	}
	switch {
	case result.Outcome == advice.OK:
		p.Textf(0, Good, "Done: %s.", advice.Plural(done, "step"))
		for _, c := range result.View.Clusters {
			tone, text := margin(c)
			p.Text(2, tone, c.Spec.Name+": "+text)
		}
		return
	case done == 0 && !slices.ContainsFunc(result.Steps, func(r reconcile.Record) bool { return r.State == reconcile.Failed }):
		p.Text(0, Plain, "Nothing was changed.")
	default:
		p.Text(0, Strong, "Not all steps were done:")
	}
	for _, record := range result.Steps {
		label := map[reconcile.State]Cell{
			reconcile.Done: {"done", Good}, reconcile.Failed: {"failed", Bad}, reconcile.Planned: {"not done", Faint},
		}[record.State]
		if record.State == reconcile.Failed && result.Outcome == advice.Unsettled {
			label.Text = "unknown"
		}
		p.line("  " + p.paint(label.Tone, fmt.Sprintf("%-9s", label.Text)) + clean(record.String()))
	}
	if result.Outcome == advice.Waiting || result.Outcome == advice.Unsettled {
		p.Text(0, Plain, "Run the same command again to continue.")
	}
}

// Failure writes the error that ended a command with that outcome.
func (p *Printer) Failure(outcome advice.Outcome, err error) {
	lead := "Error:"
	if outcome == advice.Waiting || outcome == advice.Unsettled {
		lead = "Stopped:"
	}
	first, rest, more := strings.Cut(err.Error(), "\n")
	lines := []string{lead + " " + clean(first)}
	// In a log it stays whole, so that a file name and its cause are found together.
	if p.terminal {
		lines = wrap(lines[0], p.width-2)
	}
	p.line(p.paint(Bad, lead) + strings.Join(lines, "\n  ")[len(lead):])
	if more {
		p.Verbatim(2, rest)
	}
}
