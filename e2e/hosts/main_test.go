//go:build e2e

// Package hosts_test runs quorate on real hosts: systemd, sshd, sudo and Debian's
// etcd package, in namespaces. It needs root and
//
//	hack/install-tools etcd kubernetes containerd hosts helm buildah
//
// A test begins with [startFleet], and does not call t.Parallel itself:
//
//	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.6.17", TLS: true})
//	inventory := f.WriteInventory(t, rig.Inventory{})
//	writer := f.StartWriter(t)
//	f.Host("cp-2").Do(t, "systemctl stop etcd")                      // as root, on a host
//	f.Quorate(t, "status", "-f", inventory).Want(t, 0, "cp-2")       // on the workstation
//	f.Host("cp-2").PowerOff(t)
//	f.Host("cp-2").PowerOn(t)
//	wantWhole(t, f, writer)
//
// A test of static Pods begins with [kubeadmFleet] instead.
//
// Every method takes the test to fail, so subtests can share a fleet. See
// [rig.Fleet] and [rig.Host] for files, full disks, new addresses and cut ssh.
package hosts_test

import (
	"flag"
	"runtime"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	sandboxtest.SetProbeTimeout(5 * time.Second)
	// Tests wait for their turn below, so go test need not hold any back.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		panic(err)
	}
	rig.Main(m)
}

// fleetSlots bounds the fleets that run beside kubeadm's. With more, etcd waits so long
// for a core that it loses its leader.
var fleetSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

// startFleet makes the test parallel, and gives it hosts of its own.
func startFleet(t *testing.T, opts rig.FleetOptions) *rig.Fleet {
	t.Helper()
	t.Parallel()
	fleetSlots <- struct{}{}
	t.Cleanup(func() { <-fleetSlots })
	return rig.StartFleet(t, opts)
}

var kubeadm rig.KubeadmFleet

// kubeadmFleet makes the test parallel, and lends it the three hosts on which
// kubeadm ran. Tests take turns, and each leaves them a healthy control plane.
func kubeadmFleet(t *testing.T) *rig.Fleet {
	t.Helper()
	return kubeadm.Borrow(t)
}

// wantWhole stops the writer, and ends the test unless these hosts, by default all
// but the spares, are a healthy cluster with equal data and every acknowledged write.
func wantWhole(t *testing.T, f *rig.Fleet, writer *sandbox.Writer, hosts ...string) {
	t.Helper()
	f.WaitHealthy(t, hosts...)
	sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))
	f.WantEqualData(t)
}
