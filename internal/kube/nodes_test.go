package kube

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/internal/membership"
)

type listerFunc func(label string) ([]corev1.Node, error)

func (f listerFunc) Nodes(_ context.Context, label string) ([]corev1.Node, error) { return f(label) }

func nodesNamed(names ...string) []corev1.Node {
	nodes := make([]corev1.Node, len(names))
	for i, name := range names {
		nodes[i].Name = name
	}
	return nodes
}

func TestListNodes(t *testing.T) {
	broken := errors.New("broken")
	for name, tc := range map[string]struct {
		current, legacy []corev1.Node
		legacyErr       error
		want            []corev1.Node
		wantErr         error
	}{
		"both labels":       {current: nodesNamed("c", "b"), legacy: nodesNamed("b", "a"), want: nodesNamed("a", "b", "c")},
		"empty":             {wantErr: ErrNoNodes},
		"one listing fails": {current: nodesNamed("a"), legacyErr: broken, wantErr: broken},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ListNodes(t.Context(), listerFunc(func(label string) ([]corev1.Node, error) {
				if label == MasterLabel {
					return tc.legacy, tc.legacyErr
				}
				return tc.current, nil
			}), ControlPlaneLabel, MasterLabel)
			if diff := cmp.Diff(tc.want, got); diff != "" || !errors.Is(err, tc.wantErr) {
				t.Errorf("error %v, want %v; Nodes (-want +got):\n%s", err, tc.wantErr, diff)
			}
		})
	}
}

func TestMachine(t *testing.T) {
	deleted := metav1.NewTime(time.Unix(1e9, 0))
	for name, tc := range map[string]struct {
		node corev1.Node
		want membership.Machine
	}{
		"internal address first": {
			corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeHostName, Address: "cp-1"},
				{Type: corev1.NodeExternalIP, Address: "198.51.100.1"},
				{Type: corev1.NodeInternalDNS, Address: "cp-1"},
				{Type: corev1.NodeInternalIP, Address: "192.0.2.1"},
			}}},
			membership.Machine{Addresses: []string{"192.0.2.1", "198.51.100.1", "cp-1"}, State: membership.Present},
		},
		"old zone label": {
			corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelFailureDomainBetaZone: "a"}}},
			membership.Machine{Zone: "a", State: membership.Present},
		},
		"asked to leave": {
			corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{LeaveAnnotation: "true"}}},
			membership.Machine{State: membership.Leaving},
		},
		"asked not to": {
			corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{LeaveAnnotation: "false"}}},
			membership.Machine{State: membership.Present},
		},
		"being deleted": {
			corev1.Node{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &deleted}},
			membership.Machine{State: membership.Leaving, LeavingSince: deleted.Time},
		},
	} {
		if diff := cmp.Diff(tc.want, Machine(&tc.node)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
