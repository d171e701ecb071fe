package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/datadir"
)

// shownRejections keeps the next steps on the screen. JSON has them all.
const shownRejections = 10

// RecoveryPlan writes what a recovery starts from and what it will make.
func (p *Printer) RecoveryPlan(source datadir.State, plan *datadir.Plan) {
	p.Text(0, Strong, "From "+source.Path)
	if source.ClusterID != 0 {
		p.Textf(2, Plain, "Member %s, of cluster %s.", role(source), source.ClusterID)
		p.Textf(2, Plain, "Its log ends at term %d, index %d; its commit index is %d.", source.LastTerm, source.LastIndex, source.CommitIndex)
	}
	if source.TornTail {
		p.Text(2, Plain, "The last record is incomplete because of a crash. It was never acknowledged.")
	}
	p.Textf(2, Plain, "Its database is %s, at revision %d, from etcd %s.", humanize.Bytes(uint64(source.Size)), source.Revision, source.Version)
	p.Blank()
	p.storedMembers(source.Members)
	p.Blank()
	p.Text(0, Strong, "To "+plan.Out)
	p.Textf(2, Plain, "A new cluster with one member: %s, at %s.", plan.Name, strings.Join(plan.PeerURLs, ","))
	p.Textf(2, Plain, "The revision is raised by %s and compacted, so that watchers list again.", humanize.Comma(plan.Bump))
}

// Recovered writes what a recovery made.
func (p *Printer) Recovered(source datadir.State, plan *datadir.Plan, r datadir.Result) {
	p.Textf(0, Good, "Recovered into %s: cluster %s, revision %d.", plan.Out, r.ClusterID, r.Revision)
	if source.ClusterID != 0 {
		p.Textf(2, Plain, "Log entries replayed: %d. Entries past the recorded commit index, all kept: %d.", r.Replayed, r.PastCommit)
		p.rejections(r.Rejected)
	}
	if len(r.ClearedAlarms) > 0 {
		p.Textf(2, Warn, "Alarms cleared: %s. etcd raises them again if the cause is not fixed.", list(r.ClearedAlarms))
	}
	p.Textf(2, Plain, "%s was not changed.", source.Path)
}

func (p *Printer) rejections(all []datadir.Rejection) {
	switch {
	case all == nil:
		p.Text(2, Plain, "The etcd binary replayed the log. It does not report which entries it rejected.")
		return
	case len(all) == 0:
		p.Text(2, Plain, "None was rejected.")
		return
	}
	p.Textf(2, Warn, "Rejected by etcd's rules: %d. Normally their clients got the same errors.", len(all))
	table := Table{Header: []string{"INDEX", "OPERATION", "KEY", "REASON"}, Prose: true}
	for _, r := range all[:min(len(all), shownRejections)] {
		table.Rows = append(table.Rows, []Cell{number(r.Index), {Text: r.Operation}, {Text: cmp.Or(r.Key, none)}, {Text: r.Reason}})
	}
	p.Table(table)
	if len(all) > shownRejections {
		p.Textf(2, Plain, "%d more are not shown. -o json lists them all.", len(all)-shownRejections)
	}
}

// NextSteps writes numbered steps. The commands of one step are chained, so that
// when they are pasted together, a failure stops the rest.
func (p *Printer) NextSteps(steps []advice.Remedy) {
	p.Blank()
	p.Text(0, Strong, "Next:")
	for i, step := range steps {
		end := "."
		if len(step.Commands) > 0 {
			end = ":"
		}
		lead := fmt.Sprintf("  %d. ", i+1)
		for _, line := range wrap(clean(step.Text+end), p.width-len(lead)) {
			p.line(lead + line)
			lead = strings.Repeat(" ", len(lead))
		}
		for j, command := range step.Commands {
			if j < len(step.Commands)-1 {
				command += " &&"
			}
			p.Command(len(lead)+2, command)
		}
	}
}
