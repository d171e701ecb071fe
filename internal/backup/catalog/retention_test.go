package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A life is the truth about one cluster, which the catalog sees only through records.
type life struct {
	name string
	id   membership.ClusterID
	at   Position
	// run has the files that were saved since it last went back or changed its ID,
	// oldest first, less those that were pruned or damaged.
	run []string
}

// next lets time pass, in which the cluster may go back or be recovered.
func (l *life) next(random *rand.Rand) {
	switch event := random.IntN(12); {
	case event == 0:
		l.id, l.run = membership.ClusterID(random.Uint64()|1), nil
	case event == 1 && l.at.Revision > 1: // emptied
		l.at, l.run = Position{1 + random.Int64N(l.at.Revision-1), 1 + random.Uint64N(2*l.at.RaftIndex)}, nil
	case event == 2 && l.at.RaftIndex > 1: // restored with a higher revision
		l.at, l.run = Position{l.at.Revision + 1000, 1 + random.Uint64N(l.at.RaftIndex-1)}, nil
	default:
		l.at.Revision += 1 + random.Int64N(50)
		l.at.RaftIndex += random.Uint64N(50)
	}
}

// Whatever happens to the clusters, the clocks and the files, a save prunes just the
// oldest whole backups of its own cluster's present run.
func TestRetention(t *testing.T) {
	total := 0
	for seed := range uint64(50) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 0)), newShelf(t)
			lives := []*life{{name: "main", id: 2, at: Position{1, 1}}, {name: "main-events", id: 2, at: Position{1, 1}}}
			for range 40 {
				l, keep := lives[random.IntN(len(lives))], random.IntN(5)
				l.next(random)
				saved, _, pruned := s.save(l.name, l.id, l.at, random.IntN(100), keep)
				l.run = append(l.run, saved.File)
				var got, surplus []string
				for _, old := range pruned {
					got = append(got, old.File)
				}
				for keep > 0 && len(l.run) > keep {
					surplus, l.run = append(surplus, l.run[0]), l.run[1:]
				}
				if !slices.Equal(got, surplus) {
					t.Fatalf("%s with --keep %d pruned %q, want %q", saved.File, keep, got, surplus)
				}
				total += len(got)
				if random.IntN(8) == 0 {
					i := random.IntN(len(l.run))
					s.sizes[l.run[i]]--
					l.run = slices.Delete(l.run, i, i+1)
				}
			}
		})
	}
	if total == 0 {
		t.Error("nothing was ever pruned")
	}
}

// The lock of a bucket can expire under a saver that was paused.
func TestSaversThatOverlapLeaveTheNewest(t *testing.T) {
	s := newShelf(t)
	old, slow, fast := s.add(1, 10, 0), s.add(1, 11, 1), s.add(1, 12, 2)
	want(t, "what the slow one prunes", s.catalog().Prunable(slow, 1), []Record{old})
	want(t, "what the fast one prunes", s.catalog().Prunable(fast, 1), []Record{old, slow})
}
