package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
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

	"github.com/quorate-etcd/quorate/internal/membership"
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

// fleet reconciles the Clusters of a management cluster.
type fleet struct {
	*wardens
	// client reads from the cache, and live from the API server.
	client   client.Client
	live     client.Reader
	selector labels.Selector
	// watchControlPlanes starts a watch on the kind that a Cluster uses. Providers
	// are installed at any time, so the kinds are not known at the start.
	watchControlPlanes func(*clusterv1.Cluster) error
}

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

func watchFleet(ctx context.Context, mgr manager.Manager, ws *wardens, opts Options) error {
	f := &fleet{wardens: ws, client: mgr.GetClient(), live: mgr.GetAPIReader(), selector: opts.Selector}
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

// Reconcile gives a Cluster its hooks and its warden, or takes both away.
func (f *fleet) Reconcile(ctx context.Context, req ctrlreconcile.Request) (ctrlreconcile.Result, error) {
	err := f.reconcile(ctx, req.NamespacedName)
	if errors.Is(err, errMachineChanged) {
		return ctrlreconcile.Result{RequeueAfter: retryInterval}, nil
	}
	return ctrlreconcile.Result{}, err
}

func (f *fleet) reconcile(ctx context.Context, key client.ObjectKey) error {
	machines, err := clusterapi.ListMachines(ctx, machineCache{f.client, key.Name}, key)
	if err != nil {
		return err
	}
	standDown := func(why string) error {
		f.stop(key.String())
		return f.releaseAll(ctx, machines, why)
	}

	// Every shard releases these, since no selector may fit them any more.
	cluster := &clusterv1.Cluster{}
	switch err := f.client.Get(ctx, key, cluster); {
	case apierrors.IsNotFound(err):
		return standDown("its Cluster is gone")
	case err != nil:
		return fmt.Errorf("read the Cluster: %w", err)
	case cluster.DeletionTimestamp != nil:
		return standDown("its Cluster is being deleted")
	case !clusterapi.Managed(cluster):
		return standDown("its Cluster is not labelled " + clusterapi.ManagedLabel + "=true")
	case !f.selector.Matches(labels.Set(cluster.Labels)):
		f.stop(key.String())
		return nil
	}

	if err := f.watchControlPlanes(cluster); err != nil {
		return fmt.Errorf("watch control planes: %w", err)
	}
	switch workload, err := clusterapi.ReadWorkload(ctx, f.client, cluster); {
	case errors.Is(err, clusterapi.ErrUnsupported):
		f.tell(key, notice{object: clusterReference(cluster), reason: reasonUnsupported, message: err.Error()})
		return standDown(err.Error())
	case err != nil:
		return err
	case workload.Ending:
		return standDown("its control plane is being deleted")
	case workload.Paused:
		f.stop(key.String())
		f.tellPaused(key, machines, "its Cluster or control plane is paused")
		return nil
	case !clusterapi.Founded(cluster, machines):
		return standDown("its control plane has never been up")
	default:
		deleting := slices.ContainsFunc(machines, func(m clusterv1.Machine) bool { return m.DeletionTimestamp != nil })
		f.watch(key.String(), &clusterPlane{fleet: f, workload: workload}, deleting)
		f.tellPaused(key, slices.DeleteFunc(slices.Clone(machines), func(m clusterv1.Machine) bool { return !clusterapi.Paused(&m) }), "it is paused")
		return f.hookAll(ctx, machines)
	}
}

func (f *fleet) tell(cluster client.ObjectKey, n notice) {
	n.emit(f.recorder, f.log.With("controlPlane", cluster.String()))
}

func (f *fleet) tellPaused(cluster client.ObjectKey, machines []clusterv1.Machine, why string) {
	for _, object := range heldAmong(machines) {
		f.tell(cluster, notice{object: object, reason: reasonHeld, message: "Held: " + why})
	}
}

// hookAll leaves out Machines that are being deleted: for them it may be too
// late, or a person may have taken the hook off on purpose.
func (f *fleet) hookAll(ctx context.Context, machines []clusterv1.Machine) error {
	var errs []error
	for i := range machines {
		if m := &machines[i]; !f.DryRun && m.DeletionTimestamp == nil && !clusterapi.Paused(m) && clusterapi.Hook(m) != membership.Hooked {
			errs = append(errs, patchHook(ctx, f.client, m, membership.Hooked))
		}
	}
	return errors.Join(errs...)
}

func (f *fleet) releaseAll(ctx context.Context, machines []clusterv1.Machine, why string) error {
	var errs []error
	for i := range machines {
		m := &machines[i]
		if !clusterapi.Hook(m).Holds() {
			continue
		}
		n := notice{object: machineReference(m), reason: reasonReleased, message: "Released: " + why}
		if f.DryRun {
			n.reason, n.message = reasonDryRun, "Would release it: "+why
		} else if err := patchHook(ctx, f.client, m, membership.Unhooked); err != nil {
			errs = append(errs, err)
			continue
		}
		f.tell(client.ObjectKey{Namespace: m.Namespace, Name: m.Labels[clusterv1.ClusterNameLabel]}, n)
	}
	return errors.Join(errs...)
}
