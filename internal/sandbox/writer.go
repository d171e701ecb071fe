package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const writeTimeout = time.Second

// WriterOptions describes a steady load.
type WriterOptions struct {
	// Writers is how many writes may be in flight. It defaults to 4.
	Writers int
	// Interval is each writer's pause between writes. It defaults to 20 ms.
	Interval time.Duration
	// Through names the machines to write through. By default it is whichever
	// are running voters at the time.
	Through []string
}

// WriteStats is what a [Writer] saw.
type WriteStats struct {
	Acknowledged, Failed int
}

// Writer keeps writing new keys, and remembers those that were acknowledged.
type Writer struct {
	reader func(context.Context) (*clientv3.Client, error)
	prefix string
	serial atomic.Int64
	stop   context.CancelFunc
	wg     sync.WaitGroup

	mu    sync.Mutex
	keys  []string
	stats WriteStats
}

// StartWriter starts a load on the cluster, which runs until [Writer.Stop] or
// the end of ctx.
func (c *Cluster) StartWriter(ctx context.Context, opts WriterOptions) *Writer {
	var machines atomic.Pointer[[]string]
	machines.Store(&opts.Through)
	followVoters := func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if voters, err := c.Voters(ctx); err == nil {
			machines.Store(&voters)
		}
	}
	if len(opts.Through) == 0 {
		followVoters(ctx)
	}
	w, ctx := startWriter(ctx, opts, c.Client, func() (clients []*clientv3.Client) {
		for _, m := range c.Seats() {
			if slices.Contains(*machines.Load(), m.Machine.Name) && m.awake() {
				clients = append(clients, m.client)
			}
		}
		return clients
	})
	if len(opts.Through) == 0 {
		w.wg.Go(func() {
			for sleep(ctx, 250*time.Millisecond) {
				followVoters(ctx)
			}
		})
	}
	return w
}

// StartWriter starts a load through one client, for a cluster that is not in a
// sandbox. It ignores [WriterOptions.Through].
func StartWriter(ctx context.Context, client *clientv3.Client, opts WriterOptions) *Writer {
	w, _ := startWriter(ctx, opts,
		func(context.Context) (*clientv3.Client, error) { return client, nil },
		func() []*clientv3.Client { return []*clientv3.Client{client} })
	return w
}

// startWriter also returns a context that ends when the writer stops.
func startWriter(
	ctx context.Context, opts WriterOptions,
	reader func(context.Context) (*clientv3.Client, error), targets func() []*clientv3.Client,
) (*Writer, context.Context) {
	w := &Writer{reader: reader, prefix: "/sandbox/" + rand.Text()[:8] + "/"}
	ctx, w.stop = context.WithCancel(ctx)
	for range cmp.Or(opts.Writers, 4) {
		w.wg.Go(func() {
			for more := true; more; more = sleep(ctx, cmp.Or(opts.Interval, 20*time.Millisecond)) {
				if clients := targets(); len(clients) > 0 {
					w.write(ctx, clients)
				}
			}
		})
	}
	return w, ctx
}

func (w *Writer) write(ctx context.Context, clients []*clientv3.Client) {
	serial := int(w.serial.Add(1))
	key := fmt.Sprintf("%s%08d", w.prefix, serial)
	putCtx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := clients[serial%len(clients)].Put(putCtx, key, "")

	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		w.keys = append(w.keys, key)
		w.stats.Acknowledged++
	case ctx.Err() == nil:
		w.stats.Failed++
	}
}

// Stats returns the figures so far.
func (w *Writer) Stats() WriteStats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stats
}

// WaitForWrites waits until n more writes have been acknowledged.
func (w *Writer) WaitForWrites(ctx context.Context, n int) error {
	for want := w.Stats().Acknowledged + n; w.Stats().Acknowledged < want; {
		if !sleep(ctx, retryInterval) {
			return fmt.Errorf("waiting for writes to be acknowledged: %w", ctx.Err())
		}
	}
	return nil
}

// Stop ends the load and returns its figures.
func (w *Writer) Stop() WriteStats {
	w.stop()
	w.wg.Wait()
	return w.Stats()
}

// Verify stops the load, and fails if the cluster lacks an acknowledged write or
// there was none to check.
func (w *Writer) Verify(ctx context.Context) error {
	lost, err := w.Lost(ctx)
	if len(lost) > 0 {
		return fmt.Errorf("%d of %d acknowledged writes are lost, among them %s",
			len(lost), len(w.keys), strings.Join(lost[:min(len(lost), 10)], ", "))
	}
	return err
}

// Lost stops the load and returns the acknowledged keys that the cluster lacks.
func (w *Writer) Lost(ctx context.Context) ([]string, error) {
	stats := w.Stop()
	if stats.Acknowledged == 0 {
		return nil, fmt.Errorf("no write was acknowledged, and %d failed", stats.Failed)
	}
	stored := map[string]bool{}
	err := retry(ctx, func(ctx context.Context) error {
		client, err := w.reader(ctx)
		if err != nil {
			return err
		}
		reply, err := client.Get(ctx, w.prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
		for _, kv := range reply.Kvs {
			stored[string(kv.Key)] = true
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the writes back: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(w.keys), func(key string) bool { return stored[key] }), nil
}
