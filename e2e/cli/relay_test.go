package cli_test

import (
	"net"
	"net/url"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// A fault is what a relay does to one connection. The zero value passes it on.
type fault struct {
	drop, reset bool
	// delay holds back the bytes of each direction.
	delay time.Duration
	// largest, if set, is the most that can be sent at once. More stalls the connection.
	largest int
}

// A relay stands at a member's advertised URL, in place of the network.
type relay struct {
	listener net.Listener

	mu sync.Mutex
	// rule is given the ID of the member that dialled, which is known only without
	// TLS. It is empty for everybody else, quorate included.
	rule  func(from string) fault
	conns map[net.Conn]string
}

// relayed is a control plane with a relay at each port, by machine.
type relayed struct {
	plane
	client, peer map[string]*relay
}

func withRelays(t *testing.T, opts sandbox.Options) relayed {
	t.Helper()
	p := relayed{client: map[string]*relay{}, peer: map[string]*relay{}}
	opts.Configure = func(m *sandbox.Member) error {
		p.client[m.Machine.Name], m.ListenClientURLs = startRelay(t, m.ClientURL)
		p.peer[m.Machine.Name], m.ListenPeerURLs = startRelay(t, m.PeerURL)
		return nil
	}
	p.plane = lax(t, opts)
	return p
}

// startRelay listens at a URL, and returns the one at which etcd must listen.
func startRelay(t *testing.T, advertised string) (*relay, string) {
	t.Helper()
	u, err := url.Parse(advertised)
	st.Check(t, err)
	if u.Hostname() == "127.0.0.1" {
		t.Skip("needs an address for each machine")
	}
	listener, err := net.Listen("tcp", u.Host)
	st.Check(t, err)
	port, err := strconv.Atoi(u.Port())
	st.Check(t, err)
	u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(port+1000))

	r := &relay{listener: listener, rule: func(string) fault { return fault{} }, conns: map[net.Conn]string{}}
	t.Cleanup(func() {
		r.closeToNewcomers()
		r.always(fault{reset: true})
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(conn, u.Host)
		}
	}()
	return r, u.String()
}

// closeToNewcomers refuses further connections.
func (r *relay) closeToNewcomers() { _ = r.listener.Close() }

func (r *relay) always(f fault) { r.set(func(string) fault { return f }) }

// from applies a fault to the connections of one member, or with "" of no member.
func (r *relay) from(id string, f fault) {
	r.set(func(from string) fault { return map[string]fault{id: f}[from] })
}

func (r *relay) set(rule func(from string) fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rule = rule
	for conn, from := range r.conns {
		if rule(from).reset {
			_ = conn.Close()
		}
	}
}

func (r *relay) fault(conn net.Conn) fault {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rule(r.conns[conn])
}

var serverFrom = regexp.MustCompile(`X-Server-From: ([0-9a-f]+)`)

func (r *relay) serve(front net.Conn, target string) {
	defer front.Close()
	head := make([]byte, 4096)
	n, _ := front.Read(head) // a failure shows again at the next read
	r.mu.Lock()
	if r.conns[front] = ""; serverFrom.Match(head) {
		r.conns[front] = string(serverFrom.FindSubmatch(head)[1])
	}
	r.mu.Unlock()

	back, err := net.Dial("tcp", target)
	if err != nil || r.fault(front).reset {
		for r.fault(front).drop && n > 0 {
			n, _ = front.Read(head)
		}
		if err == nil {
			_ = back.Close()
		}
		return
	}
	go r.forward(front, back, front, nil)
	r.forward(front, front, back, head[:n])
}

// forward copies one direction of the connection that front names.
func (r *relay) forward(front, from, to net.Conn, first []byte) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	defer close(packets)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices
		}
	}()
	for data, stalled := first, false; ; {
		f := r.fault(front)
		if stalled = stalled || f.largest > 0 && len(data) > f.largest; !stalled && !f.drop {
			packets <- packet{data, time.Now().Add(f.delay)}
		}
		data = make([]byte, 32<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		data = data[:n]
	}
}

// cut puts a fault on the link between two members, in both directions.
func (p relayed) cut(a, b string, f fault) {
	p.peer[a].from(p.member(b).ID().String(), f)
	p.peer[b].from(p.member(a).ID().String(), f)
}
