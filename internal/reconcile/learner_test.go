package reconcile_test

import (
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

func TestCopyOfALargeDatabaseShowsProgress(t *testing.T) {
	const unknown = "cp-2 to copy the database (20.0 MB) and start serving (if that takes too long"
	for transfer, want := range map[membership.Transfer]string{
		{Sent: 5e6, Took: 4 * time.Second}: "cp-2 to copy the database (20 MB): about 25% is sent, and 12s left",
		{Complete: true}:                   "cp-2 to open the database (20 MB) that it has received",
		{}:                                 unknown,
		{Sent: 1e4, Took: time.Minute}:     unknown,
		{Sent: 21e6, Took: time.Minute}:    "about 99% is sent, and 1s left",
		{Sent: 40e6, Took: time.Minute}:    unknown,
	} {
		bubble(t, addOne+", cp-2 learner starting", func(_ *testing.T, p *plane) {
			p.main.transfer = transfer
			p.run(advice.Waiting, want)
			p.wantWait(want)
		})
	}
}

// After a snapshot, etcd's applied index stays at zero until the next entry.
func TestLearnerOfAnIdleClusterGetsAnEntry(t *testing.T) {
	for _, condition := range []string{"starting", "lag=1001"} {
		bubble(t, addOne+", cp-2 learner "+condition, func(_ *testing.T, p *plane) {
			p.main.onFlush = func() error {
				learner := &p.main.Members[1]
				learner.Name, learner.Condition, learner.Lag = "cp-2", model.Up, 0
				return nil
			}
			p.run(advice.OK)
			p.wantCalls("lock main", "promote cp-2 in main", "unlock main")
		})
	}
}
