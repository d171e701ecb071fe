package etcdadmin

import (
	"context"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// transferPoll is how often a leader's metrics are read for the sake of progress alone.
const transferPoll = 500 * time.Millisecond

// An outflow follows how much a leader sends. etcd counts a snapshot's bytes only once it
// is through, so until then the nearest figure is all that the leader's host has sent.
type outflow struct {
	mu     sync.Mutex
	leader membership.MemberID
	// before is the last reading in which no snapshot was under way, or else the first.
	before, latest outflowReading
}

type outflowReading struct {
	snapshotMetrics
	at time.Time
}

// note takes in a reading of the leader's metrics, whatever it was made for.
func (o *outflow) note(leader membership.MemberID, metrics snapshotMetrics) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest = outflowReading{metrics, time.Now()}
	if o.leader != leader || !metrics.sending() {
		o.leader, o.before = leader, o.latest
	}
}

func (o *outflow) stale(leader membership.MemberID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.leader != leader || time.Since(o.latest.at) >= transferPoll
}

func (o *outflow) to(learner membership.MemberID) membership.Transfer {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest.inFlight[learner] == 0 {
		return membership.Transfer{Complete: o.latest.delivered[learner] > 0}
	}
	return membership.Transfer{Sent: int64(o.latest.hostSent - o.before.hostSent), Took: o.latest.at.Sub(o.before.at)}
}

// Transfer estimates how far the leader has got with sending its database to a learner.
func (c *Cluster) Transfer(ctx context.Context, leader membership.Respondent, learner membership.MemberID) membership.Transfer {
	if c.outflow.stale(leader.ID) {
		// Metrics that hang must not hold up the learner's promotion for long.
		ctx, cancel := context.WithTimeout(ctx, max(transferPoll, 4*c.roundTime))
		defer cancel()
		metrics, err := c.readMetrics(ctx, leader)
		if err != nil {
			return membership.Transfer{}
		}
		c.outflow.note(leader.ID, metrics.snapshots)
	}
	return c.outflow.to(learner)
}
