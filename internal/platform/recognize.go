package platform

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/kube"
)

// recognize tells a cluster's platform from its control-plane Nodes.
func recognize(ctx context.Context, opts Options) (Name, error) {
	api, err := chosenAPI(opts, opts.apiTimeout())
	if err != nil {
		return "", fmt.Errorf("this is no control-plane host, so a kubeconfig is needed: %w", err)
	}
	nodes, err := kube.ListNodes(ctx, api, kube.ControlPlaneLabel, kube.MasterLabel, kube.EtcdLabel)
	switch {
	case errors.Is(err, kube.ErrNoNodes):
		return "", fmt.Errorf("%w at %s. If the control plane is a provider's, its etcd is out of reach; otherwise give --platform", err, api.host())
	case err != nil:
		return "", fmt.Errorf("%w. To work from etcd alone, give --endpoints without a kubeconfig, or run quorate on one of its hosts", err)
	}
	// A Node that has only just registered may have no marks yet.
	for i := range nodes {
		if name := platformOf(&nodes[i]); name != Kubeadm {
			return name, nil
		}
	}
	return Kubeadm, nil
}

// platformOf takes a Node without another platform's marks for kubeadm's, which
// leaves none of its own.
func platformOf(node *corev1.Node) Name {
	for _, p := range providers {
		if p.Marks(node) {
			return p.name
		}
	}
	return Kubeadm
}
