package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/datadir"
)

// Directories writes stopped members' states, cluster by cluster.
func (p *Printer) Directories(all []datadir.Ranked) {
	for i, dirs := range groupBy(all, func(d datadir.Ranked) uint64 { return uint64(d.ClusterID) }) {
		if i > 0 {
			p.Blank()
		}
		table := Table{Header: []string{"DIRECTORY", "MEMBER", "ID", "LAST TERM", "LAST INDEX", "COMMIT", "APPLIED", "REVISION"}, Optional: []string{"APPLIED", "ID", "REVISION", "COMMIT"}}
		best := dirs[slices.IndexFunc(dirs, func(d datadir.Ranked) bool { return d.MostCurrent })]
		var equals []string
		for _, d := range dirs {
			table.Rows = append(table.Rows, []Cell{
				{Text: d.Path}, {Text: role(d.State)}, {Text: d.MemberID.String()},
				number(d.LastTerm), number(d.LastIndex), number(d.CommitIndex), number(d.AppliedIndex), number(uint64(d.Revision)),
			})
			if !d.MostCurrent && d.Compare(best.State) == 0 {
				equals = append(equals, d.Path)
			}
		}
		p.Textf(0, Strong, "Cluster %s, etcd %s", best.ClusterID, best.Version)
		p.Table(table)
		p.Blank()
		p.storedMembers(best.Members)
		p.Blank()
		if len(table.Rows) == 1 {
			p.Text(0, Plain, "You gave only one directory of this cluster. If other members still have data, inspect that too. "+
				"Recover from the one with the highest last term, and then the highest last index.")
			continue
		}
		p.Textf(0, Good, "Most current: %s (%s).", best.Path, role(best.State))
		if len(equals) > 0 {
			p.Textf(0, Plain, "The same log is in %s.", list(equals))
		}
	}
}

// StoredSnapshot writes what a snapshot file holds.
func (p *Printer) StoredSnapshot(s datadir.StoredSnapshot) {
	p.Textf(0, Strong, "Snapshot %s, etcd %s", s.Path, s.Version)
	p.Textf(2, Plain, "Its database is %s, at revision %d and applied index %d.", humanize.Bytes(uint64(s.Size)), s.Revision, s.AppliedIndex)
	if s.Checksum {
		p.Text(2, Good, "Its checksum is correct.")
	} else {
		p.Text(2, Warn, "It has no checksum. It is incomplete, or was copied from a data directory.")
	}
	p.Blank()
	p.storedMembers(s.Members)
}

func number(n uint64) Cell { return Cell{Text: strconv.FormatUint(n, 10)} }

func role(s datadir.State) string {
	name := cmp.Or(s.Name, s.MemberID.String())
	switch {
	case s.Removed:
		return name + ", removed"
	case s.Learner:
		return name + ", a learner"
	}
	return name
}

func (p *Printer) storedMembers(members []datadir.Member) {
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
