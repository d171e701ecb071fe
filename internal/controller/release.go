package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

// ReleaseHooks takes off every hook that a controller with these options would
// answer for, without contacting etcd, and returns the Machines that had one. It
// first waits for that controller's Lease, as a running one would put them back.
func ReleaseHooks(ctx context.Context, opts Options) ([]client.ObjectKey, error) {
	opts.MetricsAddress, opts.HealthAddress = "0", "0"
	mgr, err := newManager(opts)
	if errors.Is(err, clusterapi.ErrNotInstalled) {
		return nil, nil // its Machines went with it
	} else if err != nil {
		return nil, err
	}

	type outcome struct {
		released []client.ObjectKey
		err      error
	}
	done := make(chan outcome, 1)
	running, stop := context.WithCancel(ctx)
	defer stop()
	err = mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		released, err := releaseShard(ctx, mgr.GetAPIReader(), mgr.GetClient(), opts)
		done <- outcome{released, err}
		stop()
		return nil
	}))
	if err == nil {
		err = mgr.Start(running)
	}
	select {
	case o := <-done:
		return o.released, o.err
	default:
		return nil, fmt.Errorf("could not take the Lease %s/%s, so no hook was released; is the controller still running? %w",
			opts.LeaseNamespace, opts.leaseName(), errors.Join(err, context.Cause(ctx)))
	}
}

func releaseShard(ctx context.Context, reader client.Reader, writer client.Writer, opts Options) (released []client.ObjectKey, err error) {
	namespaces := opts.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		machines, listErr := hookedMachines(ctx, reader, namespace, opts.Selector)
		err = errors.Join(err, listErr)
		for i := range machines {
			if failure := unhook(ctx, reader, writer, &machines[i]); failure != nil {
				err = errors.Join(err, failure)
			} else {
				released = append(released, client.ObjectKeyFromObject(&machines[i]))
			}
		}
	}
	return released, err
}

// hookedMachines leaves out only the Machines that another shard looks after.
func hookedMachines(ctx context.Context, reader client.Reader, namespace string, selector labels.Selector) ([]clusterv1.Machine, error) {
	var clusters clusterv1.ClusterList
	if err := reader.List(ctx, &clusters, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("list Clusters: %w", err)
	}
	others := map[client.ObjectKey]bool{}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		others[client.ObjectKeyFromObject(cluster)] = clusterapi.Managed(cluster) && !selector.Matches(labels.Set(cluster.Labels))
	}
	var machines clusterv1.MachineList
	if err := reader.List(ctx, &machines, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: clusterapi.ControlPlaneMachines()}); err != nil {
		return nil, fmt.Errorf("list Machines: %w", err)
	}
	var hooked []clusterv1.Machine
	for i := range machines.Items {
		m := &machines.Items[i]
		if clusterapi.Hook(m).Holds() && !others[client.ObjectKey{Namespace: m.Namespace, Name: m.Labels[clusterv1.ClusterNameLabel]}] {
			hooked = append(hooked, *m)
		}
	}
	return hooked, nil
}

func unhook(ctx context.Context, reader client.Reader, writer client.Writer, machine *clusterv1.Machine) error {
	for {
		if err := patchHook(ctx, writer, machine, membership.Unhooked); !errors.Is(err, errMachineChanged) {
			return err
		}
		time.Sleep(retryInterval)
		if err := reader.Get(ctx, client.ObjectKeyFromObject(machine), machine); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
}
