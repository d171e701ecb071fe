package planner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// boxStates are what can be left of machine i, in a cluster of n.
func boxStates(i, n int) []box {
	changed := func(writes int, change func(*stored)) stored {
		d := oldData(i, n, writes)
		change(&d)
		return d
	}
	whole := []stored{
		oldData(i, n, 1), oldData(i, n, 2), oldData(i, n, realWrites),
		// A deposed leader: its log is the longest, but its tail was never committed.
		changed(1, func(d *stored) { d.Last.Index = 99 }),
	}
	stopped := []stored{
		{},
		changed(2, func(d *stored) { d.Damage = "its database is unreadable" }),
		changed(2, func(d *stored) { d.Corrupt, d.writes = true, 0 }),
		// Only the start of its log can be read.
		changed(1, func(d *stored) { d.Damage, d.EndUnknown, d.writes = "its log has a hole", true, realWrites }),
		// It lost its disk, and started afresh under the old IDs.
		changed(1, func(d *stored) { d.Last.Term, d.Unwritten, d.writes = 9, true, 0 }),
	}
	if n > 1 {
		// The same, but alone, and clients have written more to it than to the real one.
		stopped = append(stopped, changed(1, func(d *stored) {
			d.Last, d.Samples, d.Members, d.writes = membership.LogPosition{Term: 9, Index: 900}, nil, d.Members[i:i+1], 0
		}))
	}
	states := []box{{unreachable: true}, {unreachable: true, running: true, data: whole[2]}}
	for _, d := range whole {
		states = append(states, box{data: d, running: true, apiServer: true})
	}
	for _, d := range slices.Concat(whole, stopped) {
		states = append(states, box{data: d, apiServer: true})
	}
	return states
}

func everyRuin(n int, visit func(*ruin)) {
	var extend func([]box)
	extend = func(boxes []box) {
		if len(boxes) == n {
			visit(&ruin{boxes: slices.Clone(boxes)})
			return
		}
		for _, b := range boxStates(len(boxes), n) {
			extend(append(boxes, b))
		}
	}
	extend(nil)
}

// nameTheGone is the request of an operator who names every unreachable machine.
func (w *ruin) nameTheGone() (req planner.RebuildRequest) {
	for i, b := range w.boxes {
		if b.unreachable {
			req.Gone = append(req.Gone, boxName(i))
		}
	}
	return req
}

// reachableWrites is how many of the real writes some reachable disk holds.
func (w *ruin) reachableWrites() int {
	most := 0
	for _, b := range w.boxes {
		if !b.unreachable {
			most = max(most, b.data.writes)
		}
	}
	return most
}

// mustRefuse reports whether a quorum lives, or something runs that cannot be stopped.
func (w *ruin) mustRefuse() bool {
	for i, b := range w.boxes {
		if w.serves(i) || b.running && b.unreachable {
			return true
		}
	}
	return false
}

// plain reports whether some real data survives, and no reachable disk is in doubt.
func (w *ruin) plain() bool {
	return w.reachableWrites() > 0 && !slices.ContainsFunc(w.boxes, func(b box) bool {
		return b.data.HasData() && (b.data.Damage != "" || b.data.writes == 0)
	})
}

// rebuilt fails unless every reachable machine serves one new cluster with that many writes.
func (w *ruin) rebuilt(writes int) error {
	reachable := seq.Filter(w.boxes, func(b box) bool { return !b.unreachable })
	for _, b := range reachable {
		switch d := b.data; {
		case !b.running || !b.apiServer || d.ClusterID == oldCluster || d.ClusterID != reachable[0].data.ClusterID || d.Record != nil:
			return fmt.Errorf("%+v is not a finished member of the new cluster", d.Stamp)
		case d.writes < writes || d.writes == 0:
			return fmt.Errorf("the new cluster has %d writes, and a reachable disk had %d", d.writes, writes)
		}
	}
	return nil
}

// TestEveryStateOfARebuild runs a rebuild on every state of up to two machines, or three
// if -members is raised. From every point at which a run can be killed, it runs the same
// command again, and so on.
func TestEveryStateOfARebuild(t *testing.T) {
	t.Parallel()
	states, points := 0, 0
	for n := 1; n <= min(*stateSize-2, 3); n++ {
		everyRuin(n, func(start *ruin) {
			states++
			points += exploreRuin(t, start)
		})
	}
	t.Logf("%d states, %d points of interruption", states, points)
}

func exploreRuin(t *testing.T, start *ruin) (points int) {
	fail := func(at *ruin, format string, args ...any) {
		t.Helper()
		t.Fatalf("%s\nfrom:\n%s\nat:\n%s", fmt.Sprintf(format, args...), start, at)
	}
	req, writes := start.nameTheGone(), start.reachableWrites()
	if len(req.Gone) > 0 && len(planner.Rebuild(start.survey(), planner.RebuildRequest{Gone: req.Gone[1:]}).Steps) > 0 {
		fail(start, "an unreachable machine was passed over")
	}
	switch refusals := planner.Rebuild(start.survey(), req).Refusals; {
	case len(refusals) == 0 && start.mustRefuse():
		fail(start, "it was not refused")
	case len(refusals) > 0 && !start.mustRefuse() && start.plain():
		fail(start, "it was refused for cause %d", refusals[0].Cause)
	case len(refusals) > 0:
		return 0
	}

	seen, queue := map[string]bool{}, []*ruin{start}
	for ; len(queue) > 0; queue = queue[1:] {
		w := queue[0].clone()
		refusal, err := w.rebuild(req, func() {
			// A run that is killed before it installs its data makes another: the same state.
			if key := w.shape(); !seen[key] {
				seen[key], queue = true, append(queue, w.clone())
			}
		})
		if err == nil && refusal == nil {
			err = w.rebuilt(writes)
		}
		if err != nil || refusal != nil {
			fail(queue[0], "the run ended in %v, %+v", err, refusal)
		}
		if again := planner.Rebuild(w.survey(), req).Refusals; len(again) == 0 || again[0].Cause != planner.QuorumLives {
			fail(w, "a finished rebuild was not refused")
		}
		if err := loseEach(queue[0], start); err != nil {
			fail(queue[0], "%v", err)
		}
	}
	return len(seen)
}

// shape tells apart the states that one start can lead to.
func (w *ruin) shape() string {
	var key []byte
	for _, b := range w.boxes {
		key = append(key, byte(len(b.data.Members)), byte(b.data.Last.Index))
		for _, flag := range []bool{b.data.ClusterID == oldCluster, b.data.Record != nil, b.staged != nil, b.running, b.fenced, b.apiServer} {
			key = append(key, map[bool]byte{true: 1}[flag])
		}
	}
	return string(key)
}

// loseEach destroys one more machine of an interrupted rebuild. The next may be refused,
// but must not prefer older data to what a reachable machine has moved aside.
func loseEach(interrupted, start *ruin) error {
	for i := range interrupted.boxes {
		w, before := interrupted.clone(), start.clone()
		w.boxes[i], before.boxes[i] = box{unreachable: true}, box{unreachable: true}
		refusal, err := w.rebuild(w.nameTheGone(), func() {})
		if err == nil && refusal == nil {
			err = w.rebuilt(before.reachableWrites())
		}
		if err != nil {
			return fmt.Errorf("after the loss of %s: %w", boxName(i), err)
		}
	}
	return nil
}
