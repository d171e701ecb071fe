package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/gauges"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
)

// ownPlane is what logs and metrics call the cluster that the controller watches.
const ownPlane = gauges.LocalPlane

// nodePlane is the control plane of the cluster that the controller watches. The
// watch only wakes its worker: each look lists the Nodes afresh.
type nodePlane struct {
	opts  Options
	nodes client.Reader
}

func watchNodes(ctx context.Context, mgr manager.Manager, ws *pool, opts Options) error {
	p := &nodePlane{opts: opts, nodes: mgr.GetCache()}
	// A mistake in the flags should stop the start, not fill the log.
	if _, err := p.open(ctx); err != nil {
		return err
	}
	informer, err := mgr.GetCache().GetInformer(ctx, nodeMetadata(), cache.BlockUntilSynced(false))
	if err != nil {
		return fmt.Errorf("watch Nodes: %w", err)
	}
	wake := func(node any) {
		// An object whose deletion was missed comes wrapped, without its labels.
		if object, ok := node.(client.Object); !ok || mayHoldMember(object) {
			ws.watch(ownPlane, p, true)
		}
	}
	return mgr.Add(manager.RunnableFunc(func(context.Context) error {
		ws.watch(ownPlane, p, true)
		_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: wake, DeleteFunc: wake,
			UpdateFunc: func(before, after any) {
				if metadataChanged(before.(client.Object), after.(client.Object)) {
					wake(before)
					wake(after)
				}
			},
		})
		return err
	}))
}

func nodeMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
}

func mayHoldMember(node client.Object) bool {
	for _, label := range []string{kube.ControlPlaneLabel, kube.MasterLabel, kube.EtcdLabel} {
		if _, has := node.GetLabels()[label]; has {
			return true
		}
	}
	return false
}

func metadataChanged(before, after client.Object) bool {
	return !maps.Equal(before.GetLabels(), after.GetLabels()) || !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) ||
		!before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp())
}

func (p *nodePlane) open(ctx context.Context) (*controlplane.ControlPlane, error) {
	cp, err := platform.Open(ctx, p.opts.Platform)
	if err == nil {
		cp.Invocation = p.opts.Invocation
	}
	return cp, err
}

// home is kube-system, which by custom stands for the cluster as a whole.
func (*nodePlane) home() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: metav1.NamespaceSystem}
}

func (p *nodePlane) object(ctx context.Context, machine *membership.Machine) *corev1.ObjectReference {
	for _, name := range append([]string{machine.Name}, machine.Aliases...) {
		if node := nodeMetadata(); p.nodes.Get(ctx, types.NamespacedName{Name: name}, node) == nil {
			return reference("v1", "Node", node)
		}
	}
	return p.home()
}

func (*nodePlane) held(context.Context) []*corev1.ObjectReference { return nil }

func (*nodePlane) bypassCache(bool) {}

func (*nodePlane) setHook(context.Context, *membership.Machine, membership.HookState) error {
	return errors.New("a Node has no deletion hook")
}
