package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
)

const (
	// headStart is how long the preferred route has before the other is tried
	// too. A firewall that drops packets never makes the first one fail.
	headStart = 250 * time.Millisecond
	// tunnelBackoff is how long a tunnel that failed is left untried, where the
	// other members need none. A dead machine's takes a whole timeout to fail.
	tunnelBackoff = 10 * time.Second
	// tunnelMemory is how long an address is taken to need a tunnel. After that the
	// direct route has its head start again: it may have lost only once.
	tunnelMemory = time.Minute
)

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
	// Timeout bounds a dial whose failure would prove nothing. Keep it below the
	// timeout of a probe, which takes a dial that hangs for a dead member.
	Timeout time.Duration
}

// Dialer reaches etcd members directly if it can and by port-forward if it
// cannot, and prefers for each address what worked last.
//
// A failed direct dial is evidence against a member only if this process is
// placed to dial members: it has reached one directly, or runs beside them, and
// has needed a tunnel for none. Any other failure is an [etcdadmin.ErrTunnel],
// which makes the member unverified and not down (rule 5).
type Dialer struct {
	config DialerConfig
	direct func(ctx context.Context, network, address string) (net.Conn, error)

	// placed is closed once any route has worked.
	placed     chan struct{}
	markPlaced func()

	mu sync.Mutex
	// dialled is set if the members are known to be within direct reach.
	dialled bool
	// tunnelled holds the addresses that were last reached by tunnel.
	tunnelled map[string]*tunnelMark
	// broken holds when the tunnel to each address failed, if that was lately.
	broken map[string]time.Time
}

// A tunnelMark lasts while a tunnel is open, or the need for one is recent.
type tunnelMark struct {
	pod    string
	needed time.Time
	open   int
}

func (m *tunnelMark) recent() bool { return m != nil && time.Since(m.needed) < tunnelMemory }

// NewDialer returns a Dialer that has yet to learn any route.
func NewDialer(config DialerConfig) *Dialer {
	d := &Dialer{
		config:    config,
		direct:    new(net.Dialer).DialContext,
		placed:    make(chan struct{}),
		tunnelled: map[string]*tunnelMark{},
		dialled:   config.OnControlPlane,
		broken:    map[string]time.Time{},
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
	maps.DeleteFunc(d.tunnelled, func(_ string, m *tunnelMark) bool { return m.open == 0 && !m.recent() })
	var pods []string
	for _, m := range d.tunnelled {
		pods = append(pods, m.pod)
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}

// Notes tells the operator which Pods are being reached by port-forward, if any are.
func (d *Dialer) Notes() []string {
	if pods := d.Tunnelled(); len(pods) > 0 {
		return []string{"Reached through the API server's port-forward: " + strings.Join(pods, ", ")}
	}
	return nil
}

// Dial connects to a member's host and port.
func (d *Dialer) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	bounded, stop := context.WithTimeoutCause(ctx, d.config.Timeout, errors.New("timed out"))
	defer stop()
	// A direct dial that would be evidence has for as long as the caller waits.
	context.AfterFunc(bounded, func() {
		if !d.placedToDial() {
			cancel()
		}
	})

	target := address
	if d.config.Resolve != nil {
		target = net.JoinHostPort(cmp.Or(d.config.Resolve(host), host), portText)
	}
	direct := &route{dial: func() (net.Conn, error) { return d.direct(ctx, "tcp", target) }}
	routes := []*route{direct}
	var tunnel *route
	port, _ := strconv.Atoi(portText) // a service name has no Pod
	if pod := d.config.Pod(host, port); pod != "" && d.worthTunnelling(address) {
		tunnel = &route{dial: func() (net.Conn, error) { return d.forward(bounded, address, pod, port) }}
		routes = append(routes, tunnel)
		if d.prefersTunnel(address) {
			slices.Reverse(routes)
		}
	}
	if conn, winner := race(routes); winner != nil {
		if winner == direct {
			d.reachedDirectly(host, address)
		}
		return conn, nil
	}

	// A refusal can arrive before any other member has answered.
	select {
	case <-d.placed:
	case <-bounded.Done():
	}
	switch {
	case d.placedToDial():
		return nil, direct.err
	case errors.Is(direct.err, context.Canceled):
		direct.err = context.Cause(bounded)
	}
	err = inconclusive(fmt.Errorf("members cannot be dialled from here (%w), and no port-forward leads to %s", direct.err, address))
	if tunnel != nil {
		err = inconclusive(tunnel.err)
	}
	if errors.Is(direct.err, syscall.ECONNREFUSED) {
		err = RefusedError{err}
	}
	return nil, err
}

// RefusedError is an inconclusive failure in which the direct dial was refused. A
// firewall may have done that, but so would a host whose etcd is stopped.
type RefusedError struct{ error }

func (e RefusedError) Unwrap() error { return e.error }

// inconclusive keeps only the text of its cause, so that nobody can take the
// API server's "connection refused" for the member's.
func inconclusive(cause error) error {
	return fmt.Errorf("%w: %s", etcdadmin.ErrTunnel, cause.Error())
}

// placedToDial reports whether a failed direct dial is evidence.
func (d *Dialer) placedToDial() bool {
	tunnels := len(d.Tunnelled())
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.dialled && tunnels == 0
}

func (d *Dialer) prefersTunnel(address string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tunnelled[address].recent()
}

func (d *Dialer) reachedDirectly(host, address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.tunnelled, address)
	// An operator's own SSH tunnel to one member shows no way to the others.
	if !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host) {
		d.dialled = true
		d.markPlaced()
	}
}

func (d *Dialer) worthTunnelling(address string) bool {
	placed := d.placedToDial()
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.broken, func(_ string, at time.Time) bool { return time.Since(at) > tunnelBackoff })
	_, broken := d.broken[address]
	return d.config.Forwarder != nil && (!placed || !broken)
}

// forward judges a tunnel by its first read: one to a closed port can open just
// as well as any other.
func (d *Dialer) forward(ctx context.Context, address, pod string, port int) (net.Conn, error) {
	judge := func(works bool) (closed func()) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if !works {
			d.broken[address] = time.Now()
			return func() {}
		}
		mark := cmp.Or(d.tunnelled[address], &tunnelMark{})
		if !mark.recent() {
			mark.needed = time.Now()
		}
		mark.pod, d.tunnelled[address] = pod, mark
		mark.open++
		d.markPlaced()
		return sync.OnceFunc(func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			mark.open--
		})
	}
	conn, err := d.config.Forwarder.PortForward(ctx, pod, port)
	if err != nil {
		judge(false)
		return nil, err
	}
	return &tunnelConn{Conn: conn, judge: judge}, nil
}

// tunnelConn blames the tunnel for whatever ends it.
type tunnelConn struct {
	net.Conn
	judge  func(works bool) (closed func())
	judged sync.Once
	closed func()
}

// Close leaves a tunnel that was never read from unjudged.
func (c *tunnelConn) Close() error {
	c.judged.Do(func() { c.closed = func() {} })
	c.closed()
	return c.Conn.Close()
}

func (c *tunnelConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.judged.Do(func() { c.closed = c.judge(n > 0) })
	// A connection that was closed or timed out at this end was given up on.
	if err != nil && !errors.Is(err, io.ErrClosedPipe) && !errors.Is(err, os.ErrDeadlineExceeded) {
		err = inconclusive(err)
	}
	return n, err
}
