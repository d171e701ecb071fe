//go:build bench

// Package fleet_test measures one controller over a fleet of Clusters, most of
// whose etcd is simulated. It needs Linux and root.
package fleet_test

import (
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
)

const (
	metricsAddress = "127.0.0.1:9746"
	// deletionSpacing makes the deletions span a whole round of routine looks.
	deletionSpacing = 100 * time.Millisecond
)

func TestMain(m *testing.M) { rig.Main(m) }

// A cluster has three Machines, of which the third may be deleted.
type cluster struct {
	name string
	// providerHook has quorate hand the Machine over, instead of removing its member.
	providerHook bool
	// listed reports whether the third member still is.
	listed func() bool
}

func TestFleet(t *testing.T) {
	store := sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1)})
	m := rig.InstallClusterAPI(t, rig.StartAPIServer(t, store).API, "clusters", "machines", "kubeadmcontrolplanes")
	answering, silent, genuine := populate(t, m)

	cmd := sandboxtest.Command(t, "controller", "--platform=cluster-api", "--kubeconfig", m.Kubeconfig, "--metrics-bind-address="+metricsAddress)
	began := time.Now()
	sandboxtest.Spawn(t, cmd)
	sandboxtest.Eventually(t, "a look at every cluster", func() error {
		time.Sleep(time.Second) // a scrape is work too
		page := scrape()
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
	if got := count(scrape(), `quorate_held_machines\S+ 1`); got < len(held) {
		t.Errorf("%d Machines are held, want the %d of silent clusters", got, len(held))
	}
	for _, c := range chosen {
		if c.listed() != c.providerHook {
			t.Errorf("%s: member listed is %t, though provider hook is %t", c.name, c.listed(), c.providerHook)
		}
	}

	report := func(what string, times []time.Duration) time.Duration {
		times = slices.Sorted(slices.Values(times))
		at := func(q float64) time.Duration {
			return times[int(math.Ceil(q*float64(len(times))))-1].Round(time.Millisecond)
		}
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

// populate makes the fleet. Packets to a silent cluster are dropped, those for its
// API server too. The others' kubeconfigs lead to a server that has no etcd Pods.
func populate(t *testing.T, m *rig.Management) (answering, silent, genuine []cluster) {
	rig.Shell(t, `nft 'add table ip fleet
		add chain ip fleet in { type filter hook input priority 0; }
		add rule ip fleet in ip daddr 127.8.0.0/14 drop'`)
	dir := t.TempDir()
	pki, err := sandbox.NewPKI(dir)
	sandboxtest.Check(t, err)
	etcd := startSimulated(t, pki)
	nowhere := filepath.Join(dir, "kubeconfig")
	sandboxtest.Check(t, os.WriteFile(nowhere, []byte(
		`{clusters: [{name: c, cluster: {server: "https://127.11.0.1:6443"}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`), 0o600))

	var creating errgroup.Group
	creating.SetLimit(8)
	add := func(c cluster, ca sandbox.KeyPair, kubeconfig string, addresses []string) {
		creating.Go(func() error {
			m.CreateSecrets(t, c.name, ca, kubeconfig)
			create(t, m, c, addresses)
			return nil
		})
	}
	for i := range *simulatedClusters {
		block, kubeconfig, isSilent := 4, m.Kubeconfig, i%10 == 9
		if isSilent {
			block, kubeconfig = 8, nowhere
		}
		var addresses []string
		for member := range 3 {
			addresses = append(addresses, fmt.Sprintf("127.%d.%d.%d", block+member, i/250, 1+i%250))
		}
		c := cluster{name: fmt.Sprint("simulated-", i), providerHook: i%2 == 0, listed: func() bool { return etcd.listed(addresses[2]) }}
		if add(c, pki.CA, kubeconfig, addresses); isSilent {
			silent = append(silent, c)
		} else {
			etcd.add(t, addresses)
			answering = append(answering, c)
		}
	}
	sandboxtest.Check(t, creating.Wait())
	for i := range *realClusters {
		cp := sandboxtest.Start(t, sandbox.Options{Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 2379, PeerPort: 2380}}})
		var addresses []string
		for _, machine := range cp.Machines() {
			addresses = append(addresses, machine.Address)
		}
		c := cluster{name: fmt.Sprint("real-", i), listed: func() bool {
			voters, err := cp.Main().Voters(sandboxtest.Context(t))
			sandboxtest.Check(t, err)
			return slices.Contains(voters, "cp-3")
		}}
		add(c, cp.PKI.CA, m.Kubeconfig, addresses)
		genuine = append(genuine, c)
	}
	sandboxtest.Check(t, creating.Wait())
	return answering, silent, genuine
}

// create writes what Cluster API's managers would have, none of which run here.
func create(t *testing.T, m *rig.Management, c cluster, addresses []string) {
	m.Create(t, `{apiVersion: %s/v1beta2, kind: KubeadmControlPlane, metadata: {name: %s},
  spec: {version: v1.34.3, machineTemplate: {spec: {infrastructureRef: {apiGroup: %s, kind: RigMachine, name: none}}}}}`,
		rig.ControlPlaneGroup, c.name, rig.InfrastructureGroup)
	m.Create(t, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: %s, labels: {quorate/managed: "true"}},
  spec: {controlPlaneRef: {apiGroup: %s, kind: KubeadmControlPlane, name: %[1]s}}}`, c.name, rig.ControlPlaneGroup)
	hook := ""
	if c.providerHook {
		hook = clusterv1.PreTerminateDeleteHookAnnotationPrefix + `/kcp-cleanup: ""`
	}
	for i, address := range addresses {
		machine := m.Create(t, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine,
  metadata: {name: %[1]s-%[2]d, finalizers: [machine.cluster.x-k8s.io], annotations: {%[3]s},
    labels: {cluster.x-k8s.io/cluster-name: %[1]s, cluster.x-k8s.io/control-plane: ""}},
  spec: {clusterName: %[1]s, bootstrap: {dataSecretName: none}, infrastructureRef: {apiGroup: %[4]s, kind: RigMachine, name: none}}}`,
			c.name, i+1, hook, rig.InfrastructureGroup)
		setStatus(t, m, machine, fmt.Sprintf(`{"nodeRef": {"name": "cp-%d"}, "addresses": [{"type": "InternalIP", "address": %q}]}`, i+1, address))
	}
}

func setStatus(t *testing.T, m *rig.Management, machine client.Object, status string) {
	sandboxtest.Check(t, m.Objects.Status().Patch(t.Context(), machine, client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))))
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

// scrape returns the controller's metrics, or nothing if it is not up yet.
func scrape() string {
	reply, err := http.Get("http://" + metricsAddress + "/metrics")
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	page, _ := io.ReadAll(reply.Body)
	return string(page)
}

func count(page, line string) int {
	return len(regexp.MustCompile(`(?m)^`+line+`$`).FindAllString(page, -1))
}

func number(t *testing.T, text, label string) float64 {
	_, rest, _ := strings.Cut(text, "\n"+label)
	value, err := strconv.ParseFloat(strings.Fields(rest + " none")[0], 64)
	sandboxtest.Check(t, err)
	return value
}

func cpuSeconds(t *testing.T) float64 { return number(t, scrape(), "process_cpu_seconds_total") }

func peakMiB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	sandboxtest.Check(t, err)
	return int(number(t, string(status), "VmHWM:")) >> 10
}
