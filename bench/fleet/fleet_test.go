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

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	simulatedClusters = flag.Int("simulated", 1000, "clusters with simulated etcd, of which every tenth is silent")
	realClusters      = flag.Int("real", 10, "clusters with real etcd")
	deletions         = flag.Int("deletions", 300, "Machines of simulated clusters to delete")
	interval          = flag.Duration("interval", 30*time.Second, "the controller's; a shorter one gives a small fleet the load of a large one")
	keepLog           = flag.String("log", "", "file in which to keep the controller's log")
)

const (
	metricsAddress = "127.0.0.1:9746"
	// deletionSpacing makes the deletions span a whole round of routine looks.
	deletionSpacing = 100 * time.Millisecond
	// startPatience allows for the API server's taking a hook for every Machine.
	startPatience = 3 * time.Minute
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestFleet(t *testing.T) {
	store := sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1)})
	m := rig.InstallClusterAPI(t, rig.StartAPIServer(t, store).API, "clusters", "machines", "kubeadmcontrolplanes")
	answering, silent, genuine := populate(t, m)

	cmd := sandboxtest.Command(t, "controller", "--platform=cluster-api", "--kubeconfig", m.Kubeconfig, "--metrics-bind-address="+metricsAddress,
		"--log-level=debug", "--interval="+interval.String())
	began := time.Now()
	controller := sandboxtest.Spawn(t, cmd)
	if *keepLog != "" {
		defer func() { sandboxtest.WriteFile(t, *keepLog, controller.Output()) }()
	}
	for read, unread := 0, 0; read != len(answering)+len(genuine) || unread != len(silent); {
		if time.Since(began) > startPatience {
			t.Fatalf("after %s, %d clusters are readable and %d are not; is the machine busy?", startPatience, read, unread)
		}
		time.Sleep(2 * time.Second) // a scrape is work too
		page := scrape(t)
		read, unread = count(page, `quorate_readable\S+ 1`), count(page, `quorate_readable\S+ 0`)
	}
	t.Logf("%d simulated clusters (%d silent) and %d real ones: all looked at %s after the start",
		*simulatedClusters, len(silent), len(genuine), time.Since(began).Round(time.Second))

	// Silent clusters get waiting Machines too, which must be held and delay nobody.
	held := silent[:len(silent)/5]
	for _, c := range held {
		drain(t, m, c)
	}
	reportCPU := measureCPU(t, cmd.Process.Pid)
	chosen := slices.Concat(answering[:min(*deletions, len(answering))], genuine)
	releases := deleteMachines(t, m, chosen)
	reportCPU()
	if got := count(scrape(t), `quorate_held_machines\S+ 1`); got < len(held) {
		t.Errorf("%d Machines are held, want the %d of silent clusters", got, len(held))
	}
	for _, c := range chosen {
		if c.listed() != c.providerHook {
			t.Errorf("%s: member listed is %t, though provider hook is %t", c.name, c.listed(), c.providerHook)
		}
	}

	var all []shares
	sandboxtest.Eventually(t, "the controller's log", func() (err error) {
		log := readLog(controller.Output())
		all = make([]shares, len(releases))
		for i := 0; i < len(all) && err == nil; i++ {
			all[i], err = releases[i].split(log[releases[i].name])
		}
		return err
	})
	if len(genuine) > 0 {
		reportShares(t, "real etcd", all[len(all)-len(genuine):])
	}
	if p99 := reportShares(t, "all", all); p99 > time.Second {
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

// deleteMachines drains a Machine of each cluster, and waits until each has lost its hook.
func deleteMachines(t *testing.T, m *rig.Management, clusters []cluster) []release {
	var list clusterv1.MachineList
	sandboxtest.Check(t, m.Objects.List(t.Context(), &list, client.Limit(1)))
	watch, err := m.Objects.Watch(t.Context(), &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	sandboxtest.Check(t, err)
	defer watch.Stop()
	var waiting, released sync.Map
	go func() {
		for event := range watch.ResultChan() {
			if machine, ok := event.Object.(*clusterv1.Machine); ok && clusterapi.Drained(machine) {
				if waiting.LoadOrStore(machine.Spec.ClusterName, time.Now()); !clusterapi.Hook(machine).Holds() {
					released.LoadOrStore(machine.Spec.ClusterName, time.Now())
				}
			}
		}
	}()

	var releases []release
	pace := time.Tick(deletionSpacing)
	for _, c := range clusters {
		<-pace
		releases = append(releases, release{cluster: c, asked: drain(t, m, c)})
	}
	for i, c := range clusters {
		sandboxtest.Eventually(t, "the release of "+c.name, func() error {
			at, ok := released.Load(c.name)
			if !ok {
				return os.ErrNotExist
			}
			since, _ := waiting.Load(c.name)
			releases[i].waiting, releases[i].released = since.(time.Time), at.(time.Time)
			return nil
		})
	}
	return releases
}
