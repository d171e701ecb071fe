package etcdadmin

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// quietSpell is how long the leader must have received nothing from a member. That
// is three heartbeats at etcd's defaults. Where they are further apart, the read
// that comes with each reading makes the leader send one at once.
const quietSpell = 300 * time.Millisecond

var errDeposed = errors.New("it no longer leads")

// A witness follows what one leader, in one term, receives from its peers (rule 14).
// It remembers its readings, so that only the first round waits for a quiet spell.
type witness struct {
	mu     sync.Mutex
	leader membership.Respondent
	// first is when its first reading ended, and read when its latest began.
	first, read time.Time
	peers       map[membership.MemberID]reading
}

// A reading is a count of bytes, which first stood at that after the time before,
// and by the time since.
type reading struct {
	bytes         float64
	before, since time.Time
}

// hear finds out which of the silent members the leader hears nothing from.
func (w *witness) hear(ctx context.Context, l *memberConn, q membership.Inquiry) membership.Hearing {
	for {
		began := time.Now()
		if err := w.take(ctx, l, q.Leader); err != nil {
			return membership.Hearing{Problem: err.Error(), Inconclusive: errors.Is(err, errDeposed) || timedOut(err)}
		}
		unheard, wait := w.sort(q, began)
		if wait <= 0 {
			return membership.Hearing{Unheard: unheard}
		}
		pause(ctx, wait)
	}
}

// sort returns the members that are not heard, as of a reading that began then, and
// how long it will be until that is known of them all.
func (w *witness) sort(q membership.Inquiry, began time.Time) (unheard []membership.MemberID, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range q.Silent {
		r, contact := w.peers[id]
		unstarted := slices.Contains(q.Unstarted, id)
		if !contact && !unstarted {
			r.since = w.first // a new leader may not have heard from it yet
		}
		switch {
		case contact && !r.before.Before(q.Since): // it was heard in this round
		case contact && unstarted && began.Sub(r.before) < quietSpell: // it has just been started
		case began.Sub(r.since) < quietSpell:
			wait = max(wait, quietSpell-time.Since(r.since), time.Nanosecond)
		default:
			unheard = append(unheard, id)
		}
	}
	return unheard, wait
}

// take takes one reading, and then proves that it was the leader's. A follower
// hears from nobody but its leader, so its word would make the living dead.
func (w *witness) take(ctx context.Context, l *memberConn, leader membership.Respondent) error {
	began := time.Now()
	metrics, err := l.cluster.readMetrics(ctx, leader)
	ended := time.Now()
	// If the metrics failed because the leader has just died, that shows here.
	if lost := l.stillLeads(ctx, leader); lost != nil {
		return lost
	} else if err != nil {
		return err
	}
	l.cluster.outflow.note(leader.ID, metrics.snapshots)
	if len(metrics.received) == 0 && len(metrics.active) > 0 {
		return errors.New("the leader's metrics lack etcd_network_peer_received_bytes_total")
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.leader.ID != leader.ID || w.leader.Term != leader.Term {
		w.leader, w.first, w.read, w.peers = leader, ended, time.Time{}, map[membership.MemberID]reading{}
	}
	for id, bytes := range metrics.received {
		if last, known := w.peers[id]; !known || last.bytes != bytes {
			w.peers[id] = reading{bytes: bytes, before: w.read, since: ended}
		}
	}
	w.read = began
	return nil
}

// stillLeads makes a linearizable read. A term has one leader, so it is enough that
// the term has not changed.
func (l *memberConn) stillLeads(ctx context.Context, leader membership.Respondent) error {
	ctx, cancel := context.WithTimeout(ctx, l.cluster.cfg.ProbeTimeout)
	defer cancel()
	list, err := pb.NewClusterClient(l).MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	switch {
	case err != nil:
		return errors.Join(errDeposed, errors.New(status.Convert(err).Message()))
	case list.GetHeader().GetRaftTerm() != leader.Term:
		return errDeposed
	}
	return nil
}
