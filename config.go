package quorate

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// Config describes a control plane. Only Clusters is required. Nothing is taken from
// files or the environment.
type Config struct {
	// Clusters are the etcd clusters. Each machine holds one member of each.
	Clusters []Cluster
	// Machines, if there are any, must be all of them: [Converge] removes every member
	// that has no machine here. When they change, make a new [ControlPlane].
	Machines []Machine
	// MinTolerance refuses a step or a stop that lowers the fault tolerance to below it.
	// Quorum is kept whatever it is.
	MinTolerance int
	// ProbeTimeout is how long a member has for each reply. Zero means two seconds.
	ProbeTimeout time.Duration
	// Actor is what to call the caller in the lock and in the history of changes.
	// The default is the program's name.
	Actor string
}

// Cluster says how to reach one etcd cluster.
type Cluster struct {
	// Name tells it from the others, such as "main" or "events".
	Name string
	// Endpoints are client URLs, such as "https://192.0.2.1:2379". One that answers is
	// enough, but every member is then dialled at its own client and peer URLs.
	Endpoints []string
	// TLS is used for https URLs. Nil means the system's roots and no client certificate.
	TLS *tls.Config
	// User and Password are for etcd's own authentication. The user needs the root role.
	User, Password string
	// ID, if set, is the only cluster that is accepted at these endpoints.
	ID ID
}

// Machine is a host that should hold a member of each cluster, or is leaving them. A
// member is its machine's if it has the machine's name, or else its address.
type Machine struct {
	// Name is also the name of a member that is added for it.
	Name string
	// Address is the IP address or host name in its members' peer URLs. It is required.
	// A new member listens there, on the ports that the others use.
	Address string
	// Zone is its failure domain, if that is known.
	Zone string
	// Leaving has [Converge] remove its members.
	Leaving bool
}

// controlPlane checks the configuration, and copies it.
func (c Config) controlPlane() (*controlplane.ControlPlane, error) {
	switch {
	case len(c.Clusters) == 0:
		return nil, errors.New("Config.Clusters is empty")
	case c.MinTolerance < 0:
		return nil, errors.New("Config.MinTolerance is negative")
	case c.ProbeTimeout < 0:
		return nil, errors.New("Config.ProbeTimeout is negative")
	}
	var (
		file               inventory.File
		conns              []controlplane.Connection
		clusters, machines names
	)
	for i, cluster := range c.Clusters {
		if err := cmp.Or(clusters.add(cluster.Name), cluster.check()); err != nil {
			return nil, fmt.Errorf("Config.Clusters[%d]: %w", i, err)
		}
		file.Clusters = append(file.Clusters, inventory.Cluster{Name: cluster.Name, ID: membership.ClusterID(cluster.ID)})
		conns = append(conns, controlplane.Connection{Endpoints: cluster.Endpoints, TLS: cluster.TLS, User: cluster.User, Password: cluster.Password})
	}
	for i, m := range c.Machines {
		machine, err := m.parse()
		if err = cmp.Or(machines.add(m.Name), err); err != nil {
			return nil, fmt.Errorf("Config.Machines[%d]: %w", i, err)
		}
		file.Machines = append(file.Machines, inventory.Machine{Machine: machine})
	}
	plane, err := controlplane.New(&file, conns)
	if err != nil {
		return nil, reword(err)
	}
	plane.Invocation = invocation(plane, len(c.Machines) > 0)
	return plane, nil
}

func (c Cluster) check() error {
	switch {
	case len(c.Endpoints) == 0:
		return errors.New("it has no Endpoints")
	case (c.User == "") != (c.Password == ""):
		return errors.New("its User and Password go together")
	}
	return nil
}

func (m Machine) parse() (membership.Machine, error) {
	machine := membership.Machine{Name: m.Name, Zone: m.Zone, State: membership.Present}
	if m.Leaving {
		machine.State = membership.Leaving
	}
	if m.Address == "" {
		return machine, errors.New("it has no Address")
	}
	host, err := inventory.ParseHost(m.Address)
	machine.Addresses = []string{host}
	return machine, err
}

// names are those of a list's entries so far.
type names []string

func (n *names) add(name string) error {
	if slices.Contains(*n, strings.ToLower(name)) {
		return fmt.Errorf("the name %q is used twice", name)
	}
	*n = append(*n, strings.ToLower(name))
	return inventory.CheckName(name)
}
