package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	ctrl "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

const (
	// fleetWorkers only ever wait for the management cluster's API server.
	fleetWorkers     = 8
	reconcileTimeout = 30 * time.Second
	// discoveryTimeout is also how long a shutdown may wait: discovery takes no context.
	discoveryTimeout = 10 * time.Second
	// apiRetryInterval follows a failure to begin watching.
	apiRetryInterval = 5 * time.Second
	// byControlPlane indexes Clusters by the name of their control-plane object.
	byControlPlane = "spec.controlPlaneRef.name"
	// byCluster indexes Machines by the name of their Cluster.
	byCluster = "cluster"
)

// newMapper fails with [clusterapi.ErrNotInstalled] if the API server is no management cluster.
func newMapper(config *rest.Config) (meta.RESTMapper, error) {
	config = rest.CopyConfig(config)
	config.Timeout = discoveryTimeout
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("credentials for the API server at %s: %w", config.Host, err)
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	return mapper, clusterapi.Require(mapper)
}

// newManagement returns a client of the management cluster, with a cache that has yet to start.
func (c *controller) newManagement(ctx context.Context) (cluster.Cluster, error) {
	scheme, err := clusterapi.NewScheme()
	if err != nil {
		return nil, err
	}
	mapper, err := newMapper(c.api)
	if err != nil {
		return nil, err
	}
	// Worker Machines, which are most, stay out of the cache.
	cached := cache.Options{DefaultTransform: trim, ByObject: map[client.Object]cache.ByObject{&clusterv1.Machine{}: {Label: clusterapi.ControlPlaneMachines()}}}
	for _, namespace := range c.Namespaces {
		if cached.DefaultNamespaces == nil {
			cached.DefaultNamespaces = map[string]cache.Config{}
		}
		cached.DefaultNamespaces[namespace] = cache.Config{}
	}
	management, err := cluster.New(c.api, func(o *cluster.Options) {
		o.Scheme, o.Cache, o.Client.Cache = scheme, cached, &client.CacheOptions{Unstructured: true}
		o.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil }
	})
	if err != nil {
		return nil, err
	}
	indexer := management.GetFieldIndexer()
	return management, errors.Join(
		indexer.IndexField(ctx, &clusterv1.Cluster{}, byControlPlane, controlPlaneName),
		indexer.IndexField(ctx, &clusterv1.Machine{}, byCluster, clusterName))
}

// watchFleet gives each managed Cluster a worker, until ctx ends. It fails only before the first.
func (c *controller) watchFleet(ctx context.Context, ws *pool) error {
	management, err := c.newManagement(ctx)
	if err != nil {
		return err
	}
	f := &fleet{pool: ws, client: management.GetClient(), live: management.GetAPIReader(), selector: c.Selector}
	reconciler, err := ctrl.NewUnmanaged("cluster", ctrl.Options{
		Reconciler: f, Logger: ctrllog.Log, SkipNameValidation: new(true), // each term has one
		MaxConcurrentReconciles: fleetWorkers, ReconciliationTimeout: reconcileTimeout,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrlreconcile.Request](retryInterval, reconcileTimeout),
	})
	if err != nil {
		return err
	}
	changed := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return differs(e.ObjectOld, e.ObjectNew) }}
	watch := func(kind client.Object, enqueue handler.EventHandler) error {
		return reconciler.Watch(source.Kind(management.GetCache(), kind, enqueue, changed))
	}
	if err := errors.Join(
		watch(&clusterv1.Cluster{}, &handler.EnqueueRequestForObject{}),
		watch(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(clusterOfMachine)),
	); err != nil {
		return err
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
		object, err := clusterapi.ControlPlaneObject(management.GetRESTMapper(), cluster)
		if object != nil {
			err = watch(object, handler.EnqueueRequestsFromMapFunc(f.clustersOfControlPlane))
			watched[kind] = err == nil
		}
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return management.Start(ctx) })
	group.Go(func() error {
		if !management.GetCache().WaitForCacheSync(ctx) {
			return nil
		}
		c.listed.Store(true)
		return reconciler.Start(ctx)
	})
	return group.Wait()
}

func trim(cached any) (any, error) {
	if object, ok := cached.(client.Object); ok {
		clusterapi.Trim(object)
	}
	return cached, nil
}

func controlPlaneName(cluster client.Object) []string {
	return []string{cluster.(*clusterv1.Cluster).Spec.ControlPlaneRef.Name}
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
