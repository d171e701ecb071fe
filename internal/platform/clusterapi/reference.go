package clusterapi

import (
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/quorate-etcd/quorate/internal/kube"
)

// ClusterReference names a Cluster in an Event.
func ClusterReference(cluster *clusterv1.Cluster) *corev1.ObjectReference {
	return kube.Reference(clusterv1.GroupVersion.String(), clusterv1.ClusterKind, cluster)
}

// MachineReference names a Machine in an Event.
func MachineReference(machine *clusterv1.Machine) *corev1.ObjectReference {
	return kube.Reference(clusterv1.GroupVersion.String(), "Machine", machine)
}
