//go:build e2e

package hosts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// These are steps of [TestChartOnKubeadm], with the drain guard on.

// guarded are the chart's values for them.
var guarded = []string{"deadAfter=5s", "drainGuard=true"}

func drainsTakeTurns(t *testing.T, f *rig.Fleet) {
	wantGuards(t, f, "cp-1", "cp-2", "cp-3")
	first := f.Leader(t)
	rest := slices.DeleteFunc(f.Hosts(), func(h *rig.Host) bool { return h == first })

	startDrain(t, f, first).Wait().Want(t, 0)
	if f.Leader(t) == first {
		t.Errorf("%s still leads", first.Name)
	}
	second := startDrain(t, f, rest[0])
	wantHeld(t, f, second, rest[0], first.Name+" is reserved by drain-guard")
	rest[1].Quorate(t, "check", "stop", rest[1].Name).Want(t, 3, "kubectl uncordon "+first.Name)

	kubectl(t, f, "uncordon", first.Name)
	second.Wait().Want(t, 0)
	wantGuards(t, f, first.Name, rest[1].Name)
	kubectl(t, f, "uncordon", rest[0].Name)
}

func nothingStaysWedged(t *testing.T, f *rig.Fleet) {
	page := manual.Open(t, nil).Commands(manual.RebootsGuard)
	manual.LeaveOut(t, page[0], "helm upgrade", "the rig's helm sets the same value")
	wantGuards(t, f, "cp-1", "cp-2", "cp-3")
	kubectl(t, f, "delete", "deployment", "quorate", "--namespace=kube-system", "--cascade=foreground")
	drain := startDrain(t, f, f.Host("cp-1"))
	drain.WaitForStderr(evictionRefused)
	f.API.Shell(t).Run(page[1]).Want(t, 0)
	drain.Wait().Want(t, 0)
	wantGuards(t, f)
	kubectl(t, f, "uncordon", "cp-1")

	f.InstallChart(t, guarded...)
	wantGuards(t, f, "cp-1", "cp-2", "cp-3")
	f.UninstallChart(t)
	wantGuards(t, f)
	f.InstallChart(t, guarded...)
	wantGuards(t, f, "cp-1", "cp-2", "cp-3")
}

func onlyTheDeadNodeDrains(t *testing.T, f *rig.Fleet, dead, healthy *rig.Host) {
	// The controller must stay where it is, or its Pods could all be on the dead host.
	drain := startDrain(t, f, healthy, "--pod-selector="+guardPods)
	wantHeld(t, f, drain, healthy, dead.Name+" is ")
	startDrain(t, f, dead, "--skip-wait-for-delete-timeout=1").Wait().Want(t, 0)
	if !drain.Running() {
		t.Fatalf("the drain of %s has ended: %s", healthy.Name, drain.Output())
	}
	drain.Kill()
	kubectl(t, f, "uncordon", healthy.Name)
}

const (
	guardPods       = "app.kubernetes.io/component=drain-guard"
	evictionRefused = "would violate the pod's disruption budget"
)

// kubectl tries until it works, since the load balancer may choose an API server that does not.
func kubectl(t *testing.T, f *rig.Fleet, args ...string) {
	t.Helper()
	sandboxtest.Eventually(t, "kubectl "+args[0], func() error {
		if result := f.API.Kubectl(t, args...); result.Code != 0 {
			return fmt.Errorf("%v", result)
		}
		return nil
	})
}

func startDrain(t *testing.T, f *rig.Fleet, h *rig.Host, flags ...string) *sandboxtest.Program {
	t.Helper()
	return f.API.StartKubectl(t, append([]string{"drain", h.Name, "--ignore-daemonsets"}, flags...)...)
}

// wantHeld waits until an eviction has been refused and the Node's Events say why.
func wantHeld(t *testing.T, f *rig.Fleet, drain *sandboxtest.Program, h *rig.Host, why string) {
	t.Helper()
	drain.WaitForStderr(evictionRefused)
	sandboxtest.Eventually(t, "the Event of a drain that waits", func() error {
		events := f.API.Kubectl(t, "get", "events", "--field-selector=reason=DrainHeld,involvedObject.name="+h.Name)
		if !strings.Contains(events.Stdout, why) {
			return fmt.Errorf("there is only %v", events)
		}
		return nil
	})
	if !drain.Running() {
		t.Fatalf("the drain of %s has ended: %s", h.Name, drain.Output())
	}
}

// wantGuards waits until exactly these Nodes have guards, and those run.
func wantGuards(t *testing.T, f *rig.Fleet, nodes ...string) {
	t.Helper()
	var want string
	for _, node := range slices.Sorted(slices.Values(nodes)) {
		want += node + " Running;"
	}
	sandboxtest.Eventually(t, fmt.Sprint("guards on ", nodes), func() error {
		got := f.API.Kubectl(t, "get", "pods", "--namespace=kube-system", "--selector="+guardPods, "--output=jsonpath={range .items[*]}{.spec.nodeName} {.status.phase};{end}")
		if got.Code != 0 || got.Stdout != want {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}
