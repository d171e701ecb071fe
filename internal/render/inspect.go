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
	for rest := slices.Clone(all); len(rest) > 0; {
		if len(rest) < len(all) {
			p.Blank()
		}
		cluster := rest[0].ClusterID
		table := Table{Header: []string{"DIRECTORY", "MEMBER", "ID", "LAST TERM", "LAST INDEX", "COMMIT", "APPLIED", "REVISION"}, Optional: []string{"APPLIED", "ID", "REVISION", "COMMIT"}}
		var best datadir.Ranked
		var equals []string
		rest = slices.DeleteFunc(rest, func(d datadir.Ranked) bool {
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
		if len(table.Rows) == 1 {
			p.Text(0, Plain, "This is the only directory given of its cluster. If other members' data survives, inspect that too: "+
				"recover from the highest last term and, among those, the highest last index.")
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
		p.Text(2, Good, "Its checksum holds.")
	} else {
		p.Text(2, Warn, "It has no checksum: it was cut short, or copied out of a data directory.")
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
