package etcdadmin

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// bench/speed has a real snapshot, in a network namespace where nothing else sends.
func TestOutflowCountsFromTheStartOfTheSnapshot(t *testing.T) {
	const leader, nextLeader, learner = 1, 2, 3
	one := map[membership.MemberID]float64{learner: 1}
	synctest.Test(t, func(t *testing.T) {
		var o outflow
		for i, reading := range []struct {
			from    membership.MemberID
			metrics snapshotMetrics
			want    membership.Transfer
		}{
			{leader, snapshotMetrics{hostSent: 500}, membership.Transfer{}},
			{leader, snapshotMetrics{hostSent: 600}, membership.Transfer{}},
			{leader, snapshotMetrics{hostSent: 700, inFlight: one}, membership.Transfer{Sent: 100, Took: time.Second}},
			{leader, snapshotMetrics{hostSent: 900, inFlight: one}, membership.Transfer{Sent: 300, Took: 2 * time.Second}},
			{nextLeader, snapshotMetrics{hostSent: 5000, inFlight: one}, membership.Transfer{}},
			{nextLeader, snapshotMetrics{hostSent: 5050, inFlight: one}, membership.Transfer{Sent: 50, Took: time.Second}},
			{nextLeader, snapshotMetrics{hostSent: 6000, delivered: one}, membership.Transfer{Complete: true}},
		} {
			time.Sleep(time.Second)
			if o.note(reading.from, reading.metrics); o.to(learner) != reading.want {
				t.Errorf("reading %d: got %+v, want %+v", i, o.to(learner), reading.want)
			}
		}
	})
}
