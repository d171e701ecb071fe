//go:build e2e || bench

package rig

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// FleetOptions describes a fleet. The zero value is three hosts with Debian's
// etcd, without TLS.
type FleetOptions struct {
	// Members is the number of hosts that form the cluster. It defaults to three.
	Members int
	// Spares is the number of further hosts. Their etcd is installed and knows its
	// addresses and certificates, but is not enabled and has never run.
	Spares int
	// Etcd names a program among the tools, such as "etcd-3.6.17", to put in the
	// place of the package's.
	Etcd string
	// TLS makes members and clients prove themselves with certificates.
	TLS bool
	// Settings are more lines for [EtcdDefaults].
	Settings []string
	Disk     Disk
	// NoQuorate leaves quorate off the hosts.
	NoQuorate bool
	// NoEtcd takes Debian's etcd off the hosts, for a test that runs its own.
	NoEtcd bool
}

// Fleet is real hosts, named cp-1 and so on, on a network of their own. Any number
// of fleets can run at once. Methods end the test that they are given if they fail.
//
// The workstation, and root and [SSHUser] on each host, can ssh to every host by
// name or address with no options.
type Fleet struct {
	// Home is the workstation's home and working directory.
	Home string
	// ClientCert is in Home's pki folder. Without TLS it is zero.
	ClientCert sandbox.KeyPair
	// API reaches the API servers of a [KubeadmFleet], through their load balancer.
	API API

	subnet
	opts FleetOptions
	dir  string
	pki  *sandbox.PKI
	// stopBalancer is set if the fleet has API servers.
	stopBalancer func()

	mu    sync.Mutex
	hosts []*Host
}

// StartFleet boots hosts that end with the test, and waits until they are one
// healthy cluster under the systemd unit of Debian's etcd package.
func StartFleet(t testing.TB, opts FleetOptions) *Fleet {
	t.Helper()
	opts.Members = cmp.Or(opts.Members, 3)
	f := newFleet(t, opts)
	t.Cleanup(func() { f.close(t) })
	if opts.TLS {
		f.makeAuthority(t)
	}
	f.makeHosts(t)
	founders := f.Hosts()[:opts.Members]
	for _, h := range f.Hosts() {
		h.setUpEtcd(t, founders)
		h.pressPower(t)
	}
	for _, h := range f.Hosts() {
		h.waitSSH(t)
	}
	if !opts.NoEtcd {
		f.WaitHealthy(t, names(founders)...)
	}
	return f
}

func newFleet(t testing.TB, opts FleetOptions) *Fleet {
	t.Helper()
	f := &Fleet{subnet: newSubnet(t), opts: opts}
	f.dir = filepath.Join(scratch, f.bridge())
	f.setUpWorkstation(t)
	return f
}

func (f *Fleet) makeHosts(t testing.TB) {
	t.Helper()
	for i := range f.opts.Members + f.opts.Spares {
		h := &Host{Name: fmt.Sprintf("cp-%d", i+1), fleet: f, number: firstMachineHost + i}
		h.Address, h.dir = f.address(h.number), filepath.Join(f.dir, h.Name)
		h.mountDisks(t)
		f.mu.Lock()
		f.hosts = append(f.hosts, h)
		f.mu.Unlock()

		var id [16]byte
		rand.Read(id[:])
		h.WriteFile(t, "/etc/machine-id", fmt.Sprintf("%x\n", id))
		h.WriteFile(t, "/etc/hostname", h.Name+"\n")
		h.setUpSSH(t)
		if f.opts.NoQuorate {
			sandboxtest.Check(t, os.Remove(h.Path("/usr/local/bin/quorate")))
		}
	}
	f.introduce(t)
}

// Hosts lists the hosts, spares last.
func (f *Fleet) Hosts() []*Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.hosts)
}

// Host returns the host of that name, which must exist.
func (f *Fleet) Host(name string) *Host {
	hosts := f.Hosts()
	return hosts[slices.Index(names(hosts), name)]
}

func names(hosts []*Host) []string {
	var names []string
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	return names
}

// Renumber powers the host off and gives it another address, which its name then
// resolves to and its certificate is issued for. etcd's settings keep the old one.
func (h *Host) Renumber(t testing.TB) {
	t.Helper()
	h.PowerOff(t)
	h.closeClient()
	h.number += 20
	h.Address = h.fleet.address(h.number)
	h.fleet.introduce(t)
	if h.fleet.pki != nil {
		h.IssueCert(t, sandbox.CertSpec{})
	}
}

func (f *Fleet) close(t testing.TB) {
	t.Helper()
	if f.stopBalancer != nil {
		f.stopBalancer()
	}
	for _, h := range f.Hosts() {
		h.closeClient()
		h.PowerOff(t)
	}
	for _, h := range f.Hosts() {
		if t.Failed() {
			h.showLogs(t)
		}
		sandboxtest.Check(t, unix.Unmount(h.dir, unix.MNT_DETACH))
	}
	sandboxtest.Check(t, os.RemoveAll(f.dir))
}
