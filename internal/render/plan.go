package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// Plan writes a plan's steps and what they lead to. It leaves out the refusals.
func (p *Printer) Plan(view *membership.View, plan membership.Plan) {
	if len(plan.Steps) == 0 {
		if len(plan.Refusals) == 0 {
			p.Text(0, Good, strings.TrimSpace("Nothing to do. "+plan.Note))
		}
		return
	}
	zoned := slices.ContainsFunc(view.Inventory.Machines, func(m membership.Machine) bool { return m.Zone != "" })
	t := Table{Header: []string{"#", "ACTION", "CLUSTER", "MEMBER", "HEALTHY", "CAN LOSE", "WHY"}, Prose: true}
	for i, step := range plan.Steps {
		action := Cell{string(step.Action), Strong}
		if step.Action == membership.Remove {
			action.Tone = Warn
		}
		t.Rows = append(t.Rows, []Cell{
			{strconv.Itoa(i + 1), Faint}, action, {Text: step.Cluster}, {Text: step.Name},
			{Text: fmt.Sprintf("%d of %d", step.After.Healthy, step.After.Voters)}, tolerance(step, zoned), {Text: step.Reason},
		})
	}
	p.Textf(0, Strong, "Plan: %s, each with the voters that it leaves", plural(len(plan.Steps), "step"))
	p.Table(t)
	if plan.Note != "" {
		p.Text(2, Plain, plan.Note)
	}
	if len(plan.Warnings) > 0 {
		p.Blank()
		p.Text(0, Strong, "Afterwards")
		p.Findings(plan.Warnings)
	}
}

func tolerance(step membership.Step, zoned bool) Cell {
	text := strconv.Itoa(step.After.Tolerance())
	switch {
	case step.After.Tolerance() == 0:
		return Cell{text, Warn}
	case len(step.FragileZones) > 0:
		return Cell{text + ", not zone " + list(step.FragileZones), Warn}
	case zoned:
		text += ", any zone"
	}
	return Cell{text, Good}
}

// Refusal writes the member, the arithmetic and the way out.
func (p *Printer) Refusal(r *membership.Refusal) {
	lead := "Refused"
	if r.Outcome == membership.Failed {
		lead = "Error"
	}
	p.Text(0, Bad, lead+": "+r.Summary+".")
	for _, detail := range r.Details {
		p.Text(2, Plain, detail+".")
	}
	p.Remedy(2, r.Remedy)
}

// Account writes what a run did and did not do.
func (p *Printer) Account(result reconcile.Result) {
	done := 0
	for _, record := range result.Steps {
		if record.State == reconcile.Done {
			done++
		}
	}
	switch {
	case result.Outcome == membership.OK:
		p.Textf(0, Good, "Done: %s.", plural(done, "step"))
		for _, c := range result.View.Clusters {
			tone, text := margin(c)
			p.Text(2, tone, c.Spec.Name+": "+text)
		}
		return
	case done == 0 && !slices.ContainsFunc(result.Steps, func(r reconcile.Record) bool { return r.State == reconcile.Failed }):
		p.Text(0, Plain, "Nothing was changed.")
	}
	for _, record := range result.Steps {
		label := map[reconcile.State]Cell{
			reconcile.Done: {"done", Good}, reconcile.Failed: {"failed", Bad}, reconcile.Planned: {"not done", Faint},
		}[record.State]
		if record.State == reconcile.Failed && result.Outcome == membership.Unsettled {
			label.Text = "unknown"
		}
		p.line("  " + p.paint(label.Tone, fmt.Sprintf("%-9s", label.Text)) + clean(record.String()))
	}
	if result.Outcome == membership.Waiting || result.Outcome == membership.Unsettled {
		p.Text(0, Plain, "Run the same command again to go on from here.")
	}
}

// Failure writes the error that ended a command with that outcome.
func (p *Printer) Failure(outcome membership.Outcome, err error) {
	if refusal, ok := errors.AsType[*membership.Refusal](err); ok {
		p.Refusal(refusal)
		return
	}
	leads := map[membership.Outcome]string{membership.Waiting: "Stopped", membership.Unsettled: "Stopped"}
	p.Error(cmp.Or(leads[outcome], "Error"), err)
}

func list(items []string) string { return strings.Join(items, ", ") }
