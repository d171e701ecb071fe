//go:build e2e || bench

package rig

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// ControlPlaneNode returns a ready Node with the control-plane label.
func ControlPlaneNode(name, address string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{controlPlaneLabel: ""}},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// CreateNode registers a Node, as its kubelet would.
func (a API) CreateNode(t testing.TB, node *corev1.Node) {
	t.Helper()
	_, err := a.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
	sandboxtest.Check(t, err)
}

// DeleteNode deletes a Node and, as the garbage collector would, its Pods in
// kube-system. It outwaits an election, which the loss of a machine may have begun.
func (a API) DeleteNode(t testing.TB, name string) {
	t.Helper()
	core := a.Client.CoreV1()
	sandboxtest.Eventually(t, "the Node "+name+" to be deleted", func() error {
		if err := core.Nodes().Delete(t.Context(), name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		return core.Pods(metav1.NamespaceSystem).DeleteCollection(t.Context(),
			*metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	})
}
