package render

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/recovery"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// RebuildPlan writes what the machines hold, which data is used and why, and the
// steps. It leaves out the warnings and the refusals.
func (p *Printer) RebuildPlan(plan *planner.RebuildPlan) {
	for _, c := range plan.Survey.Clusters {
		switch {
		case !slices.Contains(plan.Kept, c):
			p.survey(c, plan.Cluster(c.Spec.Name))
		case len(plan.Steps) > 0:
			p.Textf(0, Good, "%s has quorum, and is left alone.", c.Spec.Name)
		default:
			continue
		}
		p.Blank()
	}
	if len(plan.Steps) == 0 {
		return
	}
	t := Table{Header: []string{"#", "STEP"}, Prose: true}
	for i, step := range plan.Steps {
		t.Rows = append(t.Rows, []Cell{{strconv.Itoa(i + 1), Faint}, {Text: advice.RebuildStep(step)}})
	}
	p.Textf(0, Strong, "Plan: %s. No data is deleted.", advice.Plural(len(plan.Steps), "step"))
	p.Table(t)
}

// survey writes one cluster's disks. chosen is nil if it has no plan.
func (p *Printer) survey(c *membership.ClusterSurvey, chosen *planner.ClusterRebuild) {
	t := Table{Header: []string{"MACHINE", "CLUSTER ID", "LAST TERM", "LAST INDEX", "STATE"}, Optional: []string{"CLUSTER ID"}, Prose: true}
	for _, s := range c.Sites {
		row := []Cell{{Text: s.Machine.Name}, {Text: none}, {Text: none}, {Text: none}, {Text: advice.SiteState(s, chosen)}}
		if d := &s.Disk; d.ClusterID != 0 {
			row[1], row[2], row[3] = Cell{Text: d.ClusterID.String()}, number(d.Last.Term), number(d.Last.Index)
		}
		if chosen != nil && s == chosen.Source {
			row[0].Tone, row[4].Tone = Good, Good
		}
		t.Rows = append(t.Rows, row)
	}
	p.Textf(0, Strong, "The data of %s", c.Spec.Name)
	p.Table(t)
	if chosen != nil {
		p.Text(0, Plain, advice.RebuildBasis(chosen))
	}
}

// RebuildProgress writes a rebuild's events as they happen.
type RebuildProgress struct{ *Progress }

// Began implements [recovery.RebuildProgress].
func (g RebuildProgress) Began(steps []planner.RebuildStep) {
	g.waiting = ""
	for _, step := range steps {
		g.printer.Text(0, Strong, "-> "+advice.RebuildStep(step))
	}
}

// Ended implements [recovery.RebuildProgress].
func (g RebuildProgress) Ended(steps []recovery.StepRecord) {
	for _, step := range steps {
		if made := step.Recovered; made != nil {
			g.printer.Textf(3, Faint, "cluster %s, at revision %d; log entries replayed: %d, rejected: %d", made.ClusterID, made.Revision, made.Replayed, len(made.Rejected))
		}
		if step.MovedTo != "" {
			g.printer.Text(3, Faint, "the old data is in "+step.MovedTo)
		}
	}
	switch {
	case len(steps[0].Steps) > 0: // each has said so itself
	case slices.ContainsFunc(steps, func(s recovery.StepRecord) bool { return s.State != reconcile.Done }):
		g.printer.Text(3, Bad, "failed")
	default:
		g.printer.Text(3, Good, "done")
	}
}

// Chose implements [recovery.RebuildProgress].
func (g RebuildProgress) Chose(c *planner.ClusterRebuild) {
	g.printer.Text(0, Warn, "The logs have changed since the plan was shown. "+advice.RebuildBasis(c))
}

// RebuildAccount writes what a rebuild did and did not do.
func (p *Printer) RebuildAccount(result recovery.RebuildResult) {
	switch {
	case result.Outcome == advice.OK:
		p.Textf(0, Good, "Done: %s.", advice.Plural(len(result.Steps), "step"))
		for _, c := range result.View.Clusters {
			tone, text := margin(c)
			p.Text(2, tone, c.Spec.Name+": "+text)
		}
	case !slices.ContainsFunc(result.Steps, func(s recovery.StepRecord) bool { return s.State != reconcile.Planned }):
		p.Text(0, Plain, "Nothing was changed.")
	default:
		p.Text(0, Strong, "Not all steps were done:")
		for _, step := range result.Steps {
			label := map[reconcile.State]Cell{reconcile.Done: {"done", Good}, reconcile.Failed: {"failed", Bad}, reconcile.Planned: {"not done", Faint}}[step.State]
			p.line("  " + p.paint(label.Tone, fmt.Sprintf("%-9s", label.Text)) + clean(advice.RebuildStep(step.RebuildStep)))
		}
		p.Text(0, Plain, "No data was deleted. Run the same command again to continue.")
	}
	if moved := movedAside(result.Steps); len(moved) > 0 {
		p.Text(0, Plain, "The old data is kept:")
		for _, m := range moved {
			p.Verbatim(2, m.Machine+":"+m.Path)
		}
	}
}

func movedAside(steps []recovery.StepRecord) []movedJSON {
	moved := []movedJSON{}
	for _, step := range steps {
		if step.MovedTo != "" {
			moved = append(moved, movedJSON{step.Cluster.Spec.Name, step.Machine(), step.MovedTo})
		}
		for _, inner := range seq.Filter(step.Steps, func(r reconcile.Record) bool { return r.MovedTo != "" }) {
			moved = append(moved, movedJSON{inner.Cluster, inner.Machine.Name, inner.MovedTo})
		}
	}
	return moved
}
