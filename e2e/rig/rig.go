//go:build e2e || bench

package rig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Options describes a kubeadm control plane.
type Options struct {
	// Machines defaults to three.
	Machines []sandbox.MachineSpec
	// Etcd is the etcd program's name among the tools. It defaults to the minor
	// release that kubeadm would install.
	Etcd string
	// Kubelet runs etcd as a static Pod, under a real kubelet and containerd on
	// each machine. Otherwise the rig runs the manifest's command itself, and
	// writes the mirror Pods.
	Kubelet bool
	// NoAPIServer starts etcd alone. Otherwise the first machine also runs
	// kube-apiserver, and every machine has a Node.
	NoAPIServer bool
}

// Rig is a kubeadm control plane on a network of its own. The test process is a
// workstation on that network, and so is each program that it starts. Methods
// end the test when they fail.
type Rig struct {
	// API reaches the API servers through the control plane's load balancer.
	API
	// Dir is a scratch directory that every machine sees.
	Dir string

	subnet
	t       testing.TB
	opts    Options
	version string

	mu       sync.Mutex
	machines []*Machine
	clients  map[*Machine]*clientv3.Client
}

// Start starts a control plane that ends with the test.
func Start(t testing.TB, opts Options) *Rig {
	t.Helper()
	if opts.Machines == nil {
		opts.Machines = sandbox.Machines(3)
	}
	opts.Etcd = cmp.Or(opts.Etcd, "etcd-3.6.17")
	r := &Rig{t: t, opts: opts, subnet: newSubnet(t), clients: map[*Machine]*clientv3.Client{}}
	t.Cleanup(r.balanceAPI(t, func() (servers []server) {
		for _, m := range r.Machines() {
			servers = append(servers, server{m.Address, m.life})
		}
		return servers
	}))
	var err error
	r.Dir, err = os.MkdirTemp(scratch, "rig")
	sandboxtest.Check(t, err)
	t.Cleanup(r.close)

	for _, spec := range opts.Machines {
		r.AddMachine(spec.Name, spec.Zone)
	}
	founders := r.Machines()
	r.API = openAPI(t, founders[0].copyKubeconfig("super-admin.conf", filepath.Join(r.Dir, "kubeconfig")))
	for _, m := range founders {
		m.writeEtcdManifest(founders)
	}
	for _, m := range founders {
		if opts.Kubelet {
			m.startKubelet()
		} else {
			m.StartEtcd()
		}
	}
	for _, m := range founders {
		m.WaitEtcd()
	}
	if opts.NoAPIServer {
		return r
	}
	founders[0].StartAPIServer()
	for _, m := range founders {
		m.createNode()
	}
	founders[0].initPhase("upload-config", "all")
	for _, m := range founders {
		m.mirrorPods()
	}
	return r
}

// Machines lists every machine ever added, oldest first.
func (r *Rig) Machines() []*Machine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.machines)
}

// Machine returns the newest machine of that name.
func (r *Rig) Machine(name string) *Machine {
	r.t.Helper()
	for _, m := range slices.Backward(r.Machines()) {
		if m.Name == name {
			return m
		}
	}
	r.t.Fatalf("the rig has no machine %q", name)
	return nil
}

// AddMachine boots a machine and gives it kubeadm's certificates, kubeconfigs
// and API server manifest. It has no member and no Node until [Machine.Join].
func (r *Rig) AddMachine(name, zone string) *Machine {
	r.t.Helper()
	host := firstMachineHost + len(r.Machines())
	dir := filepath.Join(r.Dir, fmt.Sprintf("%d-%s", host, name))
	m := &Machine{Name: name, Zone: zone, Address: r.address(host), Root: filepath.Join(dir, "root"), rig: r, t: r.t, dir: dir, host: host}
	m.boot()
	r.mu.Lock()
	r.machines = append(r.machines, m)
	r.mu.Unlock()
	m.prepare()
	return m
}

func (r *Rig) close() {
	for _, client := range r.clients {
		_ = client.Close() // It fails only if it is closed already.
	}
	for _, m := range r.Machines() {
		m.showLogs()
	}
	if err := os.RemoveAll(r.Dir); err != nil {
		r.t.Errorf("removing the rig: %v", err)
	}
}
