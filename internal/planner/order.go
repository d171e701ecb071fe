package planner

import (
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// searchBudget bounds how many positions are compared. Past it the first safe
// move is taken, which only an inventory of dozens of zones comes to.
const searchBudget = 5000

// A path is a safe order of moves.
type path struct {
	steps []Step
	end   position
	// earlyLeaders counts leaders that leave ahead of a follower, and fragile
	// the steps after which losing some zone would cost quorum.
	earlyLeaders, fragile int
}

func (a *path) better(b *path) bool {
	if a.earlyLeaders != b.earlyLeaders {
		return a.earlyLeaders < b.earlyLeaders
	}
	return a.fragile < b.fragile
}

// search finds the best order of a set of moves.
type search struct {
	*planner
	moves []move
	// best remembers, for each set of moves still to make, the best way to make
	// them, or nil if there is none. The set fixes every count that matters.
	best map[string]*path
}

// order returns the safe order of moves that keeps the clusters able to lose a
// zone for the most steps. If there is no safe order it makes none of them,
// except that a learner in the way holds up only the additions (rule 6).
func (p *planner) order(from position, moves []move) (path, *Refusal) {
	s := &search{planner: p, moves: moves, best: map[string]*path{}}
	all := make([]int, len(moves))
	for i := range all {
		all[i] = i
	}
	if best := s.from(from, all); best != nil {
		return *best, nil
	}
	partial, refusal := s.deadEnd(from, all)
	if refusal == nil || refusal.Cause == LearnerInTheWay {
		return partial, refusal
	}
	return path{end: from}, refusal
}

func (s *search) from(at position, pending []int) *path {
	if len(pending) == 0 {
		return &path{end: at}
	}
	key := fmt.Sprint(pending)
	if known, ok := s.best[key]; ok {
		return known
	}
	var best *path
	var tried []string
	for _, i := range s.candidates(at, pending) {
		shape := s.shape(s.moves[i])
		if slices.Contains(tried, shape) {
			continue
		}
		next, steps, refusal := s.make(at, s.moves[i])
		if refusal != nil {
			continue
		}
		tried = append(tried, shape)
		rest := without(pending, i)
		if tail := s.from(next, rest); tail != nil {
			whole := s.extend(s.moves[i], steps, rest, tail)
			if best == nil || whole.better(best) {
				best = whole
			}
		}
		if len(s.best) > searchBudget || best != nil && !(&path{}).better(best) {
			break
		}
	}
	s.best[key] = best
	return best
}

// extend puts one move's steps before the best way to make the rest.
func (s *search) extend(m move, steps []Step, rest []int, tail *path) *path {
	whole := *tail
	whole.steps = slices.Concat(steps, tail.steps)
	whole.fragile += seq.Count(steps, func(step Step) bool { return len(step.FragileZones) > 0 })
	if m.leads() && slices.ContainsFunc(rest, func(i int) bool { return s.moves[i].leavers != nil && !s.moves[i].leads() }) {
		whole.earlyLeaders++
	}
	return &whole
}

// candidates returns the moves that may come next, the preferred one first.
func (s *search) candidates(at position, pending []int) []int {
	departures := seq.Filter(pending, func(i int) bool { return s.moves[i].leavers != nil && s.covered(s.moves[i], pending) })
	arrivals := seq.Filter(pending, func(i int) bool { return s.moves[i].joiners != nil })
	begun := seq.Filter(arrivals, func(i int) bool { return s.begun(s.moves[i]) })
	if len(begun) == 0 {
		return slices.Concat(departures, arrivals)
	}
	// A machine that is half way in is finished before another is begun, and is
	// overtaken only by a departure that does not depend on it.
	next := s.moves[begun[0]].joiners[0]
	if next.ID == 0 || s.progressing(next) {
		return slices.Concat(begun, departures)
	}
	stuck := next.Health != membership.Unstarted
	if stuck && slices.ContainsFunc(departures, func(i int) bool { return s.completes(at, i, pending) }) {
		return departures
	}
	return slices.Concat(departures, begun)
}

// completes reports whether there is a safe order that starts with move i.
func (s *search) completes(at position, i int, pending []int) bool {
	next, _, refusal := s.make(at, s.moves[i])
	return refusal == nil && s.from(next, without(pending, i)) != nil
}

// covered reports whether a departure leaves each cluster at least the healthy
// Voters that it will end with. If not, it is a replacement, and its newcomer
// goes first (rule 3).
func (s *search) covered(d move, pending []int) bool {
	for _, m := range seq.Filter(d.leavers, (*membership.MemberState).Healthy) {
		surplus := 0
		for _, i := range pending {
			surplus += seq.Count(s.moves[i].leavers, func(o *membership.MemberState) bool { return o.Cluster == m.Cluster && o.Healthy() })
			surplus -= seq.Count(s.moves[i].joiners, func(o *membership.MemberState) bool { return o.Cluster == m.Cluster })
		}
		if surplus <= 0 {
			return false
		}
	}
	return true
}

// shape is equal for moves that the search cannot tell apart.
func (s *search) shape(m move) string {
	return seq.Join(slices.Concat(m.leavers, m.joiners), ",", func(o *membership.MemberState) string {
		cut := seq.Filter(o.Cluster.Members, o.CutFrom)
		return fmt.Sprintf("%q %q %s %t %t %t %t %t %v", o.Cluster.Spec.Name, o.Zone(), o.Health, o.Learner, o.Leads(), o.Odd, o.Reserved(), o.CanReconnect(), membership.IDs(cut))
	})
}

func (s *search) make(at position, m move) (position, []Step, *Refusal) {
	if m.leavers != nil {
		return s.depart(at, m)
	}
	return s.arrive(at, m)
}

// deadEnd makes safe moves until none is left, and says what stops the next.
// The refusal is nil if there turns out to be a complete order after all.
func (s *search) deadEnd(at position, pending []int) (path, *Refusal) {
	var first *Refusal
	for _, i := range s.candidates(at, pending) {
		next, steps, refusal := s.make(at, s.moves[i])
		if refusal == nil {
			rest, refusal := s.deadEnd(next, without(pending, i))
			rest.steps = append(steps, rest.steps...)
			return rest, refusal
		}
		if first == nil {
			first = refusal
		}
	}
	return path{end: at}, first
}

func (m move) leads() bool { return slices.ContainsFunc(m.leavers, (*membership.MemberState).Leads) }

func without(pending []int, i int) []int {
	return seq.Filter(pending, func(j int) bool { return j != i })
}
