package clusterapi

import (
	"context"
	"fmt"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/shell"
)

const (
	clientPort = 2379
	// readTimeout bounds one read from the management cluster.
	readTimeout = 15 * time.Second
)

// Access says how to read the management cluster.
type Access struct {
	// Machines is read in every round, and Secrets only when connecting.
	Machines, Secrets client.Reader
	ProbeTimeout      time.Duration
}

// Open returns the workload's control plane. It reads the etcd credentials, and
// leaves the kubeconfig until a port-forward is needed.
func (w Workload) Open(ctx context.Context, access Access) (*controlplane.ControlPlane, error) {
	key := client.ObjectKeyFromObject(w.Cluster)
	secrets := secrets{access.Secrets, key}
	bounded, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	tls, err := secrets.etcdTLS(bounded)
	if err != nil {
		return nil, err
	}

	routes := &routes{naming: w.provider.naming}
	dialer := kube.NewDialer(kube.DialerConfig{Forwarder: &forwarder{secrets: secrets}, Pod: routes.pod, Timeout: access.ProbeTimeout * 3 / 4})
	template := membership.Inventory{
		Source:   membership.Observed,
		Clusters: []membership.ClusterSpec{{Name: membership.MainCluster, Naming: w.provider.naming, ClientScheme: "https", ClientPort: clientPort}},
		Platform: w.provider.platform,
	}
	return &controlplane.ControlPlane{
		Description: "Reading Cluster " + key.String() + " from its Machines",
		Connections: []etcdadmin.Config{{Cluster: membership.MainCluster, TLS: tls, Dial: dialer.Dial, ClientURLs: routes.learnMember}},
		Specs:       template.Clusters,
		Notes:       func() []string { return append(dialer.Notes(), w.notes...) },
		Invocation:  shell.Invocation{}.With("--platform", Name).With("--workload-cluster", key.String()),
		Inventory: func(ctx context.Context) (membership.Inventory, error) {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			inv := template
			objects, err := ListMachines(ctx, access.Machines, key)
			if err == nil && len(objects) == 0 {
				err = fmt.Errorf("no Machine of Cluster %s has the label %s", key, clusterv1.MachineControlPlaneLabel)
			}
			if err != nil {
				return inv, err // the routes stay as they were
			}
			for i := range objects {
				inv.Machines = append(inv.Machines, Machine(&objects[i]))
			}
			routes.learnMachines(objects)
			return inv, nil
		},
	}, nil
}
