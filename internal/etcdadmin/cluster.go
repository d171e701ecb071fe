// Package etcdadmin is quorate's only way to a running etcd. It observes a
// cluster, sends one step, holds the lock and classifies errors. It decides
// nothing.
//
// It speaks gRPC to one member at a time, not through a clientv3.Client, which
// balances over members, retries changes and waits out a refused connection.
package etcdadmin

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// DefaultProbeTimeout is how long a member has for each reply.
const DefaultProbeTimeout = 2 * time.Second

// ErrTunnel marks a failure of [Config.Dial] that says nothing of the member at
// the far end.
var ErrTunnel = errors.New("tunnel failed")

// DialFunc makes a connection.
type DialFunc func(ctx context.Context, hostPort string) (net.Conn, error)

// Config says how to reach one etcd cluster.
type Config struct {
	// Cluster is the name of the cluster's membership.ClusterSpec.
	Cluster string
	// Endpoints are client URLs to start from. One that answers is enough.
	Endpoints []string
	// Members are probed too, while no member gives a list. They come from stored data.
	Members []membership.Member
	// TLS is used for https URLs. Nil means the system's roots.
	TLS *tls.Config
	// CertificateFile is what to call the client certificate in findings.
	CertificateFile string
	// CAFile and KeyFile are where the rest of TLS came from, if that was files.
	CAFile, KeyFile string
	User, Password  string
	// Dial, if set, replaces a direct TCP connection, for peer ports too.
	Dial DialFunc
	// ClientURLs, if set, replaces the client URLs that a member advertises.
	ClientURLs func(membership.Member) []string
	// HashTogether hashes all voters at once, which stalls every write meanwhile.
	HashTogether bool
	// ProbeTimeout is DefaultProbeTimeout if zero.
	ProbeTimeout time.Duration
}

// Cluster is a connection to one etcd cluster. Its methods must be called from
// one goroutine at a time.
type Cluster struct {
	cfg Config
	// life ends when the cluster is closed, and background probes with it.
	life  context.Context //nolint:containedctx // the lifetime of the connection
	close context.CancelFunc
	tasks sync.WaitGroup

	conns map[string]*memberConn
	peers map[string]*probeCache[membership.PeerAnswer]
	// remembered holds the client URLs of the last members seen, since a run may
	// well remove every member that it was given as an endpoint.
	remembered []string
	// lastListed are those members, whose peer ports need not wait for the next list.
	lastListed []membership.Member

	// roundTime is how long the quickest member took over its probe in the last round.
	roundTime time.Duration

	metrics   *http.Transport
	witness   witness
	outflow   outflow
	authority authority
	route     route
	lock      *lock
	journal   journal
	// contended is set if the last try for the lock failed.
	contended bool
}

// New returns a cluster that connects when it is first observed.
func New(cfg Config) *Cluster {
	if cfg.ProbeTimeout == 0 {
		cfg.ProbeTimeout = DefaultProbeTimeout
	}
	if cfg.Dial == nil {
		cfg.Dial = func(ctx context.Context, hostPort string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", hostPort)
		}
	}
	if cfg.ClientURLs == nil {
		cfg.ClientURLs = func(m membership.Member) []string { return m.ClientURLs }
	}
	c := &Cluster{cfg: cfg, conns: map[string]*memberConn{}, peers: map[string]*probeCache[membership.PeerAnswer]{}}
	c.metrics = newMetricsTransport(cfg)
	c.authority.known = make(chan struct{})
	c.life, c.close = context.WithCancel(context.Background())
	return c
}

// Close drops every connection. A lock that is still held is left to expire.
func (c *Cluster) Close() {
	c.Abandon()
	c.journal.close()
	c.close()
	c.tasks.Wait()
	for _, l := range c.conns {
		l.close()
	}
	c.metrics.CloseIdleConnections()
}

// conn returns the connection to a client URL, making it if need be.
func (c *Cluster) conn(url string) *memberConn {
	if c.conns[url] == nil {
		c.conns[url] = &memberConn{cluster: c, url: url}
	}
	return c.conns[url]
}

func (c *Cluster) clientCertificate() membership.Certificate {
	if c.cfg.TLS == nil || len(c.cfg.TLS.Certificates) == 0 || c.cfg.TLS.Certificates[0].Leaf == nil {
		return membership.Certificate{}
	}
	cert := describeCertificate(c.cfg.TLS.Certificates[0].Leaf)
	if c.cfg.CertificateFile != "" {
		cert.Name = c.cfg.CertificateFile
	}
	return cert
}
