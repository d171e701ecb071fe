package etcdadmin

import (
	"context"
	"sync"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Inquire puts further questions to members that have just been observed.
func (c *Cluster) Inquire(ctx context.Context, q membership.Inquiry) membership.Testimony {
	var (
		t  membership.Testimony
		wg sync.WaitGroup
	)
	if len(q.Silent) > 0 {
		leader := c.conn(q.Leader.URL)
		wg.Go(func() { t.Hearing = new(c.witness.hear(ctx, leader, q)) })
	}
	if len(q.PeerURLs) > 0 {
		t.Listeners = make([]membership.Listener, len(q.PeerURLs))
		for i, url := range q.PeerURLs {
			wg.Go(func() { t.Listeners[i] = c.connectPatiently(ctx, url) })
		}
	}
	if len(q.Links) > 0 {
		t.Links = make([]membership.LinkReport, len(q.Links))
		for i, m := range q.Links {
			wg.Go(func() { t.Links[i] = c.reportLinks(ctx, m, q.Links) })
		}
	}
	if len(q.Copies) > 0 {
		var voters []voter
		for _, m := range q.Copies {
			voters = append(voters, voter{m.ID, c.conn(m.URL)})
		}
		compare := c.compare
		if q.Thorough {
			compare = c.hashAll
		}
		wg.Go(func() { t.Comparison = new(compare(ctx, voters)) })
	}
	if len(q.Quotas) > 0 {
		t.Quotas = make([]membership.Quota, len(q.Quotas))
		for i, m := range q.Quotas {
			l := c.conn(m.URL)
			wg.Go(func() { t.Quotas[i] = membership.Quota{Member: m.ID, Bytes: l.readQuota(ctx, m.ID)} })
		}
	}
	if len(q.Processes) > 0 {
		t.Processes = make([]membership.ProcessReport, len(q.Processes))
		for i, m := range q.Processes {
			wg.Go(func() { t.Processes[i] = c.reportProcess(ctx, m) })
		}
	}
	if q.Lock != "" {
		via := c.conn(q.Lock)
		wg.Go(func() { t.Lock = new(c.readLock(ctx, via)) })
	}
	wg.Wait()
	return t
}
