package catalog

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// A Break is why a backup does not continue the history before it.
type Break int

const (
	// Unbroken means that it continues the history, or is its cluster's first.
	Unbroken Break = iota
	// NewID means that the cluster's earlier backups have other IDs.
	NewID
	// WentBack means that the revision or the raft index fell.
	WentBack
	// Unreadable means that the last record cannot be read, so a fall could be hidden.
	Unreadable
)

// A Placement says where a new backup belongs.
type Placement struct {
	History History
	Break   Break
	// Previous is the last backup before a break.
	Previous Record
}

// Place finds the history of a new backup, whose own generation is ignored.
func (c Catalog) Place(r Record) Placement {
	c = c.Only(r.Cluster)
	// A record whose file is lost still says how far the cluster had got.
	known := slices.Clone(c.Backups)
	for _, f := range c.Flawed {
		if f.Record != nil {
			known = append(known, *f.Record)
		}
	}
	p := Placement{History: History{r.Cluster, r.ClusterID, 1}}
	own := seq.Filter(known, func(old Record) bool { return old.ClusterID == r.ClusterID })
	if len(own) == 0 {
		if len(known) > 0 {
			p.Break, p.Previous = NewID, slices.MaxFunc(known, func(a, b Record) int { return a.Time.Compare(b.Time) })
		}
		return p
	}
	last := slices.MaxFunc(own, compare)
	switch {
	case r.behind(last.Position):
		p.Break = WentBack
	case slices.ContainsFunc(c.Flawed, func(f Flaw) bool { return f.Record == nil && f.Time.After(last.Time) }):
		p.Break = Unreadable
	default:
		return Placement{History: last.History}
	}
	p.History.Generation, p.Previous = last.Generation+1, last
	return p
}

// Prunable returns the backups to remove, oldest first, so that keep are left of the
// history of saved, which has just been verified (rule 17). They are all older than
// saved, so savers that run together cannot remove each other's last backup.
func (c Catalog) Prunable(saved Record, keep int) []Record {
	older := seq.Filter(c.Of(saved.History), func(r Record) bool { return compare(r, saved) < 0 })
	if keep < 1 || len(older) < keep {
		return nil
	}
	return older[:len(older)-(keep-1)]
}
