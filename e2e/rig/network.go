//go:build e2e || bench

package rig

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The hosts of a subnet. The rig's own etcd clients come from an address other
// than the workstation's, so that a firewall can tell the two apart.
const (
	workstationHost  = 1
	observerHost     = 2
	firstMachineHost = 11
)

const apiPort = "6443"

// subnet is one control plane's network: a bridge in the tests' namespace.
type subnet int32

var subnets atomic.Int32

func newSubnet(t testing.TB) subnet {
	t.Helper()
	s := subnet(subnets.Add(1))
	// Without an address of its own a bridge borrows a port's, and changes it
	// when that machine goes.
	Configure(t, fmt.Sprintf(`ip link add %[1]s address 02:00:00:00:00:01 type bridge
		ip address add %[2]s/24 dev %[1]s
		ip address add %[3]s/24 dev %[1]s
		ip link set %[1]s up`, s.bridge(), s.address(workstationHost), s.address(observerHost)))
	return s
}

func (s subnet) address(host int) string { return fmt.Sprintf("172.%d.%d.%d", 20+s/256, s%256, host) }

func (s subnet) bridge() string { return fmt.Sprintf("rig%d", s) }

func (s subnet) endpoint() string { return net.JoinHostPort(s.address(workstationHost), apiPort) }

// plugIn connects the network namespace of a process. The hardware address follows
// from the IP address, so that neighbours' caches stay right across a reboot.
func (s subnet) plugIn(t testing.TB, link, pid, address string) {
	t.Helper()
	hardware := append(net.HardwareAddr{2, 0}, net.ParseIP(address).To4()...)
	Configure(t, fmt.Sprintf(`ip link add %[1]s master %[2]s up type veth peer name eth0 address %[6]s netns %[3]s
		nsenter --target %[3]s --net sh -ec 'ip link set lo up
			ip address add %[4]s/24 dev eth0
			ip link set eth0 up
			ip route add default via %[5]s'`, link, s.bridge(), pid, address, s.address(workstationHost), hardware))
}

// server is a machine that may run an API server.
type server struct {
	address string
	power   context.Context //nolint:containedctx // It ends with the machine, and belongs to no call.
}

// balanceAPI runs a load balancer at the control plane's endpoint.
func (s subnet) balanceAPI(t testing.TB, servers func() []server) (stop func()) {
	t.Helper()
	listener, err := net.Listen("tcp", s.endpoint())
	sandboxtest.Check(t, err)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go balance(conn, servers())
		}
	}()
	return func() { _ = listener.Close() }
}

// balance hands a connection to the first API server that takes it.
func balance(client net.Conn, servers []server) {
	defer client.Close()
	for _, s := range servers {
		dialer := net.Dialer{Timeout: 2 * time.Second}
		conn, err := dialer.DialContext(s.power, "tcp", net.JoinHostPort(s.address, apiPort))
		if err != nil {
			continue
		}
		release := context.AfterFunc(s.power, func() { _ = conn.Close() })
		go func() {
			_, _ = io.Copy(conn, client)
			_ = conn.Close()
		}()
		_, _ = io.Copy(client, conn)
		release()
		return
	}
}

// FirewallEtcd drops the workstation's packets to etcd's ports until the test ends,
// as a cloud's security groups do. The rig's own etcd clients still get through.
func (s subnet) FirewallEtcd(t testing.TB) {
	t.Helper()
	Configure(t, fmt.Sprintf(`nft 'add table ip %[1]s
		add chain ip %[1]s out { type filter hook output priority 0; }
		add rule ip %[1]s out ip saddr %[2]s tcp dport { 2379, 2380 } drop'`, s.bridge(), s.address(workstationHost)))
	t.Cleanup(func() { Configure(t, "nft delete table ip "+s.bridge()) })
}

func (s subnet) dialAsObserver(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(s.address(observerHost))}}
	return dialer.DialContext(ctx, "tcp", address)
}
