package platform

import (
	"context"
	"errors"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

// ClusterAPI is the platform whose machines are objects of another cluster, the
// management cluster, which is the one that the kubeconfig leads to.
const ClusterAPI Name = clusterapi.Name

func openWorkload(ctx context.Context, opts Options) (*controlplane.ControlPlane, error) {
	if opts.File != nil || opts.Manifests != nil {
		return nil, errors.New("with --platform cluster-api the Machines are the inventory, so --file cannot apply")
	}
	config, err := kube.LoadConfig(opts.Kubeconfig, opts.Context)
	if err != nil {
		return nil, err
	}
	return clusterapi.Find(ctx, config, opts.WorkloadCluster, opts.ProbeTimeout)
}
