// Package layouttest makes hosts and API servers for the platforms' tests.
package layouttest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Files maps paths on a host to their text.
type Files map[string]string

// Host returns a new host that has the files.
func Host(t testing.TB, files Files) layout.Root {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return layout.Root(root)
}

// Node returns a Node with one role label and one address.
func Node(name, label, address string) corev1.Node {
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label: "true"}, Annotations: map[string]string{}},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}},
	}
}

// API is a [layout.API] that holds its objects in memory.
type API struct {
	AllNodes []corev1.Node
	// Pods are returned for every selector, unless PodsErr is set.
	Pods       []corev1.Pod
	PodsErr    error
	ConfigMaps map[string]map[string]string
}

// Nodes implements [layout.API].
func (a *API) Nodes(_ context.Context, label string) ([]corev1.Node, error) {
	return slices.DeleteFunc(slices.Clone(a.AllNodes), func(n corev1.Node) bool {
		_, has := n.Labels[label]
		return !has
	}), nil
}

// NodesNamed implements [layout.API].
func (a *API) NodesNamed(_ context.Context, name string) ([]corev1.Node, error) {
	return slices.DeleteFunc(slices.Clone(a.AllNodes), func(n corev1.Node) bool { return n.Name != name }), nil
}

// SystemPods implements [layout.API].
func (a *API) SystemPods(context.Context, string) ([]corev1.Pod, error) { return a.Pods, a.PodsErr }

// SystemConfigMap implements [layout.API].
func (a *API) SystemConfigMap(_ context.Context, name string) (map[string]string, error) {
	data, ok := a.ConfigMaps[name]
	if !ok {
		return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), name)
	}
	return data, nil
}
