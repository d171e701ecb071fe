package kubeadm

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func mirrorPod(command ...string) []corev1.Pod {
	return []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"component": command[0]}},
		Spec:       corev1.PodSpec{NodeName: "cp-1", Containers: []corev1.Container{{Command: command}}},
	}}
}

func oneNode() []corev1.Node {
	return []corev1.Node{layouttest.Node("cp-1", kube.ControlPlaneLabel, "192.0.2.1"), layouttest.Node("w-1", "worker", "192.0.2.9")}
}

func TestMachinesFollowOverridesInMirrorPods(t *testing.T) {
	api := &layouttest.API{AllNodes: oneNode(), Pods: mirrorPod("etcd", "--name=etcd1",
		"--advertise-client-urls=http://198.51.100.1:4001", "--initial-advertise-peer-urls=http://198.51.100.1:2380")}
	l, err := Reader{}.Discover(t.Context(), api)
	if err != nil {
		t.Fatal(err)
	}
	if c := l.Clusters[0]; c.Spec.ClientScheme != "http" || c.Spec.ClientPort != 4001 || c.Credentials.CA != "" {
		t.Errorf("cluster %+v, want plain HTTP on 4001", c)
	}
	got, err := l.Machines(t.Context(), api)
	want := []membership.Machine{{
		Name: "cp-1", Addresses: []string{"192.0.2.1", "198.51.100.1"}, State: membership.Present,
		Members: map[string]membership.MemberSpec{"main": {MemberName: "etcd1", ClientURL: "http://198.51.100.1:4001"}},
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestPodsMayBeForbiddenButNotFlaky(t *testing.T) {
	api := &layouttest.API{AllNodes: oneNode(), PodsErr: apierrors.NewForbidden(corev1.Resource("pods"), "", nil)}
	if got, err := machinesOf(nil)(t.Context(), api); err != nil || len(got) != 1 {
		t.Errorf("without leave to list Pods: %v, %v", got, err)
	}
	// A renamed member would lose its machine for a round.
	api.PodsErr = errors.New("timeout")
	if _, err := machinesOf(nil)(t.Context(), api); !errors.Is(err, api.PodsErr) {
		t.Errorf("with a failed listing: %v", err)
	}
}

func TestExternalEtcdIsNeverComparedWithNodes(t *testing.T) {
	for name, api := range map[string]*layouttest.API{
		"by kubeadm-config": {ConfigMaps: map[string]map[string]string{"kubeadm-config": {
			"ClusterConfiguration": "etcd: {external: {endpoints: ['https://192.0.2.7:2379'], caFile: /ca.crt}}",
		}}},
		"by the API server's flags": {Pods: mirrorPod("kube-apiserver", "--etcd-servers=https://192.0.2.7:2379", "--etcd-cafile=/ca.crt")},
	} {
		api.AllNodes = oneNode()
		l, err := Reader{}.Discover(t.Context(), api)
		if err != nil {
			t.Fatal(err)
		}
		if c := l.Clusters[0]; l.Machines != nil || !slices.Equal(c.Endpoints, []string{"https://192.0.2.7:2379"}) || c.Credentials.CA != "/ca.crt" {
			t.Errorf("%s: discovered %+v", name, l)
		}
		if _, err := machinesOf(nil)(t.Context(), api); !errors.Is(err, layout.ErrExternal) {
			t.Errorf("%s: listing machines: %v", name, err)
		}
	}
}
