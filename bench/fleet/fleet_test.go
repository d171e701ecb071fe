//go:build bench

// Package fleet_test measures one controller over a fleet of Clusters, most of
// whose etcd is simulated. It needs Linux and root.
package fleet_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/bench/stats"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	simulatedClusters = flag.Int("simulated", 1000, "clusters with simulated etcd, of which every tenth is silent")
	realClusters      = flag.Int("real", 10, "clusters with real etcd")
	deletions         = flag.Int("deletions", 300, "Machines of simulated clusters to delete")
)

const (
	metricsAddress = "127.0.0.1:9746"
	// deletionSpacing makes the deletions span a whole round of routine looks.
	deletionSpacing = 100 * time.Millisecond
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestFleet(t *testing.T) {
	store := sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1)})
	m := rig.InstallClusterAPI(t, rig.StartAPIServer(t, store).API, "clusters", "machines", "kubeadmcontrolplanes")
	answering, silent, genuine := populate(t, m)

	cmd := sandboxtest.Command(t, "controller", "--platform=cluster-api", "--kubeconfig", m.Kubeconfig, "--metrics-bind-address="+metricsAddress)
	began := time.Now()
	sandboxtest.Spawn(t, cmd)
	sandboxtest.Eventually(t, "a look at every cluster", func() error {
		time.Sleep(time.Second) // a scrape is work too
		page := scrape(t)
		read, unread := count(page, `quorate_readable\S+ 1`), count(page, `quorate_readable\S+ 0`)
		if read != len(answering)+len(genuine) || unread != len(silent) {
			return fmt.Errorf("%d are readable and %d are not", read, unread)
		}
		return nil
	})
	t.Logf("%d simulated clusters (%d silent) and %d real ones: all looked at %s after the start",
		*simulatedClusters, len(silent), len(genuine), time.Since(began).Round(time.Second))

	// Silent clusters get waiting Machines too, which must be held and delay nobody.
	held := silent[:len(silent)/5]
	for _, c := range held {
		drain(t, m, c)
	}
	cpu, since := cpuSeconds(t), time.Now()
	chosen := slices.Concat(answering[:min(*deletions, len(answering))], genuine)
	times := release(t, m, chosen)
	t.Logf("CPU while deleting: %.0f%% of a core", 100*(cpuSeconds(t)-cpu)/time.Since(since).Seconds())
	if got := count(scrape(t), `quorate_held_machines\S+ 1`); got < len(held) {
		t.Errorf("%d Machines are held, want the %d of silent clusters", got, len(held))
	}
	for _, c := range chosen {
		if c.listed() != c.providerHook {
			t.Errorf("%s: member listed is %t, though provider hook is %t", c.name, c.listed(), c.providerHook)
		}
	}

	report := func(what string, times []time.Duration) time.Duration {
		at := func(q float64) time.Duration { return stats.Quantile(times, q).Round(time.Millisecond) }
		t.Logf("%s, from waiting to released: n=%d p50=%s p99=%s max=%s", what, len(times), at(.5), at(.99), at(1))
		return at(.99)
	}
	report("real etcd", times[len(times)-len(genuine):])
	if p99 := report("all", times); p99 > time.Second {
		t.Errorf("the 99th percentile is above 1 s")
	}
	peak := peakMiB(t, cmd.Process.Pid)
	if t.Logf("peak resident memory: %d MiB", peak); peak >= 300 {
		t.Errorf("that is not under 300 MiB")
	}
}

// drain deletes the third Machine, and returns when it asked for it to be marked as
// waiting at the hook.
func drain(t *testing.T, m *rig.Management, c cluster) time.Time {
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: c.name + "-3"}}
	sandboxtest.Eventually(t, "the hook on "+machine.Name, func() error {
		err := m.Objects.Get(t.Context(), client.ObjectKeyFromObject(machine), machine)
		if err == nil && !clusterapi.Hook(machine).Holds() {
			err = fmt.Errorf("it has only %v", machine.Annotations)
		}
		return err
	})
	sandboxtest.Check(t, m.Objects.Delete(t.Context(), machine))
	began := time.Now()
	setStatus(t, m, machine, fmt.Sprintf(`{"conditions": [{"type": "Deleting", "status": "True", "reason": %q, "message": "", "lastTransitionTime": %q}]}`,
		clusterv1.MachineDeletingWaitingForPreTerminateHookReason, began.UTC().Format(time.RFC3339)))
	return began
}

// release drains a Machine of each cluster, and returns how long each then kept its hook.
func release(t *testing.T, m *rig.Management, clusters []cluster) []time.Duration {
	var list clusterv1.MachineList
	sandboxtest.Check(t, m.Objects.List(t.Context(), &list, client.Limit(1)))
	watch, err := m.Objects.Watch(t.Context(), &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	sandboxtest.Check(t, err)
	defer watch.Stop()
	var released sync.Map
	go func() {
		for event := range watch.ResultChan() {
			if machine, ok := event.Object.(*clusterv1.Machine); ok && clusterapi.Drained(machine) && !clusterapi.Hook(machine).Holds() {
				released.LoadOrStore(machine.Spec.ClusterName, time.Now())
			}
		}
	}()

	var began []time.Time
	pace := time.Tick(deletionSpacing)
	for _, c := range clusters {
		<-pace
		began = append(began, drain(t, m, c))
	}
	times := make([]time.Duration, len(clusters))
	for i, c := range clusters {
		sandboxtest.Eventually(t, "the release of "+c.name, func() error {
			at, ok := released.Load(c.name)
			if !ok {
				return os.ErrNotExist
			}
			times[i] = at.(time.Time).Sub(began[i])
			return nil
		})
	}
	return times
}
