// Package sandbox runs real etcd clusters on the loopback interface, for the
// demo and for tests.
//
// A [ControlPlane] has the shape that quorate works on: a set of machines, each
// with one address and one [Member] of every [Cluster].
package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Options describes a control plane.
type Options struct {
	// Dir receives certificates, data and logs. The caller deletes it.
	Dir string
	// Machines each start with a voting member of every cluster.
	Machines []MachineSpec
	// Clusters defaults to one cluster named "main".
	Clusters []ClusterSpec
	// Plain turns off TLS. By default clients and peers both use mutual TLS.
	Plain bool
	// SharedAddress puts every machine on 127.0.0.1, with ports of its own. It
	// is implied where no other loopback address can be bound, as on macOS.
	SharedAddress bool
	// Launcher defaults to [Embedded].
	Launcher Launcher
	// Fsync makes members wait for the disk, as they do in production. Without
	// it their data survives a kill but not a crash of the host.
	Fsync bool
	// Flags are added to every member's command line: "--election-timeout=500",
	// or "--strict-reconfig-check=false" to skip etcd's five-second settling.
	Flags []string
	// Configure may change each member's Config when its machine is added.
	Configure func(*Member) error
}

// MachineSpec describes a machine.
type MachineSpec struct {
	Name, Zone string
}

// Machines describes n machines, cp-1 onward, in zones a onward.
func Machines(n int) []MachineSpec {
	specs := make([]MachineSpec, n)
	for i := range specs {
		specs[i] = MachineSpec{Name: fmt.Sprintf("cp-%d", i+1), Zone: string(rune('a' + i%26))}
	}
	return specs
}

// Machine is a host with a seat in every cluster.
type Machine struct {
	Name, Zone, Address string
	// Server and Peer are its certificates, unless the control plane is plain.
	Server, Peer KeyPair
}

// ControlPlane is a set of etcd clusters over the same machines. Its methods,
// and those of its clusters and members, are safe for concurrent use. Looking
// up a name that it does not have is a mistake in the caller, and panics.
type ControlPlane struct {
	// Dir is the absolute form of [Options.Dir].
	Dir      string
	Clusters []*Cluster
	// PKI signs every certificate, and ClientCert is one for the program under
	// test, with the common name "quorate". Both are unset if the plane is plain.
	PKI        *PKI
	ClientCert KeyPair

	opts     Options
	network  *network
	adminTLS *tls.Config

	mu        sync.Mutex
	machines  []*Machine
	hooks     *hookServer
	hookCalls []HookCall
}

// Start starts a control plane and waits until all of its members serve.
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	cp, err := New(opts)
	if err != nil {
		return nil, err
	}
	if err := cp.Bootstrap(ctx); err != nil {
		return nil, errors.Join(err, cp.Close())
	}
	return cp, nil
}

// New lays out a control plane without starting any member.
func New(opts Options) (*ControlPlane, error) {
	if opts.Dir == "" || len(opts.Machines) == 0 {
		return nil, errors.New("a sandbox needs a directory and at least one machine")
	}
	if opts.Launcher == nil {
		opts.Launcher = Embedded{}
	}
	if len(opts.Clusters) == 0 {
		opts.Clusters = []ClusterSpec{{Name: "main"}}
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	network, err := claimNetwork(opts.SharedAddress)
	if err != nil {
		return nil, err
	}
	cp := &ControlPlane{Dir: dir, opts: opts, network: network}
	if err := cp.layOut(); err != nil {
		return nil, errors.Join(err, cp.Close())
	}
	return cp, nil
}

func (cp *ControlPlane) layOut() error {
	if !cp.opts.Plain {
		if err := cp.makePKI(); err != nil {
			return err
		}
	}
	for i, spec := range cp.opts.Clusters {
		cp.Clusters = append(cp.Clusters, newCluster(cp, i, spec))
	}
	for _, spec := range cp.opts.Machines {
		if _, err := cp.AddMachine(spec.Name, spec.Zone); err != nil {
			return err
		}
	}
	return nil
}

func (cp *ControlPlane) makePKI() (err error) {
	if cp.PKI, err = NewPKI(filepath.Join(cp.Dir, "pki")); err != nil {
		return err
	}
	if cp.ClientCert, err = cp.PKI.Issue(CertSpec{CommonName: "quorate"}); err != nil {
		return err
	}
	// etcd takes the common name for the user, so the sandbox's own clients go
	// on working once authentication is enabled.
	admin, err := cp.PKI.Issue(CertSpec{CommonName: rootUser})
	if err != nil {
		return err
	}
	cp.adminTLS, err = admin.ClientTLS()
	return err
}

// Bootstrap founds every cluster on the machines of [Options.Machines] and
// waits until all of those members serve.
func (cp *ControlPlane) Bootstrap(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range cp.Clusters {
		group.Go(func() error { return c.bootstrap(ctx, cp.opts.Machines) })
	}
	return group.Wait()
}

// AddMachine gives a new machine an address, certificates and a stopped
// [Member] of each cluster. It does not change any cluster's membership.
func (cp *ControlPlane) AddMachine(name, zone string) (*Machine, error) {
	machine, err := cp.newMachine(name, zone)
	if err != nil {
		return nil, fmt.Errorf("adding machine %s: %w", name, err)
	}
	for _, c := range cp.Clusters {
		if err := c.addSeat(machine); err != nil {
			return nil, fmt.Errorf("adding machine %s to %s: %w", name, c.Name, err)
		}
	}
	return machine, nil
}

func (cp *ControlPlane) newMachine(name, zone string) (_ *Machine, err error) {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if slices.ContainsFunc(cp.machines, func(m *Machine) bool { return m.Name == name }) {
		return nil, errors.New("the name is taken")
	}
	m := &Machine{Name: name, Zone: zone}
	if m.Address, err = cp.network.nextAddress(); err != nil {
		return nil, err
	}
	if cp.PKI != nil {
		if m.Server, err = cp.PKI.Issue(CertSpec{CommonName: name + "-server", Hosts: []string{m.Address}}); err != nil {
			return nil, err
		}
		// etcd checks a peer's source address against its certificate, and
		// every loopback connection comes from 127.0.0.1.
		if m.Peer, err = cp.PKI.Issue(CertSpec{CommonName: name + "-peer", Hosts: []string{m.Address, localhost}}); err != nil {
			return nil, err
		}
	}
	cp.machines = append(cp.machines, m)
	return m, nil
}

// SharedAddress reports whether all machines are on 127.0.0.1.
func (cp *ControlPlane) SharedAddress() bool { return cp.network.shared }

// Machines lists every machine ever added, oldest first.
func (cp *ControlPlane) Machines() []*Machine {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return slices.Clone(cp.machines)
}

// Machine returns the machine of that name.
func (cp *ControlPlane) Machine(name string) *Machine { return cp.Main().Member(name).Machine }

// Main returns the first cluster.
func (cp *ControlPlane) Main() *Cluster { return cp.Clusters[0] }

// Cluster returns the cluster of that name.
func (cp *ControlPlane) Cluster(name string) *Cluster {
	for _, c := range cp.Clusters {
		if c.Name == name {
			return c
		}
	}
	panic(fmt.Sprintf("sandbox: no cluster %q", name))
}

// Kill kills these machines' members of every cluster, all at once.
func (cp *ControlPlane) Kill(machines ...string) {
	var wg sync.WaitGroup
	for _, c := range cp.Clusters {
		for _, machine := range machines {
			wg.Go(c.Member(machine).Kill)
		}
	}
	wg.Wait()
}

// Close kills every member and gives back the addresses and ports.
func (cp *ControlPlane) Close() error {
	cp.mu.Lock()
	hooks := cp.hooks
	cp.hooks = nil
	cp.mu.Unlock()
	var err error
	if hooks != nil {
		err = hooks.close()
	}
	var wg sync.WaitGroup
	for _, c := range cp.Clusters {
		for _, m := range c.Seats() {
			wg.Go(m.close)
		}
	}
	wg.Wait()
	return errors.Join(err, cp.network.release())
}
