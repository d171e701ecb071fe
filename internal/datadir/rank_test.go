package datadir

import (
	"slices"
	"testing"
)

func TestRank(t *testing.T) {
	one, other := Identity{ClusterID: 1}, Identity{ClusterID: 2}
	var got []string
	for _, r := range Rank([]State{
		{Path: "a longer log of an older term", Identity: one, LastTerm: 2, LastIndex: 90, CommitIndex: 40},
		{Path: "a higher commit index", Identity: one, LastTerm: 3, LastIndex: 49, CommitIndex: 49},
		{Path: "a learner", Identity: one, LastTerm: 3, LastIndex: 50, Learner: true},
		{Path: "the voter", Identity: one, LastTerm: 3, LastIndex: 50, CommitIndex: 47},
		{Path: "its equal", Identity: one, LastTerm: 3, LastIndex: 50},
		{Path: "another cluster", Identity: other, LastTerm: 9, LastIndex: 900},
	}) {
		if r.MostCurrent {
			got = append(got, r.Path)
		}
	}
	if want := []string{"the voter", "another cluster"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
