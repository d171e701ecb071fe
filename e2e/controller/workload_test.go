//go:build e2e

package controller_test

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// workload is a Cluster whose infrastructure provider is the test.
type workload struct {
	*rig.Management
	name    string
	cluster *unstructured.Unstructured
}

// newWorkload makes a managed Cluster. spec is more of its spec, as YAML.
func newWorkload(t *testing.T, m *rig.Management, name, spec string) *workload {
	m.Create(t, `
apiVersion: %s/v1beta2
kind: RigCluster
metadata: {name: %s}
spec: {controlPlaneEndpoint: {host: 127.0.0.1, port: 6443}}
status: {initialization: {provisioned: true}}`, rig.InfrastructureGroup, name)
	return &workload{m, name, m.Create(t, `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: %[2]s, labels: {quorate/managed: "true"}}
spec:
  infrastructureRef: {apiGroup: %[1]s, kind: RigCluster, name: %[2]s}
  %[3]s`, rig.InfrastructureGroup, name, spec)}
}

// machineName differs from the Node's, as it does with most providers.
func (w *workload) machineName(node string) string { return w.name + "-" + node }

// addMachine makes the Machine of a Node. metadata is more of its metadata, as YAML.
func (w *workload) addMachine(t *testing.T, node, address, zone, metadata string) {
	w.Create(t, `
apiVersion: %s/v1beta2
kind: RigMachine
metadata: {name: %s, finalizers: [quorate.test/host]}
spec: {providerID: "rig://%s"}
status: {initialization: {provisioned: true}, addresses: [{type: InternalIP, address: %s}]}`, rig.InfrastructureGroup, w.machineName(node), node, address)
	w.Create(t, `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: %[2]s
  labels: {cluster.x-k8s.io/cluster-name: %[3]s, cluster.x-k8s.io/control-plane: ""}
  %[5]s
spec:
  clusterName: %[3]s
  version: v1.34.3
  failureDomain: %[4]s
  bootstrap: {dataSecretName: unused}
  infrastructureRef: {apiGroup: %[1]s, kind: RigMachine, name: %[2]s}`, rig.InfrastructureGroup, w.machineName(node), w.name, zone, metadata)
}

func (w *workload) machine(node string) *clusterv1.Machine {
	return &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: w.machineName(node)}}
}

func (w *workload) host(node string) *unstructured.Unstructured {
	host := &unstructured.Unstructured{Object: map[string]any{"apiVersion": rig.InfrastructureGroup + "/v1beta2", "kind": "RigMachine"}}
	host.SetNamespace(metav1.NamespaceDefault)
	host.SetName(w.machineName(node))
	return host
}

func (w *workload) patch(t *testing.T, object client.Object, patch string) {
	t.Helper()
	sandboxtest.Check(t, w.Objects.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (w *workload) deleteMachines(t *testing.T, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		sandboxtest.Check(t, w.Objects.Delete(t.Context(), w.machine(node)))
	}
}

func (w *workload) waitFor(t *testing.T, object client.Object, what string, holds func() bool) {
	t.Helper()
	sandboxtest.Eventually(t, object.GetName()+" "+what, func() error {
		err := w.Objects.Get(t.Context(), client.ObjectKeyFromObject(object), object)
		if err == nil && !holds() {
			err = fmt.Errorf("it is %+v", object)
		}
		return err
	})
}

// waitHook waits until the Machines have their Nodes, and hooks in that state.
func (w *workload) waitHook(t *testing.T, state membership.HookState, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		m := w.machine(node)
		w.waitFor(t, m, fmt.Sprintf("to have a Node and be %q", state), func() bool {
			return m.Status.NodeRef.Name == node && clusterapi.Hook(m) == state
		})
	}
}

// destroy waits until Cluster API asks for a host to be destroyed, has do destroy
// it, and waits until its Machine is gone.
func (w *workload) destroy(t *testing.T, node string, do func()) {
	t.Helper()
	host := w.host(node)
	w.waitFor(t, host, "to be destroyed", func() bool { return host.GetDeletionTimestamp() != nil })
	do()
	w.patch(t, host, `{"metadata":{"finalizers":null}}`)
	w.waitGone(t, w.machine(node))
}

func (w *workload) waitGone(t *testing.T, object client.Object) {
	t.Helper()
	sandboxtest.Eventually(t, object.GetName()+" to go", func() error {
		if err := w.Objects.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it is still there")
	})
}
