package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Plan writes a plan's steps and what they lead to. It leaves out the refusals.
func (p *Printer) Plan(view *membership.View, plan planner.Plan, words advice.Plan) {
	if len(plan.Steps) == 0 {
		if len(plan.Refusals) == 0 {
			p.Text(0, Good, strings.TrimSpace("Nothing to do. "+words.Note))
		}
		return
	}
	zoned := slices.ContainsFunc(view.Inventory.Machines, func(m membership.Machine) bool { return m.Zone != "" })
	t := Table{Header: []string{"#", "ACTION", "CLUSTER", "MEMBER", "HEALTHY", "CAN FAIL", "WHY"}, Prose: true}
	if len(view.Clusters) == 1 {
		t.Optional = []string{"CLUSTER"}
	}
	for i, step := range plan.Steps {
		action := Cell{string(step.Action), Strong}
		if step.Action == planner.Remove {
			action.Tone = Warn
		}
		t.Rows = append(t.Rows, []Cell{
			{strconv.Itoa(i + 1), Faint}, action, {Text: step.Cluster}, {Text: step.Name},
			{Text: fmt.Sprintf("%d of %d", step.After.Available(), step.After.Voters)}, tolerance(step, zoned), {Text: advice.Reason(step)},
		})
	}
	p.Textf(0, Strong, "Plan: %s. HEALTHY and CAN FAIL count the voters after each step.", advice.Plural(len(plan.Steps), "step"))
	p.Table(t)
	if words.Note != "" {
		p.Text(2, Plain, strings.TrimSpace(words.Note))
	}
	for _, gap := range words.Unchecked {
		p.Text(2, Warn, Unchecked(gap))
	}
	if len(words.Warnings) > 0 {
		p.Blank()
		p.Text(0, Strong, "After this plan")
		p.Findings(words.Warnings)
	}
}

// Unchecked is the sentence for something that could not be checked.
func Unchecked(gap string) string { return "Not checked: " + gap + "." }

// tolerance says what can fail after a step, without loss of quorum.
func tolerance(step planner.Step, zoned bool) Cell {
	text := advice.Plural(step.After.Tolerance(), "voter")
	switch {
	case step.After.Tolerance() == 0:
		return Cell{"no voter", Warn}
	case len(step.FragileZones) > 0:
		return Cell{text + ", but not zone " + strings.Join(step.FragileZones, " or "), Warn}
	case zoned:
		text += " or 1 zone"
	}
	return Cell{text, Good}
}
