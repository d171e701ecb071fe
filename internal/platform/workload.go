package platform

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// workloadProvider is the [Provider] of Cluster API, whose machines are objects in
// a management cluster. It must be named: its hosts and Nodes are kubeadm's or RKE2's.
type workloadProvider struct{}

func (workloadProvider) Detect(layout.Root) string { return "" }

func (workloadProvider) Marks(*corev1.Node) bool { return false }

func (workloadProvider) Open(ctx context.Context, opts Options) (*controlplane.ControlPlane, error) {
	if opts.File != nil || opts.Manifests != nil {
		return nil, errors.New("with --platform cluster-api the Machines are the inventory, so --file cannot apply")
	}
	config, err := kube.LoadConfig(opts.Kubeconfig, opts.Context)
	if err != nil {
		return nil, err
	}
	return clusterapi.Find(ctx, config, opts.WorkloadCluster, opts.ProbeTimeout)
}

func (workloadProvider) Recovery() (layout.Recovery, error) {
	return nil, errors.New("recover cannot use --platform cluster-api: it needs the workload cluster's API server, which is down without quorum. " +
		"First pause the Cluster, so that no Machine is replaced: " +
		`kubectl patch cluster NAME -n NAMESPACE --type merge -p '{"spec":{"paused":true}}'. ` +
		"Then run recover on a surviving control-plane machine, without --platform")
}
