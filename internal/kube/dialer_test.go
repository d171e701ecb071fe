package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
)

// behaviour is what a route does when it is tried.
type behaviour int

const (
	refuses behaviour = iota
	drops
	works
	opensThenCloses
)

// network stands in for firewalls and kubelets. Its keys are addresses for the
// direct route and Pod names for tunnels.
type network struct {
	routes map[string]behaviour
	mu     sync.Mutex
	tried  []string
}

func (n *network) PortForward(ctx context.Context, pod string, _ int) (net.Conn, error) {
	return n.dial(ctx, "", pod)
}

func (n *network) dial(ctx context.Context, _, name string) (net.Conn, error) {
	n.mu.Lock()
	n.tried = append(n.tried, name)
	b := n.routes[name]
	n.mu.Unlock()
	switch b {
	case refuses:
		return nil, syscall.ECONNREFUSED
	case drops:
		<-ctx.Done()
		return nil, ctx.Err()
	case works, opensThenCloses:
	}
	near, far := net.Pipe()
	go func() {
		if b == works {
			_, _ = io.WriteString(far, name)
		}
		_ = far.Close()
	}()
	return near, nil
}

func (n *network) dialer(onControlPlane bool) *Dialer {
	d := NewDialer(DialerConfig{
		Forwarder: n, OnControlPlane: onControlPlane, Timeout: time.Second,
		Pod: func(host string, port int) string {
			if port != 2379 {
				return ""
			}
			return "etcd-" + host
		},
	})
	d.direct = n.dial
	return d
}

// reach returns the name of the route that answered.
func reach(t *testing.T, d *Dialer, address string) (string, error) {
	conn, err := d.Dial(t.Context(), address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	reply := make([]byte, 64)
	n, err := conn.Read(reply)
	return string(reply[:n]), err
}

func TestDialerRemembersWhatWorked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{routes: map[string]behaviour{"a:2379": drops, "etcd-a": works}}
		d := n.dialer(false)
		expect := func(wantTried, wantTunnelled []string) {
			t.Helper()
			n.tried = nil
			got, err := reach(t, d, "a:2379")
			synctest.Wait()
			if err != nil || got != wantTried[len(wantTried)-1] || !slices.Equal(n.tried, wantTried) || !slices.Equal(d.Tunnelled(), wantTunnelled) {
				t.Errorf("reached %q (%v) after %v with tunnels %v; want %v and %v", got, err, n.tried, d.Tunnelled(), wantTried, wantTunnelled)
			}
		}
		expect([]string{"a:2379", "etcd-a"}, []string{"etcd-a"})
		expect([]string{"etcd-a"}, []string{"etcd-a"})
		n.routes = map[string]behaviour{"a:2379": works}
		expect([]string{"etcd-a", "a:2379"}, nil)
		expect([]string{"a:2379"}, nil)
	})
}

func TestTunnelMarkDoesNotOutliveItsNeed(t *testing.T) {
	for name, onControlPlane := range map[string]bool{"on a control-plane host": true, "on a workstation": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := &network{routes: map[string]behaviour{"etcd-a": works, "etcd-b": works}}
				d := n.dialer(onControlPlane)
				_, _ = reach(t, d, "b:2379") // its machine then goes for good
				conn, err := d.Dial(t.Context(), "a:2379")
				if err != nil {
					t.Fatal(err)
				}
				_, _ = conn.Read(make([]byte, 64))
				if time.Sleep(tunnelMemory); !slices.Equal(d.Tunnelled(), []string{"etcd-a"}) {
					t.Errorf("with one tunnel open, the tunnels are %v", d.Tunnelled())
				}
				_ = conn.Close()
				if _, err := reach(t, d, "c:2379"); errors.Is(err, syscall.ECONNREFUSED) != onControlPlane {
					t.Errorf("with no tunnel left, a refusal is %v", err)
				}
				n.routes["a:2379"] = works
				if got, _ := reach(t, d, "a:2379"); got != "a:2379" {
					t.Errorf("the direct route works again, and %q answered", got)
				}
			})
		})
	}
}

// Member c never answers. Whether that is evidence depends on how the others did.
func TestFailedDialIsEvidenceOnlyWhereMembersCanBeDialled(t *testing.T) {
	for name, tc := range map[string]struct {
		routes         map[string]behaviour
		onControlPlane bool
		evidence       bool
	}{
		"nothing can be reached":        {},
		"on a control-plane host":       {onControlPlane: true, evidence: true},
		"others are dialled":            {routes: map[string]behaviour{"a:2379": works}, evidence: true},
		"others are tunnelled":          {routes: map[string]behaviour{"etcd-a": works}},
		"some of each":                  {routes: map[string]behaviour{"a:2379": works, "etcd-b": works}},
		"a firewall between the hosts":  {routes: map[string]behaviour{"etcd-b": works}, onControlPlane: true},
		"only a local forward works":    {routes: map[string]behaviour{"127.0.0.1:2379": works}},
		"a tunnel to a closed port":     {routes: map[string]behaviour{"a:2379": works, "etcd-b": opensThenCloses}, evidence: true},
		"packets and kubelet both lost": {routes: map[string]behaviour{"c:2379": drops, "c:2380": drops, "etcd-c": drops}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := (&network{routes: tc.routes}).dialer(tc.onControlPlane)
				for _, other := range []string{"a:2379", "b:2379", "127.0.0.1:2379"} {
					_, _ = reach(t, d, other)
				}
				for _, address := range []string{"c:2379", "c:2380"} {
					_, err := reach(t, d, address)
					if errors.Is(err, etcdadmin.ErrTunnel) == tc.evidence || errors.Is(err, syscall.ECONNREFUSED) != tc.evidence {
						t.Errorf("%s: %v; want evidence: %t", address, err, tc.evidence)
					}
				}
			})
		})
	}
}

func TestEarlyRefusalWaitsForTheOtherMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := (&network{routes: map[string]behaviour{"a:2379": works}}).dialer(false)
		time.AfterFunc(100*time.Millisecond, func() { _, _ = reach(t, d, "a:2379") })
		if _, err := reach(t, d, "c:2379"); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("got %v, want the refusal", err)
		}
	})
}

func TestDeadMachineCostsOneTunnelTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := (&network{routes: map[string]behaviour{"etcd-c": drops}}).dialer(true)
		for _, want := range []time.Duration{time.Second, 0} {
			start := time.Now()
			if _, err := reach(t, d, "c:2379"); !errors.Is(err, syscall.ECONNREFUSED) || time.Since(start) != want {
				t.Errorf("got %v after %s, want the refusal after %s", err, time.Since(start), want)
			}
		}
	})
}
