// Package platform finds a control plane without a hand-written inventory, for
// the command line and the controller alike. Each package below it knows one
// platform's files and names; this one adds what they share: detection,
// credentials, port-forward, and working without the API server.
package platform

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/platform/kubeadm"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/rancher"
	"github.com/quorate-etcd/quorate/internal/platform/talos"
)

// Name is a value of --platform.
type Name string

// The platforms.
const (
	Kubeadm    Name = "kubeadm"
	Kops       Name = "kops"
	K3s        Name = "k3s"
	RKE2       Name = "rke2"
	Kubespray  Name = "kubespray"
	Talos      Name = "talos"
	ClusterAPI Name = clusterapi.Name
	Etcd       Name = "etcd"
)

// Provider finds and opens the control planes of one platform.
type Provider interface {
	// Detect returns the file that shows root to be one of this platform's
	// control-plane hosts, or "".
	Detect(root layout.Root) string
	// Marks reports whether a control-plane Node has a mark that only this
	// platform leaves.
	Marks(node *corev1.Node) bool
	// Open opens a control plane. Options.Platform is the provider's name.
	Open(ctx context.Context, opts Options) (*controlplane.ControlPlane, error)
	// Recovery returns the platform's part in quorate recover, or why it has none.
	// It returns neither where etcd is an ordinary service of the host.
	Recovery() (layout.Recovery, error)
}

// entry is one row of the table of platforms.
type entry struct {
	name Name
	Provider
	// unmarked is set for the platform that is assumed when no Node has a mark.
	unmarked bool
	// buildsOn is an earlier row whose files this platform's hosts have too.
	buildsOn Name
	// managesClusters is what [Name.ManagesClusters] reports.
	managesClusters bool
}

// platforms is the one list of what quorate supports.
var platforms = []entry{
	{name: Kubeadm, Provider: nodeProvider{kubeadm.Reader{}}, unmarked: true},
	{name: Kops, Provider: nodeProvider{kops.Reader{}}},
	{name: K3s, Provider: nodeProvider{rancher.K3s}},
	{name: RKE2, Provider: nodeProvider{rancher.RKE2}},
	{name: Kubespray, Provider: kubesprayProvider{}, buildsOn: Kubeadm},
	{name: Talos, Provider: nodeProvider{talos.Reader{}}},
	{name: ClusterAPI, Provider: workloadProvider{}, managesClusters: true},
	{name: Etcd, Provider: serviceProvider{}},
}

// Names lists the platforms that [Open] knows.
func Names() []string {
	var names []string
	for _, p := range platforms {
		names = append(names, string(p.name))
	}
	return names
}

// ManagesClusters reports whether the platform's kubeconfig leads to a management
// cluster, which holds the machines of many control planes.
func (n Name) ManagesClusters() bool {
	p, err := lookup(n)
	return err == nil && p.managesClusters
}

func lookup(name Name) (entry, error) {
	for _, p := range platforms {
		if p.name == name {
			return p, nil
		}
	}
	return entry{}, fmt.Errorf("unknown platform %q: use one of %s", name, strings.Join(Names(), ", "))
}
