package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/tools/record"
)

const (
	// firstLookSpacing spreads a fleet's routine looks out, since each keeps the
	// phase of its first. A thousand at once would time each other out.
	firstLookSpacing = 25 * time.Millisecond
	// routineLooks is how many routine looks may run at once. Without a limit, a
	// controller that falls behind slows its own probes, starts tunnels for them,
	// and never catches up.
	routineLooks = 12
	// connectedFleet is the most control planes whose connections are kept between
	// looks. Beyond it they cost more memory than dialling costs time.
	connectedFleet = 50
)

// A pool holds the workers that are running, by the name of their control plane.
type pool struct {
	Policy
	probeTimeout time.Duration
	recorder     record.EventRecorder
	log          *slog.Logger
	metrics      *metrics
	// guards is nil unless drains are guarded.
	guards *guards
	// term is the one in which the workers may act.
	term term

	tasks sync.WaitGroup
	// answering and silent each admit routineLooks, so that control planes that could
	// not be read last time wait only for each other.
	answering, silent chan struct{}
	urgent            urgency

	mu      sync.Mutex
	running map[string]*worker
	// pending and connected are the workers that were so after their last pass.
	pending, connected map[*worker]bool
	firstLook          time.Time
	closed             bool
}

func newPool(policy Policy, probeTimeout time.Duration, recorder record.EventRecorder, log *slog.Logger) *pool {
	return &pool{
		Policy: policy, probeTimeout: probeTimeout, recorder: recorder, log: log, metrics: newMetrics(),
		running: map[string]*worker{}, pending: map[*worker]bool{}, connected: map[*worker]bool{},
		answering: make(chan struct{}, routineLooks), silent: make(chan struct{}, routineLooks),
	}
}

// close waits for each worker to finish the call in hand, so that the Lease is not
// given up with a step in flight.
func (ws *pool) close() {
	ws.mu.Lock()
	ws.closed = true
	for name := range ws.running {
		ws.stopLocked(name)
	}
	ws.mu.Unlock()
	ws.tasks.Wait()
}

// watch makes sure that the plane has a worker. If urgent, it looks at once.
func (ws *pool) watch(name string, p plane, urgent bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.closed {
		return
	}
	w := ws.running[name]
	if w == nil || w.plane.home().UID != p.home().UID {
		ws.stopLocked(name)
		if ws.firstLook = ws.firstLook.Add(firstLookSpacing); time.Until(ws.firstLook) < 0 {
			ws.firstLook = time.Now()
		}
		ctx, cancel := context.WithCancel(context.Background())
		w = &worker{
			pool: ws, plane: p, cancel: cancel, wake: make(chan struct{}, 1),
			report: newReporter(ws.recorder, ws.log.With("controlPlane", name), ws.metrics.track(name), ws.term),
		}
		ws.running[name] = w
		delay := time.Until(ws.firstLook)
		ws.tasks.Go(func() { w.run(ctx, delay) })
	}
	if urgent {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// stop ends the plane's worker, if it has one, without waiting for it.
func (ws *pool) stop(name string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.stopLocked(name)
}

func (ws *pool) stopLocked(name string) {
	if w := ws.running[name]; w != nil {
		w.cancel()
		delete(ws.running, name)
		ws.metrics.forget(name)
	}
}

// share records a worker's needs. It returns how many workers have something
// pending, and whether this one may keep its session.
func (ws *pool) share(w *worker, pending, wantsSession bool) (busy int, keep bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.pending, w)
	delete(ws.connected, w)
	if pending {
		ws.pending[w] = true
	}
	if wantsSession && len(ws.connected) < connectedFleet {
		ws.connected[w] = true
	}
	return len(ws.pending), ws.connected[w] || len(ws.running) <= connectedFleet
}
