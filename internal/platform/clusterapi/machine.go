package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// ControlPlaneMachines selects the control-plane Machines of every Cluster.
func ControlPlaneMachines() labels.Selector {
	exists, _ := labels.NewRequirement(clusterv1.MachineControlPlaneLabel, selection.Exists, nil) // the key is a valid constant
	return labels.NewSelector().Add(*exists)
}

// ListMachines returns a Cluster's control-plane Machines in name order, which
// is how providers order deletions of the same second.
func ListMachines(ctx context.Context, reader client.Reader, cluster client.ObjectKey) ([]clusterv1.Machine, error) {
	own, err := labels.NewRequirement(clusterv1.ClusterNameLabel, selection.Equals, []string{cluster.Name})
	if err != nil {
		return nil, fmt.Errorf("select the Machines of Cluster %s: %w", cluster, err)
	}
	var list clusterv1.MachineList
	if err := reader.List(ctx, &list, client.InNamespace(cluster.Namespace), client.MatchingLabelsSelector{Selector: ControlPlaneMachines().Add(*own)}); err != nil {
		return nil, fmt.Errorf("list the Machines of Cluster %s: %w", cluster, err)
	}
	slices.SortFunc(list.Items, func(a, b clusterv1.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return list.Items, nil
}

// Machine is the machine that a Machine stands for. It is named after its Node,
// as its member is; [ObjectName] gives the Machine's own name.
func Machine(object *clusterv1.Machine) membership.Machine {
	node := object.Status.NodeRef.Name
	machine := membership.Machine{
		Name:      cmp.Or(node, object.Name),
		Aliases:   []string{object.Name},
		Addresses: addresses(object),
		Zone:      cmp.Or(object.Status.FailureDomain, object.Spec.FailureDomain),
		State:     membership.Present,
	}
	if len(machine.Addresses) == 0 && node != "" {
		// Providers need not report addresses, and a port-forward needs none.
		machine.Addresses = []string{node}
	}
	if len(machine.Addresses) == 0 && object.Spec.ProviderID != "" && object.DeletionTimestamp == nil {
		// Its host exists and may have joined, or its status was lost in a move.
		machine.Members = map[string]membership.MemberSpec{membership.MainCluster: {Unidentified: true}}
	}
	if deleted := object.DeletionTimestamp; deleted != nil {
		machine.LeavingSince = deleted.Time
		machine.Deletion = &membership.Deletion{
			Hook:              Hook(object),
			ProviderHook:      metav1.HasAnnotation(object.ObjectMeta, kubeadmHook) || metav1.HasAnnotation(object.ObjectMeta, rke2Hook),
			ProviderDiscounts: onlyKubeadmsHook(object),
			Nameless:          node == "",
		}
		if Drained(object) && !Paused(object) {
			machine.State = membership.Leaving
		}
	}
	return machine
}

// ObjectName is the name of the Machine that a machine was made from.
func ObjectName(machine *membership.Machine) string { return machine.Aliases[0] }

// Drained reports whether a Machine's deletion has reached the pre-terminate
// hooks or gone past them. Until then its Pods may still need its API server.
func Drained(object *clusterv1.Machine) bool {
	deleting := meta.FindStatusCondition(object.Status.Conditions, clusterv1.MachineDeletingCondition)
	return object.DeletionTimestamp != nil && deleting != nil && deleting.Status == metav1.ConditionTrue && slices.Contains([]string{
		clusterv1.MachineDeletingWaitingForPreTerminateHookReason,
		clusterv1.MachineDeletingWaitingForInfrastructureDeletionReason,
		clusterv1.MachineDeletingWaitingForBootstrapDeletionReason,
		clusterv1.MachineDeletingDeletingNodeReason,
		clusterv1.MachineDeletingDeletionCompletedReason,
	}, deleting.Reason)
}

// Founded reports whether the Cluster's etcd may ever have served. If it has not,
// there is no quorum to protect and none to ask.
func Founded(cluster *clusterv1.Cluster, machines []clusterv1.Machine) bool {
	initialized := cluster.Status.Initialization.ControlPlaneInitialized
	// A move or a restore loses every status. No second host is made before the first serves.
	hosts := slices.DeleteFunc(slices.Clone(machines), func(m clusterv1.Machine) bool { return m.Spec.ProviderID == "" })
	return initialized != nil && *initialized || len(hosts) > 1 ||
		slices.ContainsFunc(machines, func(m clusterv1.Machine) bool { return m.Status.NodeRef.IsDefined() })
}

// addresses relies on Cluster API's address types being those of Nodes.
func addresses(object *clusterv1.Machine) []string {
	var reported []corev1.NodeAddress
	for _, a := range object.Status.Addresses {
		reported = append(reported, corev1.NodeAddress{Type: corev1.NodeAddressType(a.Type), Address: a.Address})
	}
	return kube.Addresses(reported)
}
