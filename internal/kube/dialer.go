package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"
)

// errTunnel marks a failure that says nothing of the member's health.
var errTunnel = errors.New("tunnel failed")

// headStart is how long the preferred route has before the other is tried too.
// A firewall usually drops packets, so waiting for a failure would take for ever.
const headStart = 250 * time.Millisecond

// Forwarder opens tunnels to Pods of kube-system. [Client] is one.
type Forwarder interface {
	PortForward(ctx context.Context, pod string, port int) (net.Conn, error)
}

// DialerConfig configures a [Dialer].
type DialerConfig struct {
	// Forwarder may be nil, which leaves only the direct route.
	Forwarder Forwarder
	// Pod names the Pod that serves an address, or returns "" if there is none.
	// It should name none for a peer port, since etcd does not serve peers on
	// the loopback address, where a tunnel ends.
	Pod func(host string, port int) string
	// Resolve, if set, gives the address to dial for a host name, or else "".
	Resolve func(host string) string
	// OnControlPlane is set on a control-plane host, from which members are
	// known to be within reach.
	OnControlPlane bool
	// Timeout bounds one dial. Keep it below the timeout of a probe, which
	// would otherwise expire without learning why.
	Timeout time.Duration
}

// Dialer reaches etcd members directly if it can and by port-forward if it
// cannot, and prefers for each address what worked last.
//
// A failed direct dial is evidence against a member only if this process is
// placed to dial members: it has reached one directly, or runs beside them, and
// has needed a tunnel for none. Any other failure is reported as the tunnel's,
// which makes the member unverified and not down (rule 5).
type Dialer struct {
	config DialerConfig
	direct func(ctx context.Context, network, address string) (net.Conn, error)

	// placed is closed once any route has worked.
	placed     chan struct{}
	markPlaced func()

	mu sync.Mutex
	// tunnelled holds the Pod of each address that was last reached by tunnel.
	tunnelled map[string]string
}

// NewDialer returns a Dialer that has yet to learn any route.
func NewDialer(config DialerConfig) *Dialer {
	d := &Dialer{
		config:    config,
		direct:    new(net.Dialer).DialContext,
		placed:    make(chan struct{}),
		tunnelled: map[string]string{},
	}
	d.markPlaced = sync.OnceFunc(func() { close(d.placed) })
	if config.OnControlPlane {
		d.markPlaced()
	}
	return d
}

// Tunnelled lists the Pods that are being reached by port-forward, in name order.
func (d *Dialer) Tunnelled() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Compact(slices.Sorted(maps.Values(d.tunnelled)))
}

// Dial connects to a member's host and port.
func (d *Dialer) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.config.Timeout, errors.New("timed out"))
	defer cancel()

	target := address
	if d.config.Resolve != nil {
		target = net.JoinHostPort(cmp.Or(d.config.Resolve(host), host), portText)
	}
	direct := &route{dial: func() (net.Conn, error) { return d.direct(ctx, "tcp", target) }}
	routes := []*route{direct}
	var tunnel *route
	port, _ := strconv.Atoi(portText) // a service name has no Pod
	if pod := d.config.Pod(host, port); pod != "" && d.config.Forwarder != nil {
		tunnel = &route{dial: func() (net.Conn, error) { return d.forward(ctx, address, pod, port) }}
		routes = append(routes, tunnel)
		if slices.Contains(d.Tunnelled(), pod) {
			slices.Reverse(routes)
		}
	}

	conn, winner := race(routes)
	if winner == direct {
		d.reachedDirectly(host, address)
	}
	switch {
	case winner != nil:
		return conn, nil
	case d.placedToDial(ctx):
		return nil, direct.err
	case tunnel == nil:
		return nil, fmt.Errorf("%w: no port-forward leads to %s, and it cannot be dialled from here: %v", errTunnel, address, direct.err) //nolint:errorlint // the direct error must not be taken as evidence
	default:
		return nil, fmt.Errorf("%w: %v", errTunnel, tunnel.err) //nolint:errorlint // nor must the API server's "connection refused"
	}
}

// forward remembers a tunnel only once a reply has come through it: one to a
// closed port can open just as well.
func (d *Dialer) forward(ctx context.Context, address, pod string, port int) (net.Conn, error) {
	conn, err := d.config.Forwarder.PortForward(ctx, pod, port)
	if err != nil {
		return nil, err
	}
	return &watchedConn{Conn: conn, replied: sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.tunnelled[address] = pod
		d.markPlaced()
	})}, nil
}

func (d *Dialer) reachedDirectly(host, address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.tunnelled, address)
	// An operator's own SSH tunnel to one member shows no way to the others.
	if ip, _ := netip.ParseAddr(host); host != "localhost" && ip != netip.IPv6Loopback() && ip != netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		d.markPlaced()
	}
}

// placedToDial reports whether a failed direct dial is evidence. A refusal can
// arrive before any other member has answered, so it waits to learn a route.
func (d *Dialer) placedToDial(ctx context.Context) bool {
	select {
	case <-d.placed:
	case <-ctx.Done():
	}
	select {
	case <-d.placed:
		return len(d.Tunnelled()) == 0
	default:
		return false
	}
}

type watchedConn struct {
	net.Conn
	replied func()
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.replied()
	}
	return n, err
}
