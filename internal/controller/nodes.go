package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/gauges"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
)

const (
	// ownPlane is what logs and metrics call the cluster that the controller watches.
	ownPlane = gauges.LocalPlane
	// listPatience is how long the first look waits for the Nodes that Events are put on.
	listPatience = 2 * time.Second
)

// nodePlane is the control plane of the cluster that the controller watches. The
// watch only wakes its worker: each look lists the Nodes afresh.
type nodePlane struct {
	*controller
	nodes toolscache.Store
	// files are the certificates, as they were when they were last read.
	files fileVersions
	// unlisted is set if the last look had no list of Nodes.
	unlisted bool
}

// prepareOwnPlane lets a mistake in the flags stop the start, not fill the log.
func (c *controller) prepareOwnPlane(ctx context.Context) (err error) {
	if c.members, err = openAddressBook(c.StateDir, c.Log); err != nil {
		return err
	}
	cp, err := platform.OpenOrRecall(ctx, c.Platform, c.members.clusters)
	if err != nil {
		return err
	}
	c.credentials = credentialFiles(cp)
	return nil
}

// watchNodes runs the one worker until ctx ends.
func (c *controller) watchNodes(ctx context.Context, ws *pool) error {
	api, err := metadata.NewForConfig(c.api)
	if err != nil {
		return fmt.Errorf("watch Nodes: %w", err)
	}
	if c.DrainGuard.Name != "" {
		if ws.guards, err = newGuards(c.api, c.DrainGuard); err != nil {
			return err
		}
	}
	nodes := api.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	informer := toolscache.NewSharedInformer(&toolscache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return nodes.List(ctx, o) },
		WatchFuncWithContext: nodes.Watch,
	}, &metav1.PartialObjectMetadata{}, 0)
	p := &nodePlane{controller: c, nodes: informer.GetStore()}
	if err := informer.SetTransform(trim); err != nil {
		return fmt.Errorf("watch Nodes: %w", err)
	}
	go informer.RunWithContext(ctx)

	first := time.AfterFunc(listPatience, func() { ws.watch(ownPlane, p, true) })
	defer first.Stop()
	if !toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil
	}
	c.listed.Store(true)
	wake := func(node any) {
		// An object whose deletion was missed comes wrapped, without its labels.
		if object, ok := node.(client.Object); !ok || mayHoldMember(object) {
			ws.watch(ownPlane, p, true)
		}
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: wake, DeleteFunc: wake,
		UpdateFunc: func(before, after any) {
			// A cordon shows in the metadata only as a new version.
			if ws.guards != nil || metadataChanged(before.(client.Object), after.(client.Object)) {
				wake(before)
				wake(after)
			}
		},
	}); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch Nodes: %w", err)
	}
	<-ctx.Done()
	return nil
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
	files := versionsOf(p.credentials)
	cp, err := platform.OpenOrRecall(ctx, p.Platform, p.members.clusters)
	if err != nil {
		return nil, err
	}
	cp.Invocation, p.files = p.Invocation, files
	return cp, nil
}

func (p *nodePlane) outdated() bool {
	return p.unlisted || !maps.Equal(p.files, versionsOf(p.credentials))
}

func (p *nodePlane) seen(view *membership.View) {
	p.unlisted = len(view.Inventory.Unseen) > 0
	p.members.update(view)
}

func (*nodePlane) home() *corev1.ObjectReference { return kube.Home() }

func (p *nodePlane) object(_ context.Context, machine *membership.Machine) *corev1.ObjectReference {
	for _, name := range append([]string{machine.Name}, machine.Aliases...) {
		if node, found, _ := p.nodes.GetByKey(name); found { // this store cannot fail
			return kube.Reference("v1", "Node", node.(client.Object))
		}
	}
	return p.home()
}

func (*nodePlane) held(context.Context) []*corev1.ObjectReference { return nil }

func (*nodePlane) bypassCache(bool) {}

func (*nodePlane) setHook(context.Context, *membership.Machine, membership.HookState) error {
	return errors.New("a Node has no deletion hook")
}
