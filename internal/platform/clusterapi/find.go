package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// NewClient returns a client without a cache, for a program that runs no controller.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	ctrllog.SetLogger(logr.Discard()) // without any logger, the library prints a stack trace
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, fmt.Errorf("the API server at %s: %w", config.Host, err)
	}
	return c, nil
}

// Find opens one Cluster for the command line. Its name is NAMESPACE/NAME, or a
// NAME that only one namespace has, or empty if there is only one Cluster.
func Find(ctx context.Context, config *rest.Config, name string, probeTimeout time.Duration) (*controlplane.ControlPlane, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS, config.WarningHandler = readTimeout, -1, rest.NoWarnings{}
	c, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	if err := Require(c.RESTMapper()); err != nil {
		return nil, err
	}
	cluster, err := findCluster(ctx, c, name)
	if err != nil {
		return nil, err
	}
	workload, err := ReadWorkload(ctx, c, cluster)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", client.ObjectKeyFromObject(cluster), err)
	}
	cp, err := workload.Open(ctx, Access{Machines: c, Secrets: c, ProbeTimeout: probeTimeout})
	if err != nil {
		return nil, err
	}
	cp.AnnounceRemoval = func(ctx context.Context, machine *membership.Machine, message string) error {
		object := ClusterReference(cluster)
		if machine != nil {
			found := &clusterv1.Machine{}
			if c.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: ObjectName(machine)}, found) == nil {
				object = MachineReference(found)
			}
		}
		return c.Create(ctx, kube.RemovalEvent(object, message))
	}
	return cp, nil
}

func findCluster(ctx context.Context, reader client.Reader, name string) (*clusterv1.Cluster, error) {
	if namespace, short, qualified := strings.Cut(name, "/"); qualified {
		var cluster clusterv1.Cluster
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: short}, &cluster); err != nil {
			return nil, fmt.Errorf("read Cluster %q: %w", name, err)
		}
		return &cluster, nil
	}
	var list clusterv1.ClusterList
	if err := reader.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list Clusters (--workload-cluster NAMESPACE/NAME needs no listing): %w", err)
	}
	var found *clusterv1.Cluster
	var fitting []string
	for i := range list.Items {
		if cluster := &list.Items[i]; name == "" || cluster.Name == name {
			found, fitting = cluster, append(fitting, client.ObjectKeyFromObject(cluster).String())
		}
	}
	const shown = 10
	switch {
	case len(fitting) == 1:
		return found, nil
	case len(fitting) > shown:
		fitting = append(fitting[:shown], fmt.Sprintf("and %d more", len(fitting)-shown))
	case len(list.Items) == 0:
		return nil, errors.New("the management cluster has no Cluster")
	case len(fitting) == 0:
		return nil, fmt.Errorf("no Cluster is named %q; `kubectl get clusters -A` lists them", name)
	}
	return nil, fmt.Errorf("choose a Cluster with --workload-cluster: %s", strings.Join(fitting, ", "))
}
