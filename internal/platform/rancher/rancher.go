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
	"strings"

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

// Marks implements [layout.Provider].
func (p Provider) Marks(node *corev1.Node) bool {
	return strings.Contains(node.Status.NodeInfo.KubeletVersion, "+"+string(p)) || p.annotation(node, "node-name") != ""
}

// annotation is something that the supervisor records of a Node's member.
func (p Provider) annotation(node *corev1.Node, name string) string {
	return node.Annotations["etcd."+string(p)+".cattle.io/"+name]
}

// service returns a server's systemd unit, and the script that ends what stopping
// it leaves running, if there is one: RKE2's static pods outlive its supervisor.
func (p Provider) service() (unit string, killAll []string) {
	if p == RKE2 {
		return "rke2-server", []string{"rke2-killall.sh"}
	}
	return "k3s", nil
}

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
			Name: membership.MainCluster, Naming: membership.Naming{HexSuffix: true}, ClientScheme: "https", ClientPort: clientPort,
		},
		Credentials: layout.Credentials{CA: tls + "server-ca.crt", Cert: tls + "client.crt", Key: tls + "client.key"},
	}
	// k3s runs etcd in its own process, so there is no Pod to forward to.
	if p == RKE2 {
		cluster.Pod = layout.StaticEtcdPod
	}
	service, killAll := p.service()
	stop := "`" + strings.Join(append([]string{"systemctl disable --now " + service}, killAll...), "` and `") + "`"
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
	if name := p.annotation(node, "node-name"); name != "" {
		machine.Seats = map[string]membership.Seat{membership.MainCluster: {MemberName: name}}
	}
	if address := p.annotation(node, "node-address"); address != "" {
		others := slices.DeleteFunc(machine.Addresses, func(a string) bool { return a == address })
		machine.Addresses = append([]string{address}, others...)
	}
	return machine
}
