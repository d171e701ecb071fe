package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

// ReleaseHooks takes off every hook that a controller with these options would
// answer for, without contacting etcd, and returns the Machines that had one. It
// first waits for that controller's Lease, as a running one would put them back.
// It may fail with [clusterapi.ErrNotInstalled].
func ReleaseHooks(ctx context.Context, opts Options) ([]clusterv1.Machine, error) {
	config := opts.apiConfig()
	scheme, err := clusterapi.NewScheme()
	if err != nil {
		return nil, err
	}
	mapper, err := newMapper(config)
	if err != nil {
		return nil, err
	}
	management, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper})
	if err != nil {
		return nil, fmt.Errorf("the API server at %s: %w", config.Host, err)
	}
	lease, err := newLease(config, opts)
	if err != nil {
		return nil, err
	}

	terms, resign := lease.campaign(ctx)
	defer resign()
	select {
	case t := <-terms:
		ctx, cancel := t.bound(ctx)
		defer cancel()
		return releaseShard(ctx, management, opts)
	case <-ctx.Done():
		return nil, fmt.Errorf("could not take the Lease %s/%s, so no hook was released; is the controller still running? %w",
			opts.LeaseNamespace, opts.leaseName(), context.Cause(ctx))
	}
}

func releaseShard(ctx context.Context, management client.Client, opts Options) (released []clusterv1.Machine, err error) {
	namespaces := opts.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		machines, listErr := hookedMachines(ctx, management, namespace, opts.Selector)
		err = errors.Join(err, listErr)
		for i := range machines {
			if failure := unhook(ctx, management, &machines[i]); failure != nil {
				err = errors.Join(err, failure)
			} else {
				released = append(released, machines[i])
			}
		}
	}
	return released, err
}

// hookedMachines leaves out only the Machines that another shard looks after. A hook
// holds a Machine that has lost its control-plane label, too.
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
	if err := reader.List(ctx, &machines, client.InNamespace(namespace)); err != nil {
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

func unhook(ctx context.Context, management client.Client, machine *clusterv1.Machine) error {
	for {
		if err := patchHook(ctx, management, machine, membership.Unhooked); !errors.Is(err, errMachineChanged) {
			return err
		}
		time.Sleep(retryInterval)
		if err := management.Get(ctx, client.ObjectKeyFromObject(machine), machine); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
}
