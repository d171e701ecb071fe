// Package gauges turns a view into Prometheus gauges, for the controller and for status.
package gauges

import (
	"io"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// The labels avoid "namespace" and "cluster", which scrapers set themselves.
const (
	PlaneLabel   = "control_plane"
	ClusterLabel = "etcd_cluster"
)

// LocalPlane is the [PlaneLabel] of a control plane that is not one of a fleet.
const LocalPlane = "local"

var (
	readable  = Gauge("quorate_readable", "1 if the last look read the machines and every etcd cluster, else 0.")
	quorum    = Gauge("quorate_quorum", "1 if the cluster has quorum, 0 if a member says that it is lost.", ClusterLabel)
	voters    = Gauge("quorate_voters", "Voting members.", ClusterLabel)
	healthy   = Gauge("quorate_healthy_voters", "Voters that served a linearizable read.", ClusterLabel)
	tolerance = Gauge("quorate_fault_tolerance", "How many more voters can fail before quorum is lost.", ClusterLabel)
	orphans   = Gauge("quorate_orphan_members", "Members that have no machine.", ClusterLabel)
	findings  = Gauge("quorate_findings", "Findings of the last look, as quorate status gives them.", "code", "severity")
	size      = Gauge("quorate_db_size_bytes", "Size of a member's database file.", ClusterLabel, "member", "member_id")
	inUse     = Gauge("quorate_db_in_use_bytes", "The part of a member's database file that is in use.", ClusterLabel, "member", "member_id")
	quota     = Gauge("quorate_db_quota_bytes", "Size at which a member raises NOSPACE.", ClusterLabel, "member", "member_id")
	expiry    = Gauge("quorate_certificate_expiry_timestamp_seconds", "When the first certificate of that use expires.", ClusterLabel, "use")
)

// Gauge describes one that has the [PlaneLabel] first.
func Gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{PlaneLabel}, labels...), nil)
}

// Describe sends the description of every gauge that [Measure] can return.
func Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{readable, quorum, voters, healthy, tolerance, orphans, findings, size, inUse, quota, expiry} {
		out <- desc
	}
}

// A sample is the gauges of one look at one control plane.
type sample struct {
	plane  string
	gauges []prometheus.Metric
}

func (s *sample) set(desc *prometheus.Desc, value int64, labels ...string) {
	s.gauges = append(s.gauges, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), append([]string{s.plane}, labels...)...))
}

// Measure returns the gauges of a view, which is nil if the look failed. What was not
// read has no gauge.
func Measure(plane string, view *membership.View) []prometheus.Metric {
	s := &sample{plane: plane}
	if view != nil && s.measure(view) {
		s.set(readable, 1)
	} else {
		s.set(readable, 0)
	}
	return s.gauges
}

func (s *sample) measure(view *membership.View) (complete bool) {
	found, orphaned := map[[2]string]int64{}, map[string]int64{}
	for _, f := range advice.Findings(view) {
		found[[2]string{string(f.Code), string(f.Severity)}]++
		if f.Code == advice.CodeOrphanMember {
			orphaned[f.Cluster]++
		}
	}
	for labels, n := range found {
		s.set(findings, n, labels[:]...)
	}
	complete = len(view.Inventory.Unseen) == 0
	for _, c := range view.Clusters {
		switch name, tally := c.Spec.Name, c.Tally(); c.QuorumState {
		case membership.HasQuorum:
			s.set(quorum, 1, name)
			s.set(voters, int64(tally.Voters), name)
			s.set(healthy, int64(tally.Healthy), name)
			s.set(tolerance, int64(tally.Tolerance()), name)
			s.set(orphans, orphaned[name], name)
		case membership.NoQuorum:
			s.set(quorum, 0, name)
		case membership.Unknown, membership.WrongCluster, membership.Split:
			complete = false
		}
		s.measureUpkeep(c)
	}
	return complete
}

func (s *sample) measureUpkeep(c *membership.Cluster) {
	for _, m := range c.Members {
		for desc, bytes := range map[*prometheus.Desc]int64{size: m.Status.DBSize, inUse: m.Status.DBSizeInUse, quota: m.Status.Quota} {
			if bytes > 0 {
				s.set(desc, bytes, c.Spec.Name, m.Label(), m.ID.String())
			}
		}
	}
	first := map[membership.CertificateUse]int64{}
	for _, cert := range c.Certificates() {
		if at, seen := first[cert.Use]; !seen || cert.NotAfter.Unix() < at {
			first[cert.Use] = cert.NotAfter.Unix()
		}
	}
	for use, at := range first {
		s.set(expiry, at, c.Spec.Name, string(use))
	}
}

// WriteText writes the gauges of a view in the format of node_exporter's textfile collector.
func WriteText(w io.Writer, plane string, view *membership.View) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, gauge := range Measure(plane, view) {
			out <- gauge
		}
	}))
	families, err := registry.Gather()
	for i := 0; err == nil && i < len(families); i++ {
		_, err = expfmt.MetricFamilyToText(w, families[i])
	}
	return err
}
