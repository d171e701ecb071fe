//go:build e2e

package hosts_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// lax saves five seconds for each change, and leaves quorate's checks as the only ones.
var lax = []string{"ETCD_STRICT_RECONFIG_CHECK=false"}

// memberID asks the cluster, since the host's own etcd may be dead or in another.
func memberID(t *testing.T, witness, h *rig.Host) uint64 {
	t.Helper()
	list, err := witness.Etcd(t).MemberList(sandboxtest.Context(t))
	sandboxtest.Check(t, err)
	for _, m := range list.Members {
		if m.Name == h.Name {
			return m.ID
		}
	}
	t.Fatalf("%s lists no %s", witness.Name, h.Name)
	return 0
}

// markData puts a file into a member's data, and returns a function that ends the
// test unless that data is now complete in one other place, which it returns.
func markData(t *testing.T, h *rig.Host, dataDir string) (wantAside func() string) {
	t.Helper()
	mark := "mark-" + rand.Text()
	h.WriteFile(t, dataDir+"/member/"+mark, "")
	return func() string {
		t.Helper()
		found := strings.Fields(h.Do(t, "find /var/lib/etcd* -name "+mark))
		if len(found) != 1 || path.Dir(found[0]) == dataDir+"/member" {
			t.Fatalf("the old data is at %q, want it aside from %s", found, dataDir)
		}
		aside := path.Dir(found[0])
		if !h.Exists(t, aside+"/snap/db") || len(h.Glob(t, aside+"/wal/*.wal")) == 0 {
			t.Fatalf("%s lacks its database or its log", aside)
		}
		return aside
	}
}

// wantTold requires that the output names a directory, or the one above it.
func wantTold(t *testing.T, result sandboxtest.Result, dir string) {
	t.Helper()
	if dir = strings.TrimSuffix(dir, "/member"); !strings.Contains(result.Stdout+result.Stderr, dir) {
		t.Errorf("want %s named by %v", dir, result)
	}
}

// loseDisk empties a member's data directory and runs a script, before etcd can notice.
func loseDisk(t *testing.T, h *rig.Host, dataDir, script string) {
	t.Helper()
	h.Signal("etcd", syscall.SIGSTOP)
	h.Do(t, "rm -r "+dataDir+"/member; "+script)
	h.Signal("etcd", syscall.SIGKILL)
}

func wantNewMember(t *testing.T, f *rig.Fleet, h *rig.Host, old uint64) {
	t.Helper()
	f.WaitHealthy(t)
	if h.Status(t).Header.MemberId == old {
		t.Fatalf("%s still has the member %x", h.Name, old)
	}
}

// waitOwnCluster waits until the host's etcd serves another cluster than the witness's.
func waitOwnCluster(t *testing.T, witness, h *rig.Host) {
	t.Helper()
	sandboxtest.Eventually(t, h.Name+" to start a cluster of its own", func() error {
		if status := h.Status(t); status.Header.ClusterId == witness.Status(t).Header.ClusterId || status.Leader == 0 {
			return fmt.Errorf("it has %v", status)
		}
		return nil
	})
}

func TestReplaceUnderSystemd(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{TLS: true})
	cp1, cp2, cp3 := f.Host("cp-1"), f.Host("cp-2"), f.Host("cp-3")
	inventory, writer := f.WriteInventory(t, rig.Inventory{}), f.StartWriter(t, cp1)
	cp1.Lead(t)

	t.Run("a lost disk", func(t *testing.T) {
		old := memberID(t, cp1, cp3)
		cp3.PowerOff(t)
		sandboxtest.Check(t, os.RemoveAll(cp3.Path(rig.EtcdDataDir)))
		cp3.PowerOn(t)

		f.Quorate(t, "replace", "cp-3", "--ssh", "--yes", "-f", inventory).Want(t, 0)

		wantNewMember(t, f, cp3, old)
		cp3.PowerOff(t)
		cp3.PowerOn(t)
		f.WaitHealthy(t)
	})
	t.Run("a cluster of its own", func(t *testing.T) {
		old := memberID(t, cp1, cp2)
		loseDisk(t, cp2, rig.EtcdDataDir, "echo ETCD_INITIAL_CLUSTER=cp-2="+cp2.PeerURL()+" >>"+rig.EtcdDefaults)
		cp2.Do(t, "systemctl restart etcd")
		waitOwnCluster(t, cp1, cp2)
		wantAside := markData(t, cp2, rig.EtcdDataDir)

		result := f.Quorate(t, "replace", "cp-2", "--ssh", "--yes", "-f", inventory).Want(t, 0)

		wantNewMember(t, f, cp2, old)
		wantTold(t, result, wantAside())
	})
	t.Run("on the machine itself", func(t *testing.T) {
		old, wantAside, local := memberID(t, cp1, cp3), markData(t, cp3, rig.EtcdDataDir), f.WriteInventory(t, rig.Inventory{On: cp3})
		cp3.Lead(t)
		for _, h := range f.Hosts() {
			h.CutSSH(t)
		}

		wantRestarts := watchRestarts(t, f)
		cp3.Quorate(t, "replace", "cp-2", "--yes", "-f", local).Want(t, 1).WantStderr(t, "--ssh")
		result := cp3.Quorate(t, "replace", "cp-3", "--yes", "-f", local).Want(t, 0)

		wantRestarts("cp-3")
		wantNewMember(t, f, cp3, old)
		wantTold(t, result, wantAside())
	})
	wantWhole(t, f, writer)
}

func TestReplaceOnKubeadm(t *testing.T) {
	f := kubeadmFleet(t)
	cp1, cp2, cp3 := f.Host("cp-1"), f.Host("cp-2"), f.Host("cp-3")
	writer := f.StartWriter(t, cp2)
	cp2.Lead(t)

	// The founder starts again under its old ID, and crashes whenever the leader calls.
	// The load balancer goes on choosing its API server.
	t.Run("a lost disk", func(t *testing.T) {
		old := memberID(t, cp2, cp1)
		loseDisk(t, cp1, rig.KubeadmDataDir, "")
		cp1.WaitJournal(t, "kubelet", "restarting failed container=etcd")

		cp2.Quorate(t, "replace", "cp-1", "--ssh", "--yes").Want(t, 0)

		wantNewMember(t, f, cp1, old)
	})
	// Like kubeadm upgrade, this phase writes a manifest that names only its own host.
	t.Run("a cluster of its own", func(t *testing.T) {
		old := memberID(t, cp2, cp3)
		loseDisk(t, cp3, rig.KubeadmDataDir, "kubeadm init phase etcd local --config "+rig.KubeadmConfig)
		waitOwnCluster(t, cp2, cp3)
		wantAside := markData(t, cp3, rig.KubeadmDataDir)

		result := cp2.Quorate(t, "replace", "cp-3", "--ssh", "--yes").Want(t, 0)

		if strings.Contains(result.Stdout, "kubeadm reset") {
			t.Errorf("a host that stays is to be reset, says %v", result)
		}

		wantNewMember(t, f, cp3, old)
		wantTold(t, result, wantAside())
	})
	wantWhole(t, f, writer)
	f.WaitKubernetes(t)
}

func TestApplyStartsANewcomer(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.7.4", TLS: true, Spares: 1, Settings: lax})
	stay, newcomer := []string{"cp-1", "cp-2", "cp-4"}, f.Host("cp-4")
	inventory := f.WriteInventory(t, rig.Inventory{Present: stay, Leaving: []string{"cp-3"}})
	writer := f.StartWriter(t, f.Host("cp-1"))
	f.Host("cp-1").Lead(t)

	report := run(t, f, 0, "apply", "--ssh", "--yes", "-f", inventory)

	if steps := report.Done(); !slices.Contains(steps, "start cp-4") {
		t.Errorf("the steps were %q", steps)
	}
	f.WaitHealthy(t, stay...)
	newcomer.PowerOff(t)
	newcomer.PowerOn(t)
	f.Host("cp-3").PowerOff(t)
	wantWhole(t, f, writer, stay...)
}
