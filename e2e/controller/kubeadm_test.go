//go:build e2e

package controller_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The real KubeadmControlPlane manager runs beside quorate, in a cluster that
// manages itself. etcd is firewalled, so both reach it through real kubelets.
func TestBesideKubeadmControlPlane(t *testing.T) {
	plane := rig.Start(t, rig.Options{Kubelet: true, Machines: sandbox.Machines(4)})
	plane.FirewallEtcd(t)
	management := rig.InstallClusterAPI(t, plane.API)
	first := plane.Machine("cp-1")
	management.CreateSecrets(t, "self",
		sandbox.KeyPair{CertFile: first.Path("/etc/kubernetes/pki/etcd/ca.crt"), KeyFile: first.Path("/etc/kubernetes/pki/etcd/ca.key")}, plane.Kubeconfig)
	showComponents(t, plane, first)

	// The infrastructure reference leads nowhere, so no Machine is ever replaced.
	provider := management.Create(t, `
apiVersion: %s/v1beta2
kind: KubeadmControlPlane
metadata: {name: self}
spec:
  replicas: 5
  version: v1.34.3
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}}
  machineTemplate: {spec: {infrastructureRef: {apiGroup: %s, kind: RigMachine, name: none}}}`, rig.ControlPlaneGroup, rig.InfrastructureGroup)
	w := newWorkload(t, management, "self", fmt.Sprintf("controlPlaneRef: {apiGroup: %s, kind: KubeadmControlPlane, name: self}", rig.ControlPlaneGroup))
	for _, m := range plane.Machines() {
		_, err := plane.Client.CoreV1().Nodes().Patch(t.Context(), m.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"spec":{"providerID":"rig://%s"}}`, m.Name), metav1.PatchOptions{})
		sandboxtest.Check(t, err)
		w.addMachine(t, m.Name, m.Address, m.Zone, fmt.Sprintf(
			"ownerReferences: [{apiVersion: %s, kind: KubeadmControlPlane, name: self, uid: %s, controller: true}]", provider.GetAPIVersion(), provider.GetUID()))
	}
	management.StartManager(t, "capi-manager", 9444)
	management.StartManager(t, "kcp-manager", 9445)
	r := startReplica(t, w.API, install(t, w.API, "platform=cluster-api"))
	w.waitHook(t, membership.Hooked, "cp-1", "cp-2", "cp-3", "cp-4")
	for _, host := range plane.Machines() {
		m := w.machine(host.Name)
		w.waitFor(t, m, "to have its provider's hook", func() bool {
			return metav1.HasAnnotation(m.ObjectMeta, "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup")
		})
	}

	destroy := func(node string) {
		waitEvent(t, w.API, "self-"+node, "HandedOver", "")
		w.destroy(t, node, func() {
			if slices.Contains(plane.Voters(), node) {
				t.Fatalf("%s is being destroyed under its member", node)
			}
			plane.Machine(node).Vanish()
		})
	}

	w.deleteMachines(t, "cp-4")
	destroy("cp-4")
	if strings.Contains(r.Output(), "MemberRemoved") {
		t.Error("quorate removed a live member that was the provider's to remove")
	}

	// The provider counts both as down, and by itself would never remove either.
	w.deleteMachines(t, "cp-2", "cp-3")
	waitEvent(t, w.API, "self-cp-3", "MemberRemoved", "")
	destroy("cp-2")
	destroy("cp-3")
	plane.WaitWritable(t)
	r.waitMetrics(t, `quorate_voters{control_plane="default/self",etcd_cluster="main"} 1`)

	sandboxtest.Check(t, w.Objects.Delete(t.Context(), w.cluster))
	w.destroy(t, "cp-1", func() {})
	w.waitGone(t, w.cluster)
	r.stop(t)
}

// showComponents gives a machine the ready Pods that the provider looks for before
// it lets another go. The rig has no images for them.
func showComponents(t *testing.T, plane *rig.Rig, m *rig.Machine) {
	sandboxtest.Check(t, os.Remove(m.Path(rig.APIServerManifest)))
	// A Pod needs its namespace's default account, which no controller makes here.
	_, err := plane.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).
		Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	sandboxtest.Check(t, err)
	pods := plane.Client.CoreV1().Pods(metav1.NamespaceSystem)
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		sandboxtest.Eventually(t, "a Pod for "+component, func() error {
			pod, err := pods.Create(t.Context(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: component + "-" + m.Name, Labels: map[string]string{"tier": "control-plane", "component": component}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: component, Image: component}}},
			}, metav1.CreateOptions{})
			if err == nil {
				pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
				_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
			}
			return err
		})
	}
}
