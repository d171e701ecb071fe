//go:build e2e

package hosts_test

import (
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/seq"
)

func TestRebuildWithTwoOfThreeGone(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{TLS: true, Spares: 2, NoQuorate: true, Disk: rig.MemoryDisk, Settings: lax})
	survivor := f.Host("cp-1")
	survivor.Lead(t)
	writer := f.StartWriter(t, survivor)
	rebuild := func(present []string, args ...string) sandboxtest.Result {
		return f.Quorate(t, append([]string{"rebuild", "--yes", "--ssh", "-f", f.WriteInventory(t, rig.Inventory{Present: present})}, args...)...)
	}
	rebuild(nil).Want(t, 3, "still has quorum")
	f.Host("cp-2").PowerOff(t)
	f.Host("cp-3").PowerOff(t)
	writer.Stop()

	rebuild(nil, "--gone", "cp-2").Want(t, 3, "cp-3 could not be checked", "Nothing was changed")
	after, gone := []string{"cp-1", "cp-4", "cp-5"}, "--gone=cp-2,cp-3"
	restore := f.Host("cp-5").LimitDisk(t, "/var/lib/etcd", 100<<20)
	rebuild(after, gone).Want(t, 3, "cp-5 has too little disk space", "Nothing was changed")
	restore()
	survivor.Run(t, "systemctl", "is-active", "etcd").Want(t, 0)

	rebuild(after, gone).Want(t, 0, "cp-1 has the newest data", "are a majority of the old main")
	wantWhole(t, f, writer, after...)
}

func TestRebuildWhenEveryAddressHasChanged(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.6.17", TLS: true, Settings: lax})
	_, err := f.Host("cp-1").Etcd(t).Put(sandboxtest.Context(t), "kept", "yes")
	sandboxtest.Check(t, err)
	for _, h := range f.Hosts() {
		h.Renumber(t)
	}
	for _, h := range f.Hosts() {
		h.PowerOn(t)
	}
	rebuild := []string{"rebuild", "--yes", "--ssh", "-f", f.WriteInventory(t, rig.Inventory{})}
	f.Host("cp-3").IssueCert(t, sandbox.CertSpec{Hosts: []string{"cp-3"}})
	f.Quorate(t, rebuild...).Want(t, 3, "cp-3 could not be checked", "Nothing was changed")
	f.Host("cp-3").IssueCert(t, sandbox.CertSpec{})

	f.Quorate(t, rebuild...).Want(t, 0, "has the newest data")
	f.WaitHealthy(t)
	f.WantEqualData(t)
	if reply, err := f.Host("cp-3").Etcd(t).Get(sandboxtest.Context(t), "kept"); err != nil || reply.Count != 1 {
		t.Fatalf("the key is %v, %v", reply, err)
	}

	// The new settings last.
	for _, h := range f.Hosts() {
		h.PowerOff(t)
		h.PowerOn(t)
	}
	f.WaitHealthy(t)
}

// Each run loses ssh to every host once it has taken a step that none has taken before.
// There is no inventory: the machines are found from one endpoint.
func TestRebuildWhenSSHIsCut(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.5.36", Settings: lax})
	behind, newest := f.Host("cp-1"), f.Host("cp-2")
	newest.Lead(t)
	writer := f.StartWriter(t, newest)
	behind.Do(t, "systemctl stop etcd")
	sandboxtest.Check(t, writer.WaitForWrites(sandboxtest.Context(t), 10))
	f.Host("cp-3").Do(t, "systemctl stop etcd; rm -r "+rig.EtcdDataDir)
	writer.Stop()
	rebuild := []string{"rebuild", "--yes", "--ssh", "--endpoints", behind.ClientURL()}

	for _, cut := range []struct {
		steps int
		next  string
		// surveyed is set if the machines are examined again before the next step.
		surveyed bool
	}{
		{1, "create", true},
		{2, "move", false},
		{2, "start", true},
		{2, "add", false},
		{1, "add", false},
		{1, "add", false},
		{3, "mark", false},
	} {
		result := runCut(t, f, cut.steps, f.Hosts(), rebuild...)
		code, state := 1, "failed"
		if cut.surveyed && strings.Contains(result.Stdout, "could not be checked") {
			code, state = 3, "not done"
		}
		if result.Want(t, code); !regexp.MustCompile(`Not all steps were done:\n(  done .*\n)*  ` + state + ` +` + cut.next).MatchString(result.Stdout) {
			t.Fatalf("want %v to stop at %q", result, cut.next)
		}
		if cut.next == "create" {
			// The fence outlasts a reboot, and whatever tries to start etcd.
			behind.PowerOff(t)
			behind.PowerOn(t)
			behind.Run(t, "sh", "-c", "systemctl start etcd; systemctl is-active etcd").Want(t, 3, "inactive")
		}
	}
	f.Quorate(t, rebuild...).Want(t, 0, "was not finished")
	wantWhole(t, f, writer)
	for _, h := range []*rig.Host{behind, newest} {
		old := h.Glob(t, rig.EtcdDataDir+".before-quorate-*")
		if len(old) != 1 {
			t.Fatalf("%s has moved aside %v", h.Name, old)
		}
		h.Quorate(t, "inspect", old[0]).Want(t, 0, h.Name)
	}
}

func TestRebuildIsGivenUpAfterTheFence(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{})
	survivor := f.Host("cp-1")
	writer := f.StartWriter(t, survivor)
	sandboxtest.Check(t, writer.WaitForWrites(sandboxtest.Context(t), 10))
	old := survivor.Status(t).Header.ClusterId
	f.Host("cp-2").Do(t, "systemctl stop etcd")
	f.Host("cp-3").Do(t, "systemctl stop etcd")
	writer.Stop()
	rebuild := []string{"rebuild", "--yes", "--ssh", "-f", f.WriteInventory(t, rig.Inventory{})}
	runCut(t, f, 1, f.Hosts(), rebuild...)

	warnings := run(t, f, 0, append(rebuild, "--dry-run")...).Warnings
	stopped := seq.Filter(warnings, func(w sandboxtest.ReportedFinding) bool { return w.Code == "left-stopped" })
	if len(stopped) != 3 {
		t.Fatalf("want every host named in %+v", warnings)
	}
	for _, w := range stopped {
		f.Host(w.Machine).Do(t, strings.Join(w.Commands, " && "))
	}

	wantWhole(t, f, writer)
	if now := survivor.Status(t).Header.ClusterId; now != old {
		t.Errorf("the cluster is %x, and was %x", now, old)
	}
}

// It runs on a host with no inventory, and is killed while Kubernetes is stopped there.
func TestRebuildOnKubeadm(t *testing.T) {
	f := kubeadmFleet(t)
	first, second, third := f.Host("cp-1"), f.Host("cp-2"), f.Host("cp-3")
	second.Lead(t)
	before := f.API.WaitWritable(t)
	for _, h := range []*rig.Host{third, second} {
		h.Do(t, "mv "+rig.EtcdManifest+" /etc/kubernetes/; while pgrep -x etcd; do sleep 0.1; done")
	}
	third.Do(t, "rm -r "+rig.KubeadmDataDir+"/member")

	command := manual.Open(t, nil).Commands(manual.RecoveryRebuild)[0] + " --yes"
	killed := rig.Interrupt(t, first, 2, func() { first.Kill(t, "quorate") }, "sh", "-c", command)
	for _, h := range f.Hosts() {
		if left := h.Glob(t, "/etc/kubernetes/manifests/*.yaml"); len(left) > 0 {
			t.Fatalf("%s still runs %v after %v", h.Name, left, killed)
		}
	}

	first.Shell(t).Run(command).Want(t, 0, "Detected kubeadm host cp-1", "check that the API server on cp-3")
	// The API servers serve already.
	after, err := f.API.Client.CoreV1().ConfigMaps(before.Namespace).Get(sandboxtest.Context(t), before.Name, metav1.GetOptions{})
	if err != nil || after.UID != before.UID {
		t.Fatalf("the ConfigMap is %v, %v", after, err)
	}
	f.WaitHealthy(t)
	f.WaitKubernetes(t)
	f.WantEqualData(t)
	for _, h := range f.Hosts() {
		if pods := h.Glob(t, "/etc/kubernetes/manifests/*.yaml"); len(pods) != 4 {
			t.Errorf("%s runs %v", h.Name, pods)
		}
	}
}
