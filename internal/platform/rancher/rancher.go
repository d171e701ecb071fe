// Package rancher reads a k3s or RKE2 control plane. The two share their etcd
// management, and differ in their paths and in how etcd is run.
//
// Nothing here writes to a Node. On RKE2, the removal annotation and Node
// deletion each stop that node's etcd whether or not quorum can spare it.
package rancher

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Provider is a distribution, spelled as in its paths and annotations.
type Provider string

// The distributions.
const (
	K3s  Provider = "k3s"
	RKE2 Provider = "rke2"
)

const (
	clientPort = 2379
	apiPort    = 6443
)

// Discover implements [layout.Provider]. The layout is fixed, so it asks nothing.
func (p Provider) Discover(context.Context, layout.API) (layout.Layout, error) {
	return p.layout(p.defaultDataDir() + "/server"), nil
}

func (p Provider) defaultDataDir() string { return "/var/lib/rancher/" + string(p) }

// layout describes a control plane whose servers keep their state in serverDir.
func (p Provider) layout(serverDir string) layout.Layout {
	tls := serverDir + "/tls/etcd/"
	cluster := layout.Cluster{
		Spec: membership.ClusterSpec{
			Name: "main", Naming: membership.Naming{HexSuffix: true}, ClientScheme: "https", ClientPort: clientPort,
		},
		Credentials: layout.Credentials{CA: tls + "server-ca.crt", Cert: tls + "client.crt", Key: tls + "client.key"},
	}
	// k3s runs etcd in its own process, so there is no Pod to forward to.
	service, stop := "k3s", "`systemctl disable --now k3s`"
	if p == RKE2 {
		cluster.Pod = layout.StaticEtcdPod
		// Stopping the service leaves its static pods running.
		service, stop = "rke2-server", "`systemctl disable --now rke2-server` and `rke2-killall.sh`"
	}
	return layout.Layout{
		Clusters: []layout.Cluster{cluster},
		Platform: membership.Platform{
			OwnsLearners: true,
			JoinAdvice: fmt.Sprintf("On the machine, stop %s, move %s/db aside, set `server:` to another server, and start %[1]s",
				service, serverDir),
			Aftercare: fmt.Sprintf("On the host, run %s; then delete its Node. Before it serves again, move %s/db aside.",
				stop, serverDir),
			RecoveryAdvice: fmt.Sprintf("stop %s on every server; on the most current one, unset `server:`, run `%s server --cluster-reset` "+
				"and start %[1]s; on the others, move %[3]s/db aside and start it", service, p, serverDir),
		},
		Machines: p.machines,
	}
}

func (p Provider) machines(ctx context.Context, api layout.API) ([]membership.Machine, error) {
	nodes, err := kube.ListNodes(ctx, api, kube.EtcdLabel)
	if err != nil {
		return nil, err
	}
	machines := make([]membership.Machine, len(nodes))
	for i := range nodes {
		machines[i] = p.machine(&nodes[i])
	}
	return machines, nil
}

// machine prefers what the supervisor recorded on the Node. With
// --with-node-id, the Node's own name is not the one in its member's.
func (p Provider) machine(node *corev1.Node) membership.Machine {
	machine := kube.Machine(node)
	prefix := "etcd." + string(p) + ".cattle.io/"
	if name := node.Annotations[prefix+"node-name"]; name != "" {
		machine.Seats = map[string]membership.Seat{"main": {MemberName: name}}
	}
	if address := node.Annotations[prefix+"node-address"]; address != "" {
		others := slices.DeleteFunc(machine.Addresses, func(a string) bool { return a == address })
		machine.Addresses = append([]string{address}, others...)
	}
	return machine
}
