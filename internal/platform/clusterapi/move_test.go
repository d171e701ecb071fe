package clusterapi

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// clusterctl move creates the paused Cluster first, and copies no status.
func TestMovedClusterIsNeitherEndingNorNew(t *testing.T) {
	version := schema.GroupVersion{Group: controlPlaneGroup, Version: "v1beta2"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
	mapper.Add(version.WithKind(kubeadmKind), meta.RESTScopeNamespace)
	c := fake.NewClientBuilder().WithRESTMapper(mapper).Build()
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod"}}
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlPlaneGroup, Kind: kubeadmKind, Name: "prod"}
	for _, paused := range []bool{true, false} {
		cluster.Spec.Paused = &paused
		if w, err := ReadWorkload(t.Context(), c, cluster); err != nil || w.Ending == paused {
			t.Errorf("paused %t, without a control plane: %+v, %v", paused, w, err)
		}
	}

	hosted := clusterv1.Machine{Spec: clusterv1.MachineSpec{ProviderID: "cloud://1"}}
	Trim(&hosted)
	if Founded(cluster, []clusterv1.Machine{hosted, {}}) || !Founded(cluster, []clusterv1.Machine{hosted, hosted}) {
		t.Error("a second host, and only that, must show that etcd has served")
	}
	if !Machine(&hosted).Members[membership.MainCluster].Unidentified || Machine(&clusterv1.Machine{}).Members != nil {
		t.Error("a Machine without a status may hold a member if it has a host, and only then")
	}

	plane := &unstructured.Unstructured{}
	sandboxtest.Check(t, plane.UnmarshalJSON([]byte(`{"apiVersion": "`+version.String()+`", "kind": "KubeadmControlPlane",
		"metadata": {"namespace": "fleet", "name": "prod"}, "spec": {"kubeadmConfigSpec": {"clusterConfiguration": {"apiServer": {
		"extraArgs": [{"name": "etcd-servers-overrides", "value": "/events#https://127.0.0.1:2383"}]}}}}}`)))
	sandboxtest.Check(t, c.Create(t.Context(), plane))
	if w, err := ReadWorkload(t.Context(), c, cluster); err != nil || w.Ending || !strings.Contains(strings.Join(w.notes, ""), "Not covered") {
		t.Errorf("once its control plane, which has a second etcd, has arrived: %+v, %v", w, err)
	}
}
