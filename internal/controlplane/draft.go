package controlplane

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// Draft returns an inventory file for the control plane as a view shows it, with remarks
// by machine. Every member gets a machine, since apply removes one that has none.
//
// Where a platform was detected, the file has no clusters. The platform then goes on
// finding them, and on adding its own members.
func (cp *ControlPlane) Draft(view *membership.View) (file *inventory.File, remarks map[string]string) {
	file, remarks = &inventory.File{}, map[string]string{}
	if cp.Description == "" || cp.Plain {
		for i, c := range view.Clusters {
			file.Clusters = append(file.Clusters, draftCluster(c, cp.Connections[i]))
		}
	}
	add := func(machine membership.Machine, members []*membership.MemberState, remark string) {
		if inventory.CheckName(machine.Name) != nil || slices.ContainsFunc(file.Machines, func(m inventory.Machine) bool { return m.IsCalled(machine.Name) }) {
			machine.Name = fmt.Sprint("machine-", len(file.Machines)+1)
		}
		for _, m := range members {
			if !m.Healthy() {
				remark = fmt.Sprintf("its member of %s is %s", m.Ref().Cluster, m.Health)
			}
		}
		file.Machines, remarks[machine.Name] = append(file.Machines, inventory.Machine{Machine: machine, Ports: ownPorts(view, file, members)}), remark
	}
	for _, machine := range view.Machines() {
		if members := view.MembersOn(machine); len(members) > 0 {
			add(namedAfterMember(*machine, members[0]), members, "")
		} else {
			add(*machine, nil, "has no known member")
		}
	}
	for _, m := range view.Members(func(m *membership.MemberState) bool { return m.Unmatched() && m == m.Group.Members[0] }) {
		machine, remark := membership.Machine{Name: m.Group.Name(), Addresses: []string{memberHost(m)}}, "known only to etcd"
		if m.Cluster.Spec.Naming == (membership.Naming{}) {
			machine.Name = m.Label() // in its own case
		}
		if view.Inventory.Source == membership.NoInventory {
			remark = ""
		}
		add(machine, m.Group.Members, remark)
	}
	return file, remarks
}

// namedAfterMember renames a machine whose member only the platform could tell. A file
// has no such field, so there the names must fit.
func namedAfterMember(machine membership.Machine, m *membership.MemberState) membership.Machine {
	if spec := m.Cluster.Spec; !spec.Names(&membership.Machine{Name: machine.Name}, m.Name) && machine.Members[spec.Name].MemberName != "" {
		machine.Name = cmp.Or(spec.Naming.MachineName(m.Name), machine.Name)
	}
	return machine
}

// memberHost is that of the member's peer URL, unless that is etcd's default.
func memberHost(m *membership.MemberState) string {
	if membership.IsLocalHost(m.PeerHost()) {
		return cmp.Or(m.ServingHost(), m.PeerHost())
	}
	return m.PeerHost()
}

// ports are those at which a member is reached. The client's is zero until it has started.
func ports(m *membership.MemberState) inventory.Ports {
	first := func(urls []string) string { return cmp.Or(urls...) }
	return inventory.Ports{Client: membership.ParseAddress(cmp.Or(first(m.ClientURLs), m.URL)).Port, Peer: membership.ParseAddress(first(m.PeerURLs)).Port}
}

func draftCluster(c *membership.Cluster, conn etcdadmin.Config) inventory.Cluster {
	absolute := func(path string) string {
		if abs, err := filepath.Abs(path); err == nil && path != "" {
			return abs
		}
		return path
	}
	draft := inventory.Cluster{
		Name: c.Spec.Name, ID: c.ID, Naming: c.Spec.Naming,
		TLS: inventory.TLS{CACert: absolute(conn.CAFile), Cert: absolute(conn.CertificateFile), Key: absolute(conn.KeyFile)},
	}
	for _, m := range c.Roster().Voters() {
		if url := cmp.Or(m.URL, cmp.Or(m.ClientURLs...)); url != "" && !slices.Contains(draft.Endpoints, url) {
			draft.Endpoints = append(draft.Endpoints, url)
		}
		draft.ClientPort, draft.PeerPort = cmp.Or(draft.ClientPort, ports(m).Client), cmp.Or(draft.PeerPort, ports(m).Peer)
	}
	return draft
}

// ownPorts spells out the ports of members that share an address, or do not use their cluster's.
func ownPorts(view *membership.View, file *inventory.File, members []*membership.MemberState) map[string]inventory.Ports {
	own := map[string]inventory.Ports{}
	for i, c := range file.Clusters {
		for _, m := range members {
			its := ports(m)
			its.Client = cmp.Or(its.Client, c.ClientPort)
			shared := slices.ContainsFunc(m.Cluster.Members, func(other *membership.MemberState) bool { return other != m && other.PeerHost() == m.PeerHost() })
			if m.Cluster == view.Clusters[i] && (shared || its != inventory.Ports{Client: c.ClientPort, Peer: c.PeerPort}) {
				own[c.Name] = its
			}
		}
	}
	return own
}
