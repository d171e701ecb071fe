// Package inventory reads quorate's own inventory file, and runs its hooks.
package inventory

import "github.com/quorate-etcd/quorate/internal/membership"

// APIVersion and Kind identify an inventory file.
const (
	APIVersion = "quorate/v1"
	Kind       = "ControlPlane"
)

// File is an inventory file that has been checked.
type File struct {
	// Clusters is empty if the file leaves the connection to the flags.
	Clusters []Cluster
	Machines []Machine
	Hooks    Hooks
	// SSH is nil unless the file tells quorate to use ssh.
	SSH *SSH
}

// SSH says how to run the system's ssh. Every field may be empty.
type SSH struct {
	// Dir is where it runs, so that a path in Args starts from there.
	Dir, User string
	Args      []string
}

// Cluster is one entry of clusters. What the file does not say is zero.
type Cluster struct {
	Name                 string
	ID                   membership.ClusterID
	Endpoints            []string
	TLS                  TLS
	ClientPort, PeerPort int
	Naming               membership.Naming
	// DataDir is where hooks keep a machine's data, with {name} for the machine's.
	DataDir string
}

// TLS names files that exist, by paths that work from the current directory.
type TLS struct {
	CACert, Cert, Key string
}

// Machine is one entry of machines.
type Machine struct {
	membership.Machine
	// Ports holds, by cluster, the ports of a machine that cannot use the cluster's.
	Ports map[string]Ports
}

// Ports are one member's.
type Ports struct {
	Client, Peer int
}
