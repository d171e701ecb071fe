//go:build e2e || bench

package rig

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The hosts of a rig's subnet. The rig's own etcd clients come from an address
// other than the workstation's, so that a firewall can tell the two apart.
const (
	workstationHost  = 1
	observerHost     = 2
	firstMachineHost = 11
)

const apiPort = "6443"

func (r *Rig) address(host int) string { return fmt.Sprintf("172.20.%d.%d", r.number, host) }

func (r *Rig) bridge() string { return fmt.Sprintf("rig%d", r.number) }

func (r *Rig) endpoint() string { return net.JoinHostPort(r.address(workstationHost), apiPort) }

func (r *Rig) makeNetwork() {
	r.t.Helper()
	// Without an address of its own a bridge borrows a port's, and changes it
	// when that machine goes.
	Configure(r.t, fmt.Sprintf(`ip link add %[1]s address 02:00:00:00:00:01 type bridge
		ip address add %[2]s/24 dev %[1]s
		ip address add %[3]s/24 dev %[1]s
		ip link set %[1]s up`, r.bridge(), r.address(workstationHost), r.address(observerHost)))

	listener, err := net.Listen("tcp", r.endpoint())
	sandboxtest.Check(r.t, err)
	r.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.balance(conn)
		}
	}()
}

// balance hands a connection to the first API server that takes it.
func (r *Rig) balance(client net.Conn) {
	defer client.Close()
	for _, m := range r.Machines() {
		dialer := net.Dialer{Timeout: 2 * time.Second}
		server, err := dialer.DialContext(m.life, "tcp", net.JoinHostPort(m.Address, apiPort))
		if err != nil {
			continue
		}
		release := context.AfterFunc(m.life, func() { _ = server.Close() })
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		release()
		return
	}
}

// FirewallEtcd drops the workstation's packets to etcd's ports, as a cloud's
// security groups do. The rig's own etcd clients still get through.
func (r *Rig) FirewallEtcd() {
	r.t.Helper()
	Configure(r.t, fmt.Sprintf(`nft 'add table ip %[1]s
		add chain ip %[1]s out { type filter hook output priority 0; }
		add rule ip %[1]s out ip saddr %[2]s tcp dport { 2379, 2380 } drop'`, r.bridge(), r.address(workstationHost)))
}

func (r *Rig) dialAsObserver(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(r.address(observerHost))}}
	return dialer.DialContext(ctx, "tcp", address)
}
