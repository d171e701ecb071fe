package datadir

import "github.com/quorate-etcd/quorate/internal/membership"

// Ranked is a state among others.
type Ranked struct {
	State
	// MostCurrent is set for one state of each cluster.
	MostCurrent bool `json:"mostCurrent"`
}

// Rank marks, in each cluster, the state to recover from. Among equal logs it
// prefers a voter's, and then the first.
func Rank(states []State) []Ranked {
	ranked := make([]Ranked, len(states))
	best := map[membership.ClusterID]*Ranked{}
	voter := func(s State) bool { return !s.Learner && !s.Removed }
	for i, s := range states {
		ranked[i].State = s
		if b := best[s.ClusterID]; b == nil || s.Compare(b.State) > 0 || s.Compare(b.State) == 0 && voter(s) && !voter(b.State) {
			best[s.ClusterID] = &ranked[i]
		}
	}
	for _, b := range best {
		b.MostCurrent = true
	}
	return ranked
}
