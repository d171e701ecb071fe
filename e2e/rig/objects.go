//go:build e2e || bench

package rig

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// createNode registers the machine as kubeadm and its kubelet would. A real
// kubelet must do its part itself, or it finds no room on the Node for its Pods.
func (m *Machine) createNode() {
	m.t.Helper()
	nodes := m.rig.Client.CoreV1().Nodes()
	sandboxtest.Eventually(m.t, "the Node "+m.Name, func() error {
		node, err := nodes.Get(m.t.Context(), m.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) && !m.rig.opts.Kubelet {
			node = ControlPlaneNode(m.Name, m.Address)
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: m.Name})
			node, err = nodes.Create(m.t.Context(), node, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		metav1.SetMetaDataLabel(&node.ObjectMeta, controlPlaneLabel, "")
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, m.Name)
		if m.Zone != "" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelTopologyZone, m.Zone)
		}
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, "kubeadm.alpha.kubernetes.io/cri-socket", criSocket)
		_, err = nodes.Update(m.t.Context(), node, metav1.UpdateOptions{})
		return err
	})
}

// mirrorPods waits for the kubelet to mirror the static Pods, or stands in for it.
func (m *Machine) mirrorPods() {
	m.t.Helper()
	pods := m.rig.Client.CoreV1().Pods(metav1.NamespaceSystem)
	for _, path := range []string{EtcdManifest, APIServerManifest} {
		pod := m.manifest(path)
		pod.Name += "-" + m.Name
		if m.rig.opts.Kubelet {
			sandboxtest.Eventually(m.t, "the mirror Pod "+pod.Name, func() error {
				mirror, err := pods.Get(m.t.Context(), pod.Name, metav1.GetOptions{})
				if err == nil && path == EtcdManifest && mirror.Status.Phase != corev1.PodRunning {
					return fmt.Errorf("its phase is %q", mirror.Status.Phase)
				}
				return err
			})
			continue
		}
		pod.Spec.NodeName = m.Name
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.MirrorPodAnnotationKey, "rig")
		pod, err := pods.Create(m.t.Context(), pod, metav1.CreateOptions{})
		sandboxtest.Check(m.t, err)
		pod.Status.Phase, pod.Status.HostIP, pod.Status.PodIP = corev1.PodRunning, m.Address, m.Address
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		_, err = pods.UpdateStatus(m.t.Context(), pod, metav1.UpdateOptions{})
		sandboxtest.Check(m.t, err)
	}
}

// DeleteNode is [API.DeleteNode] for this machine.
func (m *Machine) DeleteNode() {
	m.t.Helper()
	m.rig.DeleteNode(m.t, m.Name)
}
