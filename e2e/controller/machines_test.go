//go:build e2e

package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Cluster API's real Machine controller deletes the Machines of a workload cluster
// whose API server is stored in the etcd that changes.
func TestMachineController(t *testing.T) {
	store := startEtcd(t, 1)
	management := rig.InstallClusterAPI(t, rig.StartAPIServer(t, store).API)
	management.StartManager(t, "capi-manager", 9443)
	etcd := startEtcd(t, 3)
	server := rig.StartAPIServer(t, etcd)
	guest := server.API
	management.CreateSecrets(t, "prod", etcd.PKI.CA, guest.Kubeconfig)
	w := newWorkload(t, management, "prod", "")
	add := func(t *testing.T, m *sandbox.Machine) {
		createNode(t, guest, m)
		w.addMachine(t, m.Name, m.Address, m.Zone, "")
	}
	for _, m := range etcd.Machines() {
		add(t, m)
	}
	grow := func(t *testing.T, node string) {
		m := sandboxtest.AddMachine(t, etcd, node, "c")
		sandboxtest.Check(t, etcd.Main().AddVoter(sandboxtest.Context(t), node))
		add(t, m)
		w.waitHook(t, membership.Hooked, node)
	}
	destroyAfterMember := func(t *testing.T, node string) {
		w.destroy(t, node, func() {
			if slices.Contains(sandboxtest.Voters(t, etcd.Main()), node) {
				t.Fatalf("%s is being destroyed under its member", node)
			}
			etcd.Kill(node)
		})
	}
	page := manual.Open(t, map[string]string{
		"fleet/prod": "default/prod",
		"prod-x7k2p": "prod-cp-6",
	})
	setUp, whenHeld := page.Commands(manual.ClusterAPISetUp), page.Commands(manual.ClusterAPIHeld)
	unlabel := `{"metadata":{"labels":{"quorate/managed":null}}}`
	w.patch(t, w.cluster, unlabel)
	for _, command := range setUp[:2] {
		adminShell(t, w.API).Run(command).Want(t, 0)
	}
	pod := deployedPod(t, w.API, releaseNamespace)
	r := startReplica(t, w.API, pod)
	w.waitHook(t, membership.Hooked, "cp-1", "cp-2", "cp-3")

	step(t, "status and plan read the Cluster", func(t *testing.T) {
		flags := []string{"--platform", "cluster-api", "--kubeconfig", w.Kubeconfig}
		sandboxtest.Eventually(t, "a healthy status", func() error {
			if result := sandboxtest.Run(t, append(flags, "status", "-o", "json")...); result.Code != 0 || !strings.Contains(result.Stdout, `"zone": "b"`) {
				return fmt.Errorf("%s", result)
			}
			return nil
		})
		shell := w.Shell(t)
		shell.Run(setUp[2]).Want(t, 0, "Cluster default/prod", "cp-3")
		shell.Run(setUp[3]).Want(t, 0, "Cluster default/prod", "Nothing to do")
		sandboxtest.Run(t, append(flags, "status", "--workload-cluster", "prud")...).Want(t, 1).WantStderr(t, `no Cluster is named "prud"`)
	})

	step(t, "the chart's CronJob saves a backup of the Cluster", func(t *testing.T) {
		helm(t, "upgrade", "quorate", chartDir(t), "--kubeconfig", w.Kubeconfig, "--namespace", releaseNamespace, "--reuse-values",
			"--set", "backup.enabled=true,backup.claimName=volume,backup.workloadClusters={default/prod}").Wait().Want(t, 0)
		runBackupJob(t, w.API, releaseNamespace, "/backups/default/prod")
	})

	step(t, "a dead Machine loses its member, and a replacement joins", func(t *testing.T) {
		etcd.Kill("cp-3")
		w.deleteMachines(t, "cp-3")
		destroyAfterMember(t, "cp-3")
		waitEvent(t, w.API, "prod-cp-3", "MemberRemoved", "remove cp-3 from main")
		grow(t, "cp-4")
		sandboxtest.WantVoters(t, etcd, "cp-1", "cp-2", "cp-4")
	})

	step(t, "a member stays until its Machine is drained and can be spared", func(t *testing.T) {
		pods := guest.Client.CoreV1().Pods(metav1.NamespaceDefault)
		_, err := pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "slow", Finalizers: []string{"quorate.test/slow"}},
			Spec:       corev1.PodSpec{NodeName: "cp-4", Containers: []corev1.Container{{Name: "slow", Image: "slow"}}},
		}, metav1.CreateOptions{})
		sandboxtest.Check(t, err)
		w.deleteMachines(t, "cp-4")
		m := w.machine("cp-4")
		w.waitFor(t, m, "to drain", func() bool {
			deleting := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineDeletingCondition)
			return deleting != nil && deleting.Reason == clusterv1.MachineDeletingDrainingNodeReason
		})
		etcd.Kill("cp-2")
		// This Event proves that the controller has looked since the drain began.
		waitEvent(t, w.API, "prod-cp-2", "DeadMember", "cp-2 is down")
		sandboxtest.WantVoters(t, etcd, "cp-1", "cp-2", "cp-4")

		_, err = pods.Patch(t.Context(), "slow", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		sandboxtest.Check(t, err)
		_ = pods.Delete(t.Context(), "slow", *metav1.NewDeleteOptions(0))       // as its kubelet would, if it is still there
		w.patch(t, m, `{"metadata":{"annotations":{"quorate.test/nudge":""}}}`) // the drain is polled every 20 s
		waitEvent(t, w.API, "prod-cp-4", "Held", "removing cp-4 would leave main without quorum")
		r.waitMetrics(t, `quorate_held_machines{control_plane="default/prod"} 1`)
	})

	r.stop(t)
	sandboxtest.Check(t, etcd.Main().Member("cp-2").Restart(sandboxtest.Context(t)))
	sandboxtest.Run(t, "remove", "cp-4", "--yes", "--platform", "cluster-api", "--kubeconfig", w.Kubeconfig, "--probe-timeout=10s").Want(t, 0)
	waitEvent(t, w.API, "prod-cp-4", "MemberRemoved", "Done by quorate remove")
	r = startReplica(t, w.API, pod)
	step(t, "a controller that stopped after the removal releases the Machine", func(t *testing.T) {
		destroyAfterMember(t, "cp-4")
		waitEvent(t, w.API, "prod-cp-4", "Released", "holds no etcd member")
		grow(t, "cp-5")
	})

	step(t, "two of three are deleted at once, and the API server answers from the third", func(t *testing.T) {
		sandboxtest.Check(t, etcd.Main().MoveLeaderTo(sandboxtest.Context(t), "cp-2"))
		writer := etcd.Main().StartWriter(t.Context(), sandbox.WriterOptions{Writers: 1, Through: []string{"cp-1"}})
		w.deleteMachines(t, "cp-2", "cp-5")
		destroyAfterMember(t, "cp-2")
		destroyAfterMember(t, "cp-5")
		sandboxtest.WantVoters(t, etcd, "cp-1")
		guest.WaitWritable(t)
		sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))
	})

	step(t, "a held Machine goes once its hook is taken off", func(t *testing.T) {
		grow(t, "cp-6")
		grow(t, "cp-7")
		etcd.Kill("cp-7")
		w.deleteMachines(t, "cp-6")
		waitEvent(t, w.API, "prod-cp-6", "Held", "")
		shell := w.Shell(t)
		shell.Run(whenHeld[0]).Want(t, 0, "Held", "cp-7")
		shell.Run(whenHeld[1]).Want(t, 0)
		w.destroy(t, "cp-6", func() { sandboxtest.WantVoters(t, etcd, "cp-1", "cp-6", "cp-7") })

		w.deleteMachines(t, "cp-7")
		destroyAfterMember(t, "cp-7")
		sandboxtest.Check(t, etcd.Main().Remove(sandboxtest.Context(t), etcd.Main().Member("cp-6").ID()))
	})

	step(t, "hooks go with the label, and with the chart", func(t *testing.T) {
		w.patch(t, w.cluster, unlabel)
		w.waitHook(t, membership.Unhooked, "cp-1")
		w.patch(t, w.cluster, `{"metadata":{"labels":{"quorate/managed":"true"}}}`)
		w.waitHook(t, membership.Hooked, "cp-1")
	})
	r.stop(t)
	step(t, "a renewed Secret is picked up", func(t *testing.T) { renewSecret(t, w, pod) })
	step(t, "the workload is watched while the management cluster is down", func(t *testing.T) { loseManagement(t, w, pod, store, etcd) })
	uninstall(t, w.API, "Released Machine default/prod-cp-1")
	w.waitHook(t, membership.Unhooked, "cp-1")

	step(t, "hooks that were moved to a cluster without a controller are released", func(t *testing.T) {
		// clusterctl creates a paused Cluster and its Machines, with their metadata and no status.
		moved := newWorkload(t, management, "moved", "paused: true")
		for _, node := range []string{"cp-1", "cp-2"} {
			moved.addMachine(t, node, "192.0.2.1", "a", fmt.Sprintf("annotations: {%s: quorate, other: kept}\n  finalizers: [quorate.test/held]", clusterapi.HookAnnotation))
		}
		moved.deleteMachines(t, "cp-2")
		shell := sandboxtest.NewShell(t)
		shell.Link("target.conf", w.Kubeconfig)
		release := page.Commands(manual.ClusterAPIMove)[0]
		shell.Run(release).Want(t, 0, "Released Machine default/moved-cp-1.\n", "moved-cp-2. Its deletion now goes on")
		for _, node := range []string{"cp-1", "cp-2"} {
			m := moved.machine(node)
			moved.waitFor(t, m, "to lose only the hook", func() bool { return len(m.Annotations) == 1 && m.Annotations["other"] == "kept" })
		}
		shell.Run(release).Want(t, 0, "No Machine had the hook")
		moved.patch(t, moved.cluster, unlabel)
	})

	r = startReplica(t, w.API, install(t, w.API, "platform=cluster-api", "clusterAPI.namespaces={default}", "clusterAPI.selector=shard!=other"))
	step(t, "the last Machine is held, but deleting the Cluster finishes without etcd", func(t *testing.T) {
		w.waitHook(t, membership.Hooked, "cp-1")
		w.deleteMachines(t, "cp-1")
		waitEvent(t, w.API, "prod-cp-1", "Held", "last voter")
		etcd.Kill("cp-1")
		server.Kill()
		sandboxtest.Check(t, w.Objects.Delete(t.Context(), w.cluster))
		w.destroy(t, "cp-1", func() {})
		w.waitGone(t, w.cluster)
	})
	r.stop(t)
}
