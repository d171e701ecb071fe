package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// localEndpoint is where etcdctl looks when it is told nothing.
const localEndpoint = "127.0.0.1:2379"

// Bare returns the control plane of one cluster whose machines are unknown.
func Bare(conn Connection) (*ControlPlane, error) {
	cfg, spec, err := conn.Or(Connection{Endpoints: []string{localEndpoint}}).Resolve(membership.MainCluster)
	if err != nil {
		return nil, err
	}
	return &ControlPlane{
		Inventory:   fixed(membership.Inventory{Clusters: []membership.ClusterSpec{spec}, Platform: membership.Platform{QuorateAdds: true}}),
		Connections: []etcdadmin.Config{cfg},
		Specs:       []membership.ClusterSpec{spec},
	}, nil
}

// Declared returns the control plane of an inventory file. Flags override what
// the file says of a connection, and ambient, from the environment, fills in what
// it does not. A cluster that is still without certificates uses the first one's.
func Declared(file *inventory.File, flags, ambient Connection) (*ControlPlane, error) {
	clusters := file.Clusters
	switch {
	case len(clusters) == 0:
		clusters = []inventory.Cluster{{Name: membership.MainCluster}}
	case len(clusters) > 1 && len(flags.Endpoints) > 0:
		return nil, errors.New("--endpoints cannot stand for several clusters; give each its endpoints in the inventory")
	}

	var notes func() []string
	if len(clusters) > 1 && len(ambient.Endpoints) > 0 {
		ambient.Endpoints = nil
		notes = func() []string {
			return []string{"ETCDCTL_ENDPOINTS and ETCDCTL_DISCOVERY_SRV cannot stand for several clusters, so only the inventory's addresses are used"}
		}
	}
	addressed := slices.ContainsFunc(file.Machines, func(m inventory.Machine) bool { return len(m.Addresses) > 0 })
	var conns []Connection
	for _, c := range clusters {
		conn := flags.Or(connectionOf(c.Endpoints, c.TLS)).Or(ambient).Or(connectionOf(nil, clusters[0].TLS))
		if len(conn.Endpoints) == 0 && !addressed {
			conn.Endpoints = []string{localEndpoint}
		}
		conns = append(conns, conn)
	}
	whole := *file
	whole.Clusters = clusters
	cp, err := New(&whole, conns)
	if err == nil {
		cp.Notes = notes
	}
	return cp, err
}

// New returns the control plane of an inventory, given a connection for each of its
// clusters. If it lists no machines, they are unknown.
func New(file *inventory.File, conns []Connection) (*ControlPlane, error) {
	cp := &ControlPlane{Hooks: file.Hooks, SSH: file.SSH}
	inv := membership.Inventory{Platform: membership.Platform{QuorateAdds: true}}
	if len(file.Machines) > 0 {
		inv.Source = membership.Declared
	}
	file.Hooks.Announce(&inv.Platform)
	for i, c := range file.Clusters {
		cfg, spec, err := conns[i].Resolve(c.Name)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", c.Name, err)
		}
		spec.ID, spec.Naming, spec.PeerPort, spec.DataDir = c.ID, c.Naming, c.PeerPort, c.DataDir
		spec.ClientPort = cmp.Or(c.ClientPort, spec.ClientPort)
		cp.Connections, inv.Clusters = append(cp.Connections, cfg), append(inv.Clusters, spec)
	}
	inv.Machines = Machines(file, inv.Clusters)
	cp.Inventory, cp.Specs = fixed(inv), inv.Clusters
	return cp, nil
}

// Machines returns an inventory file's machines, seated in these clusters.
func Machines(file *inventory.File, specs []membership.ClusterSpec) []membership.Machine {
	var machines []membership.Machine
	for _, m := range file.Machines {
		machines = append(machines, seated(m, specs))
	}
	return machines
}

func connectionOf(endpoints []string, files inventory.TLS) Connection {
	return Connection{Endpoints: endpoints, CACert: files.CACert, Cert: files.Cert, Key: files.Key}
}

// seated spells out the URLs of a machine that has ports of its own.
func seated(m inventory.Machine, specs []membership.ClusterSpec) membership.Machine {
	m.Members = map[string]membership.MemberSpec{}
	for _, spec := range specs {
		if ports, own := m.Ports[spec.Name]; own {
			url := func(port int) string {
				return spec.ClientScheme + "://" + net.JoinHostPort(m.Addresses[0], strconv.Itoa(port))
			}
			m.Members[spec.Name] = membership.MemberSpec{ClientURL: url(ports.Client), PeerURL: url(ports.Peer)}
		}
	}
	return m.Machine
}

// fixed returns an Inventory function for an inventory that never changes.
func fixed(inv membership.Inventory) func(context.Context) (membership.Inventory, error) {
	return func(context.Context) (membership.Inventory, error) { return inv, nil }
}
