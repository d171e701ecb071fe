package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

var (
	// ErrNoSSH means that a machine is not this one, and quorate was not told to use ssh.
	ErrNoSSH = errors.New("it is another machine, and ssh is not enabled")
	// ErrNoEtcd means that a machine was reached, and has no etcd of that cluster.
	ErrNoEtcd = errors.New("no etcd is set up there")
)

// Fleet is the machines of one control plane. It is safe for concurrent use.
type Fleet struct {
	// OnlyRestarts is set, before the first call, by a command that gives no machine
	// new settings or data. Describe then does not insist that it could.
	OnlyRestarts bool
	// NoShell, if set before the first call, says why only hooks can act on the machines.
	NoShell string

	clusters []membership.ClusterSpec
	hooks    inventory.Hooks
	ssh      *inventory.SSH

	mu sync.Mutex
	// agents are by ssh destination. This machine's has none.
	agents map[string]*agent
}

// NewFleet connects to nothing yet. Without ssh, it reaches only this machine.
func NewFleet(clusters []membership.ClusterSpec, hooks inventory.Hooks, ssh *inventory.SSH) *Fleet {
	return &Fleet{clusters: clusters, hooks: hooks, ssh: ssh, agents: map[string]*agent{}}
}

// SSH reports whether other machines can be reached.
func (f *Fleet) SSH() bool { return f.ssh != nil }

// Host returns a machine's etcd of that cluster.
func (f *Fleet) Host(machine *membership.Machine, cluster string) Host {
	spec := membership.ClusterSpec{Name: cluster}
	if i := slices.IndexFunc(f.clusters, func(c membership.ClusterSpec) bool { return c.Name == cluster }); i >= 0 {
		spec = f.clusters[i]
	}
	return &client{fleet: f, machine: machine, target: target{
		Machine: machine.Name, Addresses: machine.Addresses, Cluster: cluster,
		ClientPort:   membership.ParseAddress(spec.ClientURL(machine)).Port,
		PeerURL:      machine.Members[cluster].PeerURL,
		DataDir:      strings.ReplaceAll(spec.DataDir, "{name}", machine.Name),
		OnlyRestarts: f.OnlyRestarts,
	}}
}

// Serve lets a loop's plans stop and start etcd on these machines, and move its data aside.
func (f *Fleet) Serve(loop *reconcile.Loop) {
	loop.Hosts = func(machine *membership.Machine, cluster string) reconcile.Host { return f.Host(machine, cluster) }
}

// Close ends every connection, which leaves no copy of quorate behind.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	var wg sync.WaitGroup
	for _, a := range f.agents {
		wg.Go(a.close)
	}
	wg.Wait()
}

// agent returns the one agent at a destination, which launch starts when it is needed.
func (f *Fleet) agent(destination string, launch launcher) *agent {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.agents[destination] == nil {
		f.agents[destination] = &agent{launch: launch}
	}
	return f.agents[destination]
}

// destination returns what ssh must be given to reach a machine, or "" for this one.
func (f *Fleet) destination(ctx context.Context, m *membership.Machine) (string, error) {
	if f.NoShell != "" {
		return "", fmt.Errorf("%w, since %s. Give a command that restarts the machine, after --", ErrNoSSH, f.NoShell)
	}
	destination := m.SSHHost
	if len(m.Addresses) > 0 {
		// A loopback address beside an sshHost is the near end of a tunnel.
		own, loopback := isOwn(ctx, m.Addresses[0])
		if tunnel := loopback && f.SSH() && m.SSHHost != ""; own && !tunnel {
			return "", nil
		}
		if destination == "" {
			destination = m.Addresses[0]
		}
	}
	switch {
	case !f.SSH():
		return "", fmt.Errorf("%w. Pass --ssh, or run quorate on %s", ErrNoSSH, m.Name)
	case destination == "":
		return "", errors.New("it has no address")
	}
	return destination, inventory.CheckSSHWord(destination)
}

// isOwn reports whether an IP address or host name is this machine's, and whether
// only because every machine has it.
func isOwn(ctx context.Context, address string) (own, loopback bool) {
	// Whatever cannot be looked up is not known to be this machine's.
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", address)
	assigned, _ := net.InterfaceAddrs()
	for _, ip := range ips {
		ip = ip.Unmap().WithZone("")
		if loopback = loopback || ip.IsLoopback(); ip.IsLoopback() {
			continue
		}
		for _, a := range assigned {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr() == ip {
				return true, false
			}
		}
	}
	return loopback, loopback
}
