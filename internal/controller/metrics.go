package controller

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/gauges"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// metrics is a prometheus.Collector. Gauges show the last look and nothing older,
// so a cluster that cannot be read has no figures, not stale ones.
type metrics struct {
	held            *prometheus.Desc
	steps, refusals *prometheus.CounterVec

	mu       sync.Mutex
	trackers map[string]*tracker
}

func newMetrics() *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{gauges.PlaneLabel}, labels...))
	}
	return &metrics{
		held:     gauges.Gauge("quorate_held_machines", "Leaving machines that wait for the controller."),
		steps:    counter("quorate_steps_total", "Steps that ended, by how they did.", gauges.ClusterLabel, "action", "state"),
		refusals: counter("quorate_refusals_total", "Refusals, each counted once however long it lasts.", "code"),
		trackers: map[string]*tracker{},
	}
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	gauges.Describe(out)
	out <- m.held
	m.steps.Describe(out)
	m.refusals.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	var all []prometheus.Metric
	m.mu.Lock()
	for _, t := range m.trackers {
		all = append(all, t.last...)
	}
	m.mu.Unlock()
	for _, gauge := range all {
		out <- gauge
	}
	m.steps.Collect(out)
	m.refusals.Collect(out)
}

func (m *metrics) track(plane string) *tracker {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trackers[plane] = &tracker{metrics: m, plane: plane}
	return m.trackers[plane]
}

func (m *metrics) forget(plane string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.trackers, plane)
	m.steps.DeletePartialMatch(prometheus.Labels{gauges.PlaneLabel: plane})
	m.refusals.DeletePartialMatch(prometheus.Labels{gauges.PlaneLabel: plane})
}

// A tracker keeps the metrics of one control plane.
type tracker struct {
	*metrics
	plane string
	last  []prometheus.Metric // guarded by metrics.mu
}

// observe replaces the gauges. The view is nil if the look failed.
func (t *tracker) observe(view *membership.View, held int) {
	last := append(gauges.Measure(t.plane, view), prometheus.MustNewConstMetric(t.held, prometheus.GaugeValue, float64(held), t.plane))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = last
}

func (t *tracker) stepped(step planner.Step, state reconcile.State) {
	t.steps.WithLabelValues(t.plane, step.Cluster, string(step.Action), string(state)).Inc()
}

func (t *tracker) refused(code advice.Code) {
	t.refusals.WithLabelValues(t.plane, string(code)).Inc()
}
