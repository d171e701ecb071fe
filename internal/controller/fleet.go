package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

// fleet reconciles the Clusters of a management cluster.
type fleet struct {
	*pool
	// client reads from the cache, and live from the API server.
	client   client.Client
	live     client.Reader
	selector labels.Selector
	// watchControlPlanes starts a watch on the kind that a Cluster uses. Providers
	// are installed at any time, so the kinds are not known at the start.
	watchControlPlanes func(*clusterv1.Cluster) error
}

// Reconcile gives a Cluster its hooks and its worker, or takes both away.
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
		f.tell(key, notice{object: clusterapi.ClusterReference(cluster), reason: reasonUnsupported, message: err.Error()})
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
	if f.term.current() {
		n.emit(f.recorder, f.log.With("controlPlane", cluster.String()))
	}
}

func (f *fleet) tellPaused(cluster client.ObjectKey, machines []clusterv1.Machine, why string) {
	for _, object := range heldAmong(machines) {
		f.tell(cluster, notice{object: object, reason: reasonHeld, message: "Held: " + why})
	}
}

// hookAll leaves out Machines that are being deleted: for them it may be too
// late, or a person may have taken the hook off on purpose.
func (f *fleet) hookAll(ctx context.Context, machines []clusterv1.Machine) error {
	if !f.term.current() {
		return nil
	}
	ctx, cancel := f.term.bound(ctx)
	defer cancel()
	var errs []error
	for i := range machines {
		if m := &machines[i]; !f.DryRun && m.DeletionTimestamp == nil && !clusterapi.Paused(m) && clusterapi.Hook(m) != membership.Hooked {
			errs = append(errs, patchHook(ctx, f.client, m, membership.Hooked))
		}
	}
	return errors.Join(errs...)
}

func (f *fleet) releaseAll(ctx context.Context, machines []clusterv1.Machine, why string) error {
	if !f.term.current() {
		return nil
	}
	ctx, cancel := f.term.bound(ctx)
	defer cancel()
	var errs []error
	for i := range machines {
		m := &machines[i]
		if !clusterapi.Hook(m).Holds() {
			continue
		}
		n := notice{object: clusterapi.MachineReference(m), reason: reasonReleased, message: "Released: " + why}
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
