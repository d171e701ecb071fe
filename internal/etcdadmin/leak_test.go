package etcdadmin

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	st.Init()
	goleak.VerifyTestMain(m)
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// The member that is removed is frozen, so a probe of it is still outstanding, and
// the lock's route leads to another that is removed too.
func TestNoConnectionOutlivesItsMemberOrTheCluster(t *testing.T) {
	cp := st.Start(t, sandbox.Options{Machines: sandbox.Machines(4), Plain: true, Flags: []string{"--strict-reconfig-check=false"}})
	ctx, main := st.Context(t), cp.Main()
	st.Check(t, main.MoveLeaderTo(ctx, "cp-1"))
	var open atomic.Int32
	c := New(Config{Endpoints: []string{main.Member("cp-1").ClientURL}, Dial: func(ctx context.Context, hostPort string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}})
	look := func() {
		inventory := membership.Inventory{Clusters: []membership.ClusterSpec{{}}}
		obs := c.Observe(ctx, membership.ClusterSpec{}, nil, membership.PeerPorts)
		for _, q := range membership.Assess(inventory, []membership.Observation{obs}).Inquiries(nil) {
			c.Inquire(ctx, q)
		}
	}
	wantOpen := func(n int32, meanwhile func()) {
		st.Eventually(t, fmt.Sprint(n, " open connections"), func() error {
			if meanwhile(); open.Load() != n {
				return fmt.Errorf("there are %d", open.Load())
			}
			return nil
		})
	}

	st.Check(t, main.Member("cp-4").Freeze())
	look()
	c.Route(main.Member("cp-3").ClientURL)
	st.Check(t, c.TryLock(ctx, "test"))
	st.Check(t, main.Remove(ctx, main.Member("cp-4").ID()))
	st.Check(t, main.Member("cp-3").Freeze())
	st.Check(t, main.Remove(ctx, main.Member("cp-3").ID()))
	wantOpen(2, func() { look(); c.metrics.CloseIdleConnections() })
	c.Close()
	wantOpen(0, func() {})
}
