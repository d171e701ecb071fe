//go:build bench

// Package load measures what an action costs those who write to etcd meanwhile.
package load

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const (
	writeInterval = 5 * time.Millisecond
	writeTimeout  = time.Second
	// aftermath covers the second for which a removed member lives on.
	aftermath = 1500 * time.Millisecond
)

// load starts a write at every tick, whatever became of the earlier ones. The
// sandbox's writers each wait for their last write, and so would hide from a
// stall most of the writes that it fails.
type load struct {
	mu     sync.Mutex
	acks   []time.Time
	failed int
}

// During runs an action among steady writes. It returns the longest time in
// which none was acknowledged, and how many failed.
func During(t *testing.T, action func(), clients ...*clientv3.Client) (gap time.Duration, failed int) {
	t.Helper()
	var (
		l      load
		writes sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	writes.Go(func() {
		ticks := time.Tick(writeInterval)
		for n := 0; ctx.Err() == nil; n++ {
			<-ticks
			writes.Go(func() { l.write(t.Context(), clients[n%len(clients)], n) })
		}
	})
	l.awaitAckAfter(t, time.Now().Add(100*time.Millisecond))
	action()
	l.awaitAckAfter(t, time.Now().Add(aftermath))
	stop()
	writes.Wait()

	for i, ack := range l.acks[1:] {
		gap = max(gap, ack.Sub(l.acks[i]))
	}
	return gap, l.failed
}

func (l *load) write(ctx context.Context, client *clientv3.Client, n int) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := client.Put(ctx, fmt.Sprint("/bench/", n), "")

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failed++
		return
	}
	l.acks = append(l.acks, time.Now())
}

func (l *load) awaitAckAfter(t *testing.T, moment time.Time) {
	t.Helper()
	st.Eventually(t, "a write to be acknowledged", func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if slices.ContainsFunc(l.acks, moment.Before) {
			return nil
		}
		return fmt.Errorf("%d have failed", l.failed)
	})
}
