package controller

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// The labels avoid "namespace" and "cluster", which scrapers set themselves.
const (
	planeLabel   = "control_plane"
	clusterLabel = "etcd_cluster"
)

// metrics is a prometheus.Collector. Gauges show the last look and nothing older,
// so a cluster that cannot be read has no figures, not stale ones.
type metrics struct {
	readable, held, quorum, voters, healthy, tolerance, orphans, findings *prometheus.Desc
	steps, refusals                                                       *prometheus.CounterVec

	mu       sync.Mutex
	trackers map[string]*tracker
}

func newMetrics() *metrics {
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{planeLabel}, labels...), nil)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{planeLabel}, labels...))
	}
	return &metrics{
		readable:  gauge("quorate_readable", "1 if the last look read the machines and every etcd cluster, else 0."),
		held:      gauge("quorate_held_machines", "Leaving machines that wait for the controller."),
		quorum:    gauge("quorate_quorum", "1 if the cluster has quorum, 0 if a member says that it is lost.", clusterLabel),
		voters:    gauge("quorate_voters", "Voting members.", clusterLabel),
		healthy:   gauge("quorate_healthy_voters", "Voters that served a linearizable read.", clusterLabel),
		tolerance: gauge("quorate_fault_tolerance", "How many more voters can fail before quorum is lost.", clusterLabel),
		orphans:   gauge("quorate_orphan_members", "Members that have no machine.", clusterLabel),
		findings:  gauge("quorate_findings", "Findings of the last look, as quorate status gives them.", "code", "severity"),
		steps:     counter("quorate_steps_total", "Steps that ended, by how they did.", clusterLabel, "action", "state"),
		refusals:  counter("quorate_refusals_total", "Refusals, each counted once however long it lasts.", "code"),
		trackers:  map[string]*tracker{},
	}
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.readable, m.held, m.quorum, m.voters, m.healthy, m.tolerance, m.orphans, m.findings} {
		out <- desc
	}
	m.steps.Describe(out)
	m.refusals.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	var gauges []prometheus.Metric
	m.mu.Lock()
	for _, t := range m.trackers {
		gauges = append(gauges, t.gauges...)
	}
	m.mu.Unlock()
	for _, gauge := range gauges {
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
	m.steps.DeletePartialMatch(prometheus.Labels{planeLabel: plane})
	m.refusals.DeletePartialMatch(prometheus.Labels{planeLabel: plane})
}

// A tracker keeps the metrics of one control plane.
type tracker struct {
	*metrics
	plane  string
	gauges []prometheus.Metric // guarded by metrics.mu
}

// observe replaces the gauges. The view is nil if the look failed.
func (t *tracker) observe(view *membership.View, held int) {
	var gauges []prometheus.Metric
	set := func(desc *prometheus.Desc, value int, labels ...string) {
		gauges = append(gauges, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), append([]string{t.plane}, labels...)...))
	}
	readable := 0
	if view != nil {
		readable = t.measure(view, set)
	}
	set(t.readable, readable)
	set(t.held, held)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gauges = gauges
}

func (t *tracker) measure(view *membership.View, set func(*prometheus.Desc, int, ...string)) (readable int) {
	findings, orphans := map[[2]string]int{}, map[string]int{}
	for _, f := range advice.Findings(view) {
		findings[[2]string{string(f.Code), string(f.Severity)}]++
		if f.Code == advice.CodeOrphanMember {
			orphans[f.Cluster]++
		}
	}
	for labels, n := range findings {
		set(t.findings, n, labels[:]...)
	}
	if len(view.Inventory.Unseen) == 0 {
		readable = 1
	}
	for _, c := range view.Clusters {
		switch name, tally := c.Spec.Name, c.Tally(); c.QuorumState {
		case membership.HasQuorum:
			set(t.quorum, 1, name)
			set(t.voters, tally.Voters, name)
			set(t.healthy, tally.Healthy, name)
			set(t.tolerance, tally.Tolerance(), name)
			set(t.orphans, orphans[name], name)
		case membership.NoQuorum:
			set(t.quorum, 0, name)
		case membership.Unknown, membership.WrongCluster, membership.Split:
			readable = 0
		}
	}
	return readable
}

func (t *tracker) stepped(step planner.Step, state reconcile.State) {
	t.steps.WithLabelValues(t.plane, step.Cluster, string(step.Action), string(state)).Inc()
}

func (t *tracker) refused(code advice.Code) {
	t.refusals.WithLabelValues(t.plane, string(code)).Inc()
}
