package clusterapi

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Trim drops what this package never reads from an object that is to be cached.
// That is most of it, and a fleet has thousands.
func Trim(object client.Object) {
	object.SetManagedFields(nil)
	object.SetOwnerReferences(nil)
	annotations := object.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	object.SetAnnotations(annotations)

	switch o := object.(type) {
	case *clusterv1.Cluster:
		o.Spec = clusterv1.ClusterSpec{Paused: o.Spec.Paused, ControlPlaneRef: o.Spec.ControlPlaneRef}
		o.Status = clusterv1.ClusterStatus{Initialization: o.Status.Initialization}
	case *clusterv1.Machine:
		deleting := meta.FindStatusCondition(o.Status.Conditions, clusterv1.MachineDeletingCondition)
		o.Spec = clusterv1.MachineSpec{ClusterName: o.Spec.ClusterName, ProviderID: o.Spec.ProviderID, FailureDomain: o.Spec.FailureDomain}
		o.Status = clusterv1.MachineStatus{NodeRef: o.Status.NodeRef, Addresses: o.Status.Addresses, FailureDomain: o.Status.FailureDomain}
		if deleting != nil {
			o.Status.Conditions = []metav1.Condition{{Type: deleting.Type, Status: deleting.Status, Reason: deleting.Reason}}
		}
	case *unstructured.Unstructured:
		p, known := providerOf(o.GroupVersionKind().GroupKind())
		if !known {
			return
		}
		external, _, _ := unstructured.NestedFieldNoCopy(o.Object, p.external...)
		delete(o.Object, "spec")
		delete(o.Object, "status")
		if external != nil {
			_ = unstructured.SetNestedField(o.Object, external, p.external...) // its parents were just removed
		}
	}
}
