package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	ctrl "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

const (
	// fleetWorkers only ever wait for the management cluster's API server.
	fleetWorkers     = 8
	reconcileTimeout = 30 * time.Second
	// byControlPlane indexes Clusters by the name of their control-plane object.
	byControlPlane = "spec.controlPlaneRef.name"
	// byCluster indexes Machines by the name of their Cluster.
	byCluster = "cluster"
)

// fleetCache leaves worker Machines, which are most, out of the cache.
func fleetCache(config *rest.Config) (map[client.Object]cache.ByObject, error) {
	config = rest.CopyConfig(config)
	config.Timeout = reconcileTimeout
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("credentials for the API server at %s: %w", config.Host, err)
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err == nil {
		err = clusterapi.Require(mapper)
	}
	return map[client.Object]cache.ByObject{&clusterv1.Machine{}: {Label: clusterapi.ControlPlaneMachines()}}, err
}

func watchFleet(ctx context.Context, mgr manager.Manager, ws *pool, opts Options) error {
	f := &fleet{pool: ws, client: mgr.GetClient(), live: mgr.GetAPIReader(), selector: opts.Selector}
	err := mgr.GetFieldIndexer().IndexField(ctx, &clusterv1.Cluster{}, byControlPlane, func(o client.Object) []string {
		return []string{o.(*clusterv1.Cluster).Spec.ControlPlaneRef.Name}
	})
	if err == nil {
		err = mgr.GetFieldIndexer().IndexField(ctx, &clusterv1.Machine{}, byCluster, clusterName)
	}
	if err != nil {
		return fmt.Errorf("watch Clusters and Machines: %w", err)
	}
	changed := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return differs(e.ObjectOld, e.ObjectNew) }}
	c, err := builder.ControllerManagedBy(mgr).For(&clusterv1.Cluster{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(clusterOfMachine)).
		WithEventFilter(changed).
		WithOptions(ctrl.Options{
			MaxConcurrentReconciles: fleetWorkers, ReconciliationTimeout: reconcileTimeout,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrlreconcile.Request](retryInterval, reconcileTimeout),
		}).Build(f)
	if err != nil {
		return fmt.Errorf("watch Clusters and Machines: %w", err)
	}

	var mu sync.Mutex
	watched := map[schema.GroupKind]bool{}
	f.watchControlPlanes = func(cluster *clusterv1.Cluster) error {
		mu.Lock()
		defer mu.Unlock()
		kind := cluster.Spec.ControlPlaneRef.GroupKind()
		if watched[kind] {
			return nil
		}
		object, err := clusterapi.ControlPlaneObject(mgr.GetRESTMapper(), cluster)
		if object != nil {
			err = c.Watch(source.Kind[client.Object](mgr.GetCache(), object, handler.EnqueueRequestsFromMapFunc(f.clustersOfControlPlane), changed))
			watched[kind] = err == nil
		}
		return err
	}
	return nil
}

// differs ignores the churn of status in objects that the cache has trimmed.
func differs(before, after client.Object) bool {
	before, _ = before.DeepCopyObject().(client.Object)
	before.SetResourceVersion(after.GetResourceVersion())
	return !equality.Semantic.DeepEqual(before, after)
}

func clusterName(machine client.Object) []string {
	return []string{machine.GetLabels()[clusterv1.ClusterNameLabel]}
}

// machineCache lists one Cluster's Machines without reading through the fleet's.
type machineCache struct {
	client.Reader
	cluster string
}

// List implements client.Reader.
func (c machineCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.Reader.List(ctx, list, append(opts, client.MatchingFields{byCluster: c.cluster})...)
}

func clusterOfMachine(_ context.Context, machine client.Object) []ctrlreconcile.Request {
	name := machine.GetLabels()[clusterv1.ClusterNameLabel]
	if name == "" {
		return nil
	}
	return []ctrlreconcile.Request{{NamespacedName: client.ObjectKey{Namespace: machine.GetNamespace(), Name: name}}}
}

func (f *fleet) clustersOfControlPlane(ctx context.Context, object client.Object) []ctrlreconcile.Request {
	var list clusterv1.ClusterList
	if err := f.client.List(ctx, &list, client.InNamespace(object.GetNamespace()), client.MatchingFields{byControlPlane: object.GetName()}); err != nil {
		f.log.Error("cannot find the Cluster of a control plane", "name", object.GetName(), "error", err)
	}
	var requests []ctrlreconcile.Request
	for i := range list.Items {
		requests = append(requests, ctrlreconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return requests
}
