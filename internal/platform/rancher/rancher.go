// Package rancher reads a k3s or RKE2 control plane. The two share their etcd
// management, and differ in their paths and in how etcd is run.
//
// Nothing here writes to a Node. On RKE2, the removal annotation and Node
// deletion each stop that node's etcd whether or not quorum can spare it.
package rancher

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Distribution is k3s or RKE2 as a [layout.Reader]. It is spelled as in its paths and annotations.
type Distribution string

// The distributions.
const (
	K3s  Distribution = "k3s"
	RKE2 Distribution = "rke2"
)

const (
	clientPort     = 2379
	defaultAPIPort = 6443
)

// Marks implements [layout.Reader].
func (p Distribution) Marks(node *corev1.Node) bool {
	return strings.Contains(node.Status.NodeInfo.KubeletVersion, "+"+string(p)) || p.annotation(node, "node-name") != ""
}

// annotation is something that the supervisor records of a Node's member.
func (p Distribution) annotation(node *corev1.Node, name string) string {
	return node.Annotations["etcd."+string(p)+".cattle.io/"+name]
}

// errNoEtcdNodes is the sign, from afar, of another datastore.
var errNoEtcdNodes = errors.New("no server's Node has the label " + kube.EtcdLabel +
	", so the servers seem to keep their state in SQLite or an external datastore; run quorate on a server to see which")

// Discover implements [layout.Reader]. It takes the servers to be as installed.
func (p Distribution) Discover(ctx context.Context, api layout.API) (layout.Layout, error) {
	// The inventory reports any other failure.
	if _, err := p.machines(ctx, api); errors.Is(err, errNoEtcdNodes) {
		return layout.Layout{}, err
	}
	l := p.defaultServer().layout()
	const assumed = "Paths and the service's name are the defaults"
	l.Platform.JoinAdvice += ". " + assumed
	l.Platform.Aftercare += " " + assumed + "."
	l.Platform.RecoveryAdvice += ". " + assumed + "; `quorate status` on a server prints its own"
	return l, nil
}

func (p Distribution) defaultDataDir() string { return "/var/lib/rancher/" + string(p) }

// layout describes a control plane of servers like this one.
func (s server) layout() layout.Layout {
	tls := s.dir() + "/tls/etcd/"
	cluster := layout.Cluster{
		Spec: membership.ClusterSpec{
			Name: membership.MainCluster, Naming: membership.Naming{HexSuffix: true}, ClientScheme: "https", ClientPort: clientPort,
		},
		Credentials: layout.Credentials{CA: tls + "server-ca.crt", Cert: tls + "client.crt", Key: tls + "client.key"},
	}
	// k3s runs etcd in its own process, so there is no Pod to forward to.
	if s.Distribution == RKE2 {
		cluster.Pod = layout.StaticEtcdPod
	}
	return layout.Layout{Clusters: []layout.Cluster{cluster}, Platform: s.platform(), Machines: s.machines}
}

// machines includes a server that has lost the etcd label, if it still names a member.
func (p Distribution) machines(ctx context.Context, api layout.API) ([]membership.Machine, error) {
	nodes, err := kube.ListNodes(ctx, api, kube.EtcdLabel, kube.ControlPlaneLabel)
	if err != nil {
		return nil, err
	}
	var machines []membership.Machine
	for i := range nodes {
		if _, labelled := nodes[i].Labels[kube.EtcdLabel]; labelled || p.annotation(&nodes[i], "node-name") != "" {
			machines = append(machines, p.machine(&nodes[i]))
		}
	}
	if len(machines) == 0 {
		return nil, errNoEtcdNodes
	}
	return machines, nil
}

// machine prefers what the supervisor recorded on the Node. With
// --with-node-id, the Node's own name is not the one in its member's.
func (p Distribution) machine(node *corev1.Node) membership.Machine {
	machine := kube.Machine(node)
	if name := p.annotation(node, "node-name"); name != "" {
		machine.Members = map[string]membership.MemberSpec{membership.MainCluster: {MemberName: name}}
	}
	if address := p.annotation(node, "node-address"); address != "" {
		others := slices.DeleteFunc(machine.Addresses, func(a string) bool { return a == address })
		machine.Addresses = append([]string{address}, others...)
	}
	return machine
}
