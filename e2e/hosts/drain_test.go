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

func installGuarded(t *testing.T, f *rig.Fleet) {
	t.Helper()
	f.InstallChart(t, "deadAfter=5s", "drainGuard=true")
	wantGuards(t, f, "cp-1", "cp-2", "cp-3")
}

func drainsTakeTurns(t *testing.T, f *rig.Fleet) {
	installGuarded(t, f)
	first := f.Leader(t)
	rest := slices.DeleteFunc(f.Hosts(), func(h *rig.Host) bool { return h == first })

	// The handover that this causes can fail one of kubectl's own writes.
	insist(t, f, "drain", first.Name, "--ignore-daemonsets", "--timeout="+sandboxtest.Patience.String())
	if f.Leader(t) == first {
		t.Errorf("%s still leads", first.Name)
	}
	second := startHeldDrain(t, f, rest[0], first.Name+" is reserved by drain-guard")
	rest[1].Quorate(t, "check", "stop", rest[1].Name).Want(t, 3, "kubectl uncordon "+first.Name)

	insist(t, f, "uncordon", first.Name)
	second.Wait().Want(t, 0)
	wantGuards(t, f, first.Name, rest[1].Name)
	insist(t, f, "uncordon", rest[0].Name)
}

func drainWithoutController(t *testing.T, f *rig.Fleet) {
	page := manual.Open(t, nil).Commands(manual.RebootsGuard)
	manual.LeaveOut(t, page[0], "helm upgrade", "the rig's helm sets the same value")
	wantGuards(t, f, "cp-1", "cp-2", "cp-3")
	insist(t, f, "delete", "deployment", "quorate", "--namespace=kube-system", "--cascade=foreground", "--ignore-not-found")
	drain := startDrain(t, f, f.Host("cp-1"))
	drain.WaitForStderr(evictionRefused)
	f.API.Shell(t).Run(page[1]).Want(t, 0)
	drain.Wait().Want(t, 0)
	wantGuards(t, f)
	insist(t, f, "uncordon", "cp-1")
}

func onlyTheDeadNodeDrains(t *testing.T, f *rig.Fleet, dead, healthy *rig.Host) {
	// To evict the one controller that is left would only cost time.
	drain := startHeldDrain(t, f, healthy, dead.Name+" is ", "--pod-selector="+guardPods)
	startDrain(t, f, dead, "--skip-wait-for-delete-timeout=1").Wait().Want(t, 0)
	if !drain.Running() {
		t.Fatalf("the drain of %s has ended: %s", healthy.Name, drain.Output())
	}
	drain.Kill()
	insist(t, f, "uncordon", healthy.Name)
}

const (
	guardPods       = "app.kubernetes.io/component=drain-guard"
	evictionRefused = "would violate the pod's disruption budget"
)

// insist runs kubectl until it works, since the load balancer may choose an API server that does not.
func insist(t *testing.T, f *rig.Fleet, args ...string) {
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

// startHeldDrain returns once the Node's Events say why it waits, and an eviction has been refused.
func startHeldDrain(t *testing.T, f *rig.Fleet, h *rig.Host, why string, flags ...string) *sandboxtest.Program {
	t.Helper()
	insist(t, f, "delete", "events", "--field-selector=reason=DrainHeld")
	insist(t, f, "cordon", h.Name)
	sandboxtest.Eventually(t, "the Event of a drain that waits", func() error {
		events := f.API.Kubectl(t, "get", "events", "--field-selector=reason=DrainHeld,involvedObject.name="+h.Name)
		if !strings.Contains(events.Stdout, why) {
			return fmt.Errorf("there is only %v", events)
		}
		return nil
	})
	drain := startDrain(t, f, h, flags...)
	drain.WaitForStderr(evictionRefused)
	return drain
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
