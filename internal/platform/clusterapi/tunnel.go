package clusterapi

import (
	"context"
	"net"
	"sync"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// kubeconfigLife is how long a kubeconfig is used before its Secret is read again.
// Some providers put tokens there that last a quarter of an hour.
const kubeconfigLife = 5 * time.Minute

// forwarder is a [kube.Forwarder] through the workload cluster's API server.
type forwarder struct {
	secrets secrets

	mu     sync.Mutex
	client *kube.Client
	read   time.Time
}

// PortForward implements [kube.Forwarder].
func (f *forwarder) PortForward(ctx context.Context, pod string, port int) (net.Conn, error) {
	client, err := f.current(ctx)
	if err != nil {
		return nil, err
	}
	return client.PortForward(ctx, pod, port)
}

func (f *forwarder) current(ctx context.Context) (*kube.Client, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client != nil && time.Since(f.read) < kubeconfigLife {
		return f.client, nil
	}
	config, err := f.secrets.kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	f.read = time.Now()
	f.client, err = kube.NewClient(config, readTimeout)
	return f.client, err
}

// routes knows the Node behind each host that a member may be dialled at.
type routes struct {
	naming membership.Naming

	mu sync.Mutex
	// Both map hosts to Node names. A Machine's claim is the more recent, since an
	// address can outlive the member that advertised it.
	machines, members map[string]string
}

func (r *routes) learnMachines(objects []clusterv1.Machine) {
	nodes := map[string]string{}
	for i := range objects {
		if node := objects[i].Status.NodeRef.Name; node != "" {
			for _, address := range Machine(&objects[i]).Addresses {
				nodes[address] = node
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.machines = nodes
}

// learnMember returns the member's client URLs, which need not be at any address
// that its Machine reports.
func (r *routes) learnMember(member membership.Member) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members == nil {
		r.members = map[string]string{}
	}
	for _, url := range member.ClientURLs {
		if endpoint, ok := layout.ParseEndpoint(url); ok {
			r.members[endpoint.Host] = r.naming.MachineName(member.Name)
		}
	}
	return member.ClientURLs
}

// pod implements [kube.DialerConfig.Pod].
func (r *routes) pod(host string, port int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, node := range []string{r.machines[host], r.members[host]} {
		if node != "" && port == clientPort {
			return layout.StaticEtcdPod(membership.Machine{Name: node})
		}
	}
	return ""
}
