// Package catalog makes the decisions about a store's backups: which are whole,
// which are one history, which may be pruned and whether they are recent. It does
// no I/O and reads no clock.
package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// A Catalog is what one listing of a store shows.
type Catalog struct {
	// Backups have a record, and a file of the recorded size. Each history's are
	// together, oldest first.
	Backups []Record
	Flawed  []Flaw
	// Unfinished are snapshots that a save has stored, and has not recorded.
	Unfinished []string
}

// A Flaw is a backup that cannot be relied on. It is never counted, and never pruned.
type Flaw struct {
	File string
	// Cluster and Time are from the file's name.
	Cluster string
	Time    time.Time
	// Record is nil if it could not be read.
	Record *Record
	// Problem is a clause.
	Problem string
}

// New makes a catalog from the sizes of a store's files, by name, and from the
// contents of the records, by the name of their snapshot.
func New(sizes map[string]int64, records map[string][]byte) Catalog {
	var c Catalog
	for _, file := range slices.Sorted(maps.Keys(records)) {
		r, err := Decode(file, records[file])
		flaw := Flaw{File: file, Record: &r}
		flaw.Cluster, flaw.Time, _ = parseFileName(file)
		switch size, present := sizes[file]; {
		case err != nil:
			flaw.Record, flaw.Problem = nil, "its record cannot be read: "+err.Error()
		case !present:
			flaw.Problem = "it has a record, but the file is missing"
		case size != r.Size:
			flaw.Problem = fmt.Sprintf("it has %d bytes, and its record says %d", size, r.Size)
		default:
			c.Backups = append(c.Backups, r)
			continue
		}
		c.Flawed = append(c.Flawed, flaw)
	}
	slices.SortFunc(c.Backups, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.ClusterID, b.ClusterID), compare(a, b))
	})
	for _, file := range slices.Sorted(maps.Keys(sizes)) {
		_, recorded := records[file]
		if _, _, ours := parseFileName(file); ours && !recorded {
			c.Unfinished = append(c.Unfinished, file)
		}
	}
	return c
}

// Empty reports whether there is no backup, whole or not.
func (c Catalog) Empty() bool { return len(c.Backups)+len(c.Flawed) == 0 }

// Clusters returns the names of the clusters that have backups, whole or not.
func (c Catalog) Clusters() []string {
	names := slices.Concat(seq.Map(c.Backups, func(r Record) string { return r.Cluster }), seq.Map(c.Flawed, func(f Flaw) string { return f.Cluster }))
	slices.Sort(names)
	return slices.Compact(names)
}

// Only returns the part of the catalog that is about one cluster, or all of it for no name.
func (c Catalog) Only(cluster string) Catalog {
	if cluster == "" {
		return c
	}
	return Catalog{
		Backups: seq.Filter(c.Backups, func(r Record) bool { return r.Cluster == cluster }),
		Flawed:  seq.Filter(c.Flawed, func(f Flaw) bool { return f.Cluster == cluster }),
		Unfinished: seq.Filter(c.Unfinished, func(file string) bool {
			of, _, _ := parseFileName(file)
			return of == cluster
		}),
	}
}

// Of returns the backups of one history, oldest first.
func (c Catalog) Of(h History) []Record {
	return seq.Filter(c.Backups, func(r Record) bool { return r.History == h })
}

// Latest returns the last backup of each history, by cluster and then by time.
func (c Catalog) Latest() []Record {
	var latest []Record
	for i, r := range c.Backups {
		if i == len(c.Backups)-1 || c.Backups[i+1].History != r.History {
			latest = append(latest, r)
		}
	}
	slices.SortStableFunc(latest, func(a, b Record) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), a.Time.Compare(b.Time)) })
	return latest
}

// Supersedes reports whether a whole backup is later than a flawed one, so that nobody
// who asks for the newest could mean that. Without a record, only the time can tell.
func (c Catalog) Supersedes(f Flaw) bool {
	return slices.ContainsFunc(c.Only(f.Cluster).Backups, func(r Record) bool {
		if f.Record == nil {
			return r.Time.After(f.Time)
		}
		return r.History == f.Record.History && compare(r, *f.Record) > 0
	})
}

// clockSkew is how far ahead of the reader's clock a saver's may be.
const clockSkew = 5 * time.Minute

// Newest returns a cluster's most recent backup. One that is dated after now does
// not count: it would hide that the backups have stopped. Nor does an empty one, of a
// cluster that has had data.
func (c Catalog) Newest(cluster string, now time.Time) (newest Record, found bool) {
	backups := c.Only(cluster).Backups
	if filled := seq.Filter(backups, func(r Record) bool { return r.Revision > 1 }); len(filled) > 0 {
		backups = filled
	}
	for _, r := range backups {
		if !r.Time.After(now.Add(clockSkew)) && r.Time.After(newest.Time) {
			newest, found = r, true
		}
	}
	return newest, found
}
