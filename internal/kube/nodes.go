package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// LeaveAnnotation asks, if it is "true", for the safe removal of a Node's members.
const LeaveAnnotation = "quorate/leave"

// The labels that mark a control-plane Node. Kubernetes used only MasterLabel
// before 1.20, and some platforms give etcd a role of its own.
const (
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	MasterLabel       = "node-role.kubernetes.io/master"
	EtcdLabel         = "node-role.kubernetes.io/etcd"
)

// ErrNoNodes means that the listing worked and was empty. That is never taken
// for a control plane without machines.
var ErrNoNodes = errors.New("no Node")

// NodeLister is a source of Nodes, such as a [Client].
type NodeLister interface {
	// Nodes lists the Nodes that have the label, whatever its value. Callers do
	// not modify them.
	Nodes(ctx context.Context, label string) ([]corev1.Node, error)
}

// ListNodes returns the Nodes that have any of the labels, in name order. It
// fails if any listing does, or if there are none.
func ListNodes(ctx context.Context, lister NodeLister, labels ...string) ([]corev1.Node, error) {
	// A label selector cannot say "or".
	lists := make([][]corev1.Node, len(labels))
	group, ctx := errgroup.WithContext(ctx)
	for i, label := range labels {
		group.Go(func() (err error) {
			lists[i], err = lister.Nodes(ctx, label)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	nodes := slices.Concat(lists...)
	if len(nodes) == 0 {
		return nil, fmt.Errorf("%w has the label %s", ErrNoNodes, strings.Join(labels, " or "))
	}
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(nodes, func(a, b corev1.Node) bool { return a.Name == b.Name }), nil
}

// Machine is the machine that a Node stands for. It is leaving if the Node is
// being deleted or has the [LeaveAnnotation].
func Machine(node *corev1.Node) membership.Machine {
	machine := membership.Machine{
		Name:      node.Name,
		Addresses: Addresses(node.Status.Addresses),
		Zone:      cmp.Or(node.Labels[corev1.LabelTopologyZone], node.Labels[corev1.LabelFailureDomainBetaZone]),
		State:     membership.Present,
		Cordoned:  node.Spec.Unschedulable,
	}
	if node.Annotations[LeaveAnnotation] == "true" {
		machine.State = membership.Leaving
	}
	if deleted := node.DeletionTimestamp; deleted != nil {
		machine.State, machine.LeavingSince = membership.Leaving, deleted.Time
	}
	return machine
}

// Addresses puts first the address on which etcd is most likely to listen.
func Addresses(reported []corev1.NodeAddress) []string {
	var all []string
	for _, kind := range []corev1.NodeAddressType{
		corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeInternalDNS, corev1.NodeExternalDNS, corev1.NodeHostName,
	} {
		for _, a := range reported {
			if a.Type == kind && a.Address != "" && !slices.Contains(all, a.Address) {
				all = append(all, a.Address)
			}
		}
	}
	return all
}
