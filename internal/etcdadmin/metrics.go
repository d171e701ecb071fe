package etcdadmin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// maxMetricsSize is some twenty times what etcd serves.
const maxMetricsSize = 4 << 20

// metricPrefixes pick the families that are parsed. All of them would take longer than a probe.
var metricPrefixes = []string{"etcd_network_", "etcd_server_id", "etcd_server_quota_", "process_"}

// peerMetrics is what a member's /metrics says of its peers. etcd tells this
// nowhere else. A peer has no entry until there has been contact with it.
type peerMetrics struct {
	// received counts the bytes from each peer. Only a leader hears from them all.
	received map[membership.MemberID]float64
	// active falls to zero when a connection is closed, but not when packets are lost.
	active map[membership.MemberID]float64
	// started is when its own process did. A restart shows nowhere in its Status.
	started   []*dto.Metric
	snapshots snapshotMetrics
}

// snapshotMetrics is what a leader's /metrics says of the databases that it sends.
type snapshotMetrics struct {
	// inFlight and delivered count them for each peer.
	inFlight, delivered map[membership.MemberID]float64
	// hostSent counts every byte that has left its network namespace. etcd 3.5 lacks it.
	hostSent float64
}

func (m snapshotMetrics) sending() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.inFlight)), func(n float64) bool { return n > 0 })
}

func newMetricsTransport(cfg Config) *http.Transport {
	return &http.Transport{
		TLSClientConfig: cfg.TLS.Clone(),
		IdleConnTimeout: 5 * time.Second,
		DialContext: func(ctx context.Context, _, hostPort string) (net.Conn, error) {
			return cfg.Dial(ctx, hostPort)
		},
	}
}

// readMetrics reads the metrics that a member serves on its client port.
func (c *Cluster) readMetrics(ctx context.Context, m membership.Respondent) (peerMetrics, error) {
	// It takes a handshake, and then several round trips for the text.
	ctx, cancel := context.WithTimeout(ctx, 2*c.cfg.ProbeTimeout)
	defer cancel()
	url := strings.TrimSuffix(m.URL, "/") + "/metrics"
	families, err := c.fetchMetrics(ctx, m.URL)
	if err != nil {
		return peerMetrics{}, fmt.Errorf("%s could not be read: %w", url, err)
	}
	// Behind a load balancer, each connection may reach another member.
	if _, own := byMember(families["etcd_server_id"], "server_id", 0)[m.ID]; !own {
		return peerMetrics{}, fmt.Errorf("%s are not those of member %s", url, m.ID)
	}
	return peerMetrics{
		received: byMember(families["etcd_network_peer_received_bytes_total"], "From", m.ID),
		active:   byMember(families["etcd_network_active_peers"], "Remote", m.ID),
		started:  families["process_start_time_seconds"].GetMetric(),
		snapshots: snapshotMetrics{
			inFlight:  byMember(families["etcd_network_snapshot_send_inflights_total"], "To", m.ID),
			delivered: byMember(families["etcd_network_snapshot_send_success"], "To", m.ID),
			hostSent:  total(families["process_network_transmit_bytes_total"]),
		},
	}, nil
}

func (c *Cluster) fetchMetrics(ctx context.Context, clientURL string) (map[string]*dto.MetricFamily, error) {
	to, err := c.destination(clientURL)
	if err != nil {
		return nil, err
	}
	transport := c.metrics
	if to.socket { // sockets share one host name, and so cannot share a pool
		transport = newMetricsTransport(Config{TLS: c.cfg.TLS, Dial: to.dial})
		defer transport.CloseIdleConnections()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, destination{}.scheme(to.secure)+to.host+"/metrics", http.NoBody)
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	var wanted bytes.Buffer
	lines := bufio.NewScanner(http.MaxBytesReader(nil, resp.Body, maxMetricsSize))
	for lines.Scan() {
		name := bytes.TrimPrefix(lines.Bytes(), []byte("# TYPE "))
		if slices.ContainsFunc(metricPrefixes, func(prefix string) bool { return bytes.HasPrefix(name, []byte(prefix)) }) {
			fmt.Fprintf(&wanted, "%s\n", lines.Bytes())
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(&wanted)
}

// byMember returns a family's values by the member that a label names. Members that
// run in one process share their metrics, so those of another Local are left out.
func byMember(family *dto.MetricFamily, label string, local membership.MemberID) map[membership.MemberID]float64 {
	values := map[membership.MemberID]float64{}
	for _, metric := range family.GetMetric() {
		labels := map[string]string{"Local": local.String()}
		for _, pair := range metric.GetLabel() {
			labels[pair.GetName()] = pair.GetValue()
		}
		var id membership.MemberID
		if id.UnmarshalText([]byte(labels[label])) == nil && id != 0 && labels["Local"] == local.String() {
			values[id] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return values
}

func total(counters *dto.MetricFamily) (sum float64) {
	for _, metric := range counters.GetMetric() {
		sum += metric.GetCounter().GetValue()
	}
	return sum
}

// reportProcess asks a member when its process started (rule 15).
func (c *Cluster) reportProcess(ctx context.Context, m membership.Respondent) membership.ProcessReport {
	report := membership.ProcessReport{Member: m.ID}
	switch metrics, err := c.readMetrics(ctx, m); {
	case err != nil:
		report.Problem, report.Inconclusive = err.Error(), timedOut(err)
	case len(metrics.started) == 0:
		report.Problem = "its metrics lack process_start_time_seconds"
	default:
		report.Process = membership.Process(metrics.started[0].GetGauge().GetValue())
	}
	return report
}

// linkPoll is how often a member is asked again while one of its links is down.
const linkPoll = 100 * time.Millisecond

// reportLinks asks a voter which peers it is connected to (rule 18). A member that
// has only just started is given a moment to connect to all of the others.
func (c *Cluster) reportLinks(ctx context.Context, m membership.Respondent, all []membership.Respondent) membership.LinkReport {
	for start := time.Now(); ; {
		report := membership.LinkReport{Member: m.ID}
		metrics, err := c.readMetrics(ctx, m)
		if err == nil && len(metrics.active) == 0 {
			err = errors.New("its metrics lack etcd_network_active_peers")
		}
		if err != nil {
			report.Problem = err.Error()
			return report
		}
		for _, other := range all {
			if metrics.active[other.ID] > 0 {
				report.Connected = append(report.Connected, other.ID)
			}
		}
		if len(report.Connected) == len(all)-1 || time.Since(start) > DefaultProbeTimeout/2 || !pause(ctx, linkPoll) {
			return report
		}
	}
}
