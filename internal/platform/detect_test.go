package platform

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPlatformOf(t *testing.T) {
	version := func(v string) corev1.Node {
		return corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: v}}}
	}
	for want, node := range map[Name]corev1.Node{
		Kubeadm: version("v1.34.3"),
		K3s:     version("v1.34.3+k3s1"),
		RKE2:    version("v1.34.3+rke2r1"),
		Talos:   {Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{OSImage: "Talos (v1.11.2)"}}},
		Kops:    {ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kops.k8s.io/instancegroup": "control-plane-a"}}},
	} {
		if got := platformOf(node).name; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
