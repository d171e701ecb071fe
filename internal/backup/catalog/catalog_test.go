package catalog

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

var epoch = time.Date(2026, 3, 1, 6, 0, 0, 0, time.UTC)

// A shelf is a store in memory.
type shelf struct {
	t       *testing.T
	sizes   map[string]int64
	records map[string][]byte
	nonce   uint32
}

func newShelf(t *testing.T) *shelf {
	return &shelf{t: t, sizes: map[string]int64{}, records: map[string][]byte{}}
}

func (s *shelf) catalog() Catalog { return New(s.sizes, s.records) }

// save does what a saver does, at so many hours after the epoch.
func (s *shelf) save(cluster string, id membership.ClusterID, at Position, hour, keep int) (saved Record, place Placement, pruned []Record) {
	s.nonce++
	saved = Record{History: History{Cluster: cluster, ClusterID: id}, Position: at, Time: epoch.Add(time.Duration(hour) * time.Hour), Size: 32, SHA256: strings.Repeat("0", 64)}
	saved.File = FileName(cluster, saved.Time, s.nonce, false)
	before := s.catalog()
	place = before.Place(saved)
	saved.History = place.History
	data, err := saved.Encode()
	if err != nil {
		s.t.Fatal(err)
	}
	s.sizes[saved.File], s.records[saved.File] = saved.Size, data
	pruned = before.Prunable(saved, keep)
	for _, old := range pruned {
		delete(s.sizes, old.File)
		delete(s.records, old.File)
	}
	return saved, place, pruned
}

// add saves main, and prunes nothing.
func (s *shelf) add(id membership.ClusterID, revision int64, hour int) Record {
	saved, _, _ := s.save("main", id, Position{revision, uint64(revision)}, hour, 0)
	return saved
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if diff := gocmp.Diff(wanted, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestOnlyWholeBackupsAreListed(t *testing.T) {
	s := newShelf(t)
	whole, short, lost, garbled, unrecorded := s.add(1, 10, 0), s.add(1, 11, 1), s.add(1, 12, 2), s.add(1, 13, 3), s.add(1, 14, 4)
	s.sizes[short.File]--
	delete(s.sizes, lost.File)
	s.records[garbled.File] = []byte("{")
	delete(s.records, unrecorded.File)
	s.sizes["main-20260301T060000.000Z.db"] = 32 // quorate snapshot names its files so

	c := s.catalog()
	want(t, "backups", c.Backups, []Record{whole})
	want(t, "flawed", seq.Map(c.Flawed, func(f Flaw) string { return f.File }), []string{short.File, lost.File, garbled.File})
	want(t, "unfinished", c.Unfinished, []string{unrecorded.File})
	want(t, "clusters", c.Clusters(), []string{"main"})
	want(t, "another cluster's part", c.Only("events").Empty() && c.Only("events").Unfinished == nil, true)
	want(t, "a flaw is superseded", slices.ContainsFunc(c.Flawed, c.Supersedes), false)

	// Only a later backup of its own history makes up for a flawed one.
	s.add(2, 20, 5)
	want(t, "superseded by another history", s.catalog().Supersedes(c.Flawed[0]), false)
	s.records[garbled.File], _ = garbled.Encode()
	want(t, "superseded by its own", s.catalog().Supersedes(c.Flawed[0]), true)
}

func TestLatestGoesByRevisionAndNewestByTime(t *testing.T) {
	s := newShelf(t)
	fastClock, last := s.add(2, 10, 100), s.add(2, 11, 1)
	otherID := s.add(1, 5, 2)
	c := s.catalog()
	want(t, "latest", c.Latest(), []Record{last, otherID})
	for hour, wanted := range map[int]Record{0: {}, 1: last, 99: otherID, 100: fastClock} {
		got, found := c.Newest("main", epoch.Add(time.Duration(hour)*time.Hour-time.Minute))
		want(t, "newest", got, wanted)
		want(t, "found", found, wanted.File != "")
	}
}

func TestEmptyBackupIsNotRecentOnceThereWasData(t *testing.T) {
	s := newShelf(t)
	first := s.add(1, 1, 1)
	got, _ := s.catalog().Newest("main", epoch.Add(9*time.Hour))
	want(t, "newest of a new cluster", got, first)
	full := s.add(1, 50, 2)
	s.add(1, 1, 3)
	got, _ = s.catalog().Newest("main", epoch.Add(9*time.Hour))
	want(t, "newest of an emptied cluster", got, full)
}

func TestPlace(t *testing.T) {
	for name, c := range map[string]struct {
		cluster    string
		id         membership.ClusterID
		at         Position
		damage     func(s *shelf, last Record)
		generation int
		broken     Break
	}{
		"further on":                    {at: Position{21, 21}, generation: 1},
		"idle":                          {at: Position{20, 20}, generation: 1},
		"another cluster":               {cluster: "events", at: Position{1, 1}, generation: 1},
		"recovered":                     {id: 2, at: Position{21, 21}, generation: 1, broken: NewID},
		"emptied":                       {at: Position{19, 21}, generation: 2, broken: WentBack},
		"restored, with a bump":         {at: Position{1e9, 4}, generation: 2, broken: WentBack},
		"behind one whose file is gone": {at: Position{15, 15}, damage: func(s *shelf, last Record) { delete(s.sizes, last.File) }, generation: 2, broken: WentBack},
		"perhaps behind":                {at: Position{15, 15}, damage: func(s *shelf, last Record) { s.records[last.File] = nil }, generation: 2, broken: Unreadable},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShelf(t)
			s.add(1, 10, 0)
			if last := s.add(1, 20, 1); c.damage != nil {
				c.damage(s, last)
			}
			saved, place, pruned := s.save(cmp.Or(c.cluster, "main"), cmp.Or(c.id, 1), c.at, 2, 1)
			want(t, "generation", saved.Generation, c.generation)
			want(t, "break", place.Break, c.broken)
			want(t, "whether any was pruned", len(pruned) > 0, c.broken == Unbroken && c.cluster == "")
		})
	}
}
