// Package clusterapi reads a workload cluster's control plane from a Cluster API
// management cluster: machines from Machines, credentials from Secrets. It knows
// KubeadmControlPlane, RKE2ControlPlane and kubeadm Machines that have neither.
package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Name is the value of --platform.
const Name = "cluster-api"

// ManagedLabel is set to "true" on a Cluster to put it in the controller's care.
const ManagedLabel = "quorate/managed"

// Managed reports whether a Cluster has the [ManagedLabel].
func Managed(cluster *clusterv1.Cluster) bool { return cluster.Labels[ManagedLabel] == "true" }

// ErrNotInstalled means that the API server is no management cluster.
var ErrNotInstalled = errors.New("it must be a management cluster with Cluster API 1.11 or later")

// ErrUnsupported means that a Cluster's etcd is not quorate's to manage.
var ErrUnsupported = errors.New("quorate leaves this Cluster alone")

const controlPlaneGroup = "controlplane.cluster.x-k8s.io"

// provider is what differs between control-plane providers.
type provider struct {
	naming   membership.Naming
	platform membership.Platform
	// external is the field of its object that is set if etcd is not on the Machines.
	external []string
	// apiServerArgs is the field that holds the API server's further flags.
	apiServerArgs []string
}

const kubeadmKind = "KubeadmControlPlane"

func providerOf(kind schema.GroupKind) (provider, bool) {
	platform := membership.Platform{
		JoinAdvice:    "A new Machine joins by itself. If this one has lost its member, delete it so that it is replaced",
		OwnsEtcd:      true,
		ReplaceAdvice: "Delete the Machine, so that Cluster API replaces it",
		Aftercare:     "Delete the Machine if it is still there. It will not get a member again.",
	}
	switch kind {
	case schema.GroupKind{Group: controlPlaneGroup, Kind: kubeadmKind}:
		platform.DataDir = "/var/lib/etcd"
		platform.RecoveryAdvice = "set spec.paused on the Cluster, so that no Machine is replaced. Then run `quorate rebuild --ssh` " +
			"as root on a surviving control-plane host, delete the lost Machines, and unset spec.paused"
		return provider{
			platform:      platform,
			external:      []string{"spec", "kubeadmConfigSpec", "clusterConfiguration", "etcd", "external"},
			apiServerArgs: []string{"spec", "kubeadmConfigSpec", "clusterConfiguration", "apiServer", "extraArgs"},
		}, true
	case schema.GroupKind{Group: controlPlaneGroup, Kind: "RKE2ControlPlane"}:
		platform.OwnsLearners = true
		platform.RecoveryAdvice = "follow RKE2's own procedure, which `quorate status` prints on one of the servers"
		return provider{
			naming: membership.Naming{HexSuffix: true}, platform: platform,
			external:      []string{"spec", "serverConfig", "externalDatastoreSecret"},
			apiServerArgs: []string{"spec", "serverConfig", "kubeAPIServer", "extraArgs"},
		}, true
	}
	return provider{}, false
}

// legacyAnnotation marks an RKE2ControlPlane whose etcd CA has no Secret.
const legacyAnnotation = controlPlaneGroup + "/legacy"

// NewScheme returns the types that this package reads.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme)); err != nil {
		return nil, fmt.Errorf("register Cluster API's types: %w", err)
	}
	return scheme, nil
}

// Require fails unless the API server has the version of Cluster API that this
// package reads.
func Require(mapper meta.RESTMapper) error {
	_, err := mapper.RESTMapping(schema.GroupKind{Group: clusterv1.GroupVersion.Group, Kind: clusterv1.ClusterKind}, clusterv1.GroupVersion.Version)
	switch {
	case meta.IsNoMatchError(err):
		return fmt.Errorf("the API server does not serve %s: %w", clusterv1.GroupVersion, ErrNotInstalled)
	case err != nil:
		return fmt.Errorf("look for Cluster API: %w", err)
	}
	return nil
}

// Workload is a Cluster together with what its control-plane object says.
type Workload struct {
	Cluster *clusterv1.Cluster
	// Ending is set if the control-plane object is being deleted, or is gone from a
	// Cluster that is not paused.
	Ending bool
	// Paused is set if either object is.
	Paused bool

	provider provider
	// notes say what is not covered.
	notes []string
}

// ControlPlaneObject returns an empty object of the kind that the Cluster's
// control plane has, or nil if it names none that is known and installed.
func ControlPlaneObject(mapper meta.RESTMapper, cluster *clusterv1.Cluster) (*unstructured.Unstructured, error) {
	kind := cluster.Spec.ControlPlaneRef.GroupKind()
	if _, known := providerOf(kind); !known {
		return nil, nil //nolint:nilnil // there is none
	}
	mapping, err := mapper.RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil, nil //nolint:nilnil // there is none
	} else if err != nil {
		return nil, fmt.Errorf("look up %s: %w", kind, err)
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	return object, nil
}

// ReadWorkload reads the Cluster's control-plane object. It may fail with
// [ErrUnsupported].
func ReadWorkload(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) (Workload, error) {
	w := Workload{Cluster: cluster, Paused: cluster.Spec.Paused != nil && *cluster.Spec.Paused || Paused(cluster)}
	ref := cluster.Spec.ControlPlaneRef
	if !ref.IsDefined() {
		w.provider, _ = providerOf(schema.GroupKind{Group: controlPlaneGroup, Kind: kubeadmKind})
		return w, nil
	}
	var known bool
	if w.provider, known = providerOf(ref.GroupKind()); !known {
		return w, fmt.Errorf("%w: its control plane is a %s, not a KubeadmControlPlane or RKE2ControlPlane", ErrUnsupported, ref.Kind)
	}
	object, err := ControlPlaneObject(c.RESTMapper(), cluster)
	if err == nil && object != nil {
		err = c.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}, object)
	}
	switch {
	case err == nil && object == nil, apierrors.IsNotFound(err):
		// clusterctl move pauses the Cluster, and then moves its objects one by one.
		w.Ending = !w.Paused
		return w, nil
	case err != nil:
		return w, fmt.Errorf("read %s %s: %w", ref.Kind, ref.Name, err)
	}
	w.Ending, w.Paused = object.GetDeletionTimestamp() != nil, w.Paused || Paused(object)
	if external, _, _ := unstructured.NestedFieldNoCopy(object.Object, w.provider.external...); external != nil {
		return w, fmt.Errorf("%w: its etcd is external, so its Machines hold no members", ErrUnsupported)
	}
	if _, legacy := object.GetAnnotations()[legacyAnnotation]; legacy {
		return w, fmt.Errorf("%w: it is a legacy %s, which keeps no etcd credentials in Secrets", ErrUnsupported, ref.Kind)
	}
	// The field is a mapping, a list of pairs or a list of flags, by provider and version.
	if args, _, _ := unstructured.NestedFieldNoCopy(object.Object, w.provider.apiServerArgs...); strings.Contains(fmt.Sprint(args), "etcd-servers-overrides") {
		w.notes = []string{fmt.Sprintf("Not covered: the etcd that etcd-servers-overrides names in %s %s. Check it separately, with --endpoints", ref.Kind, ref.Name)}
	}
	return w, nil
}

// Paused reports whether an object has Cluster API's pause annotation.
func Paused(object metav1.Object) bool {
	_, paused := object.GetAnnotations()[clusterv1.PausedAnnotation]
	return paused
}
