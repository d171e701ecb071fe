package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/recovery"
)

// shownRejections keeps the next steps on the screen. JSON has them all.
const shownRejections = 10

// Directories writes stopped members' states, cluster by cluster.
func (p *Printer) Directories(all []recovery.Ranked) {
	for rest := slices.Clone(all); len(rest) > 0; {
		if len(rest) < len(all) {
			p.Blank()
		}
		cluster := rest[0].ClusterID
		table := Table{Header: []string{"DIRECTORY", "MEMBER", "ID", "LAST TERM", "LAST INDEX", "COMMIT", "APPLIED", "REVISION"}, Optional: "APPLIED"}
		var best recovery.Ranked
		var equals []string
		rest = slices.DeleteFunc(rest, func(d recovery.Ranked) bool {
			if d.ClusterID != cluster {
				return false
			}
			if d.MostCurrent {
				best = d
			}
			table.Rows = append(table.Rows, []Cell{
				{Text: d.Path}, {Text: role(d.State)}, {Text: d.MemberID.String()},
				number(d.LastTerm), number(d.LastIndex), number(d.CommitIndex), number(d.AppliedIndex), number(uint64(d.Revision)),
			})
			return true
		})
		for _, d := range all {
			if d.ClusterID == cluster && !d.MostCurrent && d.Compare(best.State) == 0 {
				equals = append(equals, d.Path)
			}
		}
		p.Textf(0, Strong, "Cluster %s, etcd %s", cluster, best.Version)
		p.Table(table)
		p.Blank()
		p.storedMembers(best.Members)
		p.Blank()
		p.Textf(0, Good, "Most current: %s (%s).", best.Path, role(best.State))
		if len(equals) > 0 {
			p.Textf(0, Plain, "The same log is in %s.", list(equals))
		}
	}
}

func number(n uint64) Cell { return Cell{Text: strconv.FormatUint(n, 10)} }

func role(s recovery.State) string {
	name := cmp.Or(s.Name, s.MemberID.String())
	switch {
	case s.Removed:
		return name + ", removed"
	case s.Learner:
		return name + ", a learner"
	}
	return name
}

func (p *Printer) storedMembers(members []recovery.Member) {
	table := Table{Header: []string{"MEMBER", "ID", "ROLE", "PEER URLS"}}
	for _, m := range members {
		kind := "voter"
		if m.Learner {
			kind = "learner"
		}
		table.Rows = append(table.Rows, []Cell{{Text: cmp.Or(m.Name, none)}, {Text: m.ID.String()}, {Text: kind}, {Text: strings.Join(m.PeerURLs, ",")}})
	}
	p.Table(table)
}

// RecoveryPlan writes what a recovery starts from and what it will make.
func (p *Printer) RecoveryPlan(source recovery.State, plan *recovery.Plan) {
	p.Text(0, Strong, "From "+source.Path)
	if source.ClusterID != 0 {
		p.Textf(2, Plain, "Member %s, of cluster %s.", role(source), source.ClusterID)
		p.Textf(2, Plain, "Its log ends at term %d, index %d; its commit index is %d.", source.LastTerm, source.LastIndex, source.CommitIndex)
	}
	if source.TornTail {
		p.Text(2, Plain, "A crash cut the last record short, before it could be acknowledged.")
	}
	p.Textf(2, Plain, "Its database is %s, at revision %d, from etcd %s.", humanize.Bytes(uint64(source.Size)), source.Revision, source.Version)
	p.Blank()
	p.storedMembers(source.Members)
	p.Blank()
	p.Text(0, Strong, "To "+plan.Out)
	p.Textf(2, Plain, "A new cluster whose only member is %s, at %s.", plan.Name, strings.Join(plan.PeerURLs, ","))
	p.Textf(2, Plain, "The revision is raised by %s and compacted, so that watchers list again.", humanize.Comma(plan.Bump))
}

// Recovered writes what a recovery made.
func (p *Printer) Recovered(source recovery.State, plan *recovery.Plan, r recovery.Result) {
	p.Textf(0, Good, "Recovered into %s: cluster %s, revision %d.", plan.Out, r.ClusterID, r.Revision)
	if source.ClusterID != 0 {
		p.Textf(2, Plain, "Log entries replayed: %d. Saved past the commit index: %d.", r.Replayed, r.PastCommit)
		p.rejections(r.Rejected)
	}
	if len(r.ClearedAlarms) > 0 {
		p.Textf(2, Warn, "Alarms cleared: %s. etcd raises them again if their cause remains.", list(r.ClearedAlarms))
	}
	p.Textf(2, Plain, "%s was not changed.", source.Path)
}

func (p *Printer) rejections(all []recovery.Rejection) {
	switch {
	case all == nil:
		p.Text(2, Plain, "etcd did the replay, and does not tell which entries it rejected.")
		return
	case len(all) == 0:
		p.Text(2, Plain, "None was rejected.")
		return
	}
	p.Textf(2, Warn, "Rejected by etcd's rules: %d. As a rule their clients were given the same errors.", len(all))
	table := Table{Header: []string{"INDEX", "OPERATION", "KEY", "REASON"}, Prose: true}
	for _, r := range all[:min(len(all), shownRejections)] {
		table.Rows = append(table.Rows, []Cell{number(r.Index), {Text: r.Operation}, {Text: cmp.Or(r.Key, none)}, {Text: r.Reason}})
	}
	p.Table(table)
	if len(all) > shownRejections {
		p.Textf(2, Plain, "%d more are left out; -o json lists them all.", len(all)-shownRejections)
	}
}

// NextSteps writes numbered steps. The commands of one step are chained, so that
// when they are pasted together, a failure stops the rest.
func (p *Printer) NextSteps(steps []membership.Remedy) {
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

// Meter writes how far a transfer has come.
type Meter struct {
	printer *Printer
	shown   time.Time
	ended   bool
}

// NewMeter returns a Meter that writes to p.
func NewMeter(p *Printer) *Meter { return &Meter{printer: p} }

// Update writes a line at the start and at the end, and one a second between.
func (m *Meter) Update(done, total uint64) {
	if total > 0 && !m.ended && (done == total || time.Since(m.shown) >= progressEvery) {
		m.shown, m.ended = time.Now(), done == total
		m.printer.Textf(3, Faint, "%s of %s (%d%%)", humanize.Bytes(done), humanize.Bytes(total), done*100/total)
	}
}
