package platform

import (
	"errors"
	"path/filepath"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kubeadm"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Guide knows how a platform gets from a recovered directory to a control plane.
type Guide struct {
	// Name is empty where etcd runs on no known platform.
	Name Name
	// OnHost is set if the host's files were found, and with them its credentials.
	OnHost bool
	// Unread is why the steps may not fit the way in which this host runs etcd.
	Unread   error
	provider layout.Provider
	root     layout.Root
	services []etcdService
}

var errRecoverClusterAPI = errors.New("recover cannot use --platform cluster-api, which reaches etcd through the workload cluster's API server; " +
	"without quorum that is down. First pause the Cluster, so that no Machine is replaced: " +
	`kubectl patch cluster NAME -n NAMESPACE --type merge -p '{"spec":{"paused":true}}'. ` +
	"Then run recover on a surviving control-plane machine, without --platform")

// NewGuide detects the platform from files alone, unless it is named.
func NewGuide(name Name, rootDir string) (Guide, error) {
	if name == ClusterAPI {
		return Guide{}, errRecoverClusterAPI
	}
	g := Guide{root: layout.Root(rootDir)}
	if abs, err := filepath.Abs(rootDir); rootDir != "" && err == nil {
		g.root = layout.Root(abs) // the steps may be pasted in another directory
	}
	p, evidence, err := detect(name, g.root)
	g.Name, g.OnHost, g.provider = p.name, evidence != "", p.Provider
	if g.Native() || name != "" && name != Kubeadm || err != nil && isAnyPlatform(g.root) {
		return g, err
	}
	if kubeadm.RunsEtcd(g.root) {
		g.Name, g.provider = Kubeadm, kubeadm.Provider{}
		return g, nil
	}
	// Beside kubeadm too, etcd may be a service of the host, as with kubespray.
	g.services, g.Unread = etcdServices(g.root)
	if errors.Is(err, ErrNotDetected) || len(g.services) > 0 || g.Unread != nil {
		err = nil // a host of no platform will do
	}
	return g, err
}

func isAnyPlatform(root layout.Root) bool {
	for _, p := range providers {
		if p.Detect(root) != "" {
			return true
		}
	}
	return false
}

// Native reports whether the platform has its own procedure, and so will not
// run a recovered directory.
func (g Guide) Native() bool { return g.provider != nil && g.provider.OwnsData() }

// ClientURLs returns where the recovered member will serve.
func (g Guide) ClientURLs(r layout.Recovered) []string {
	if service, ok := serviceFor(g.services, r); ok {
		return service.clientURLs(r)
	}
	return r.ClientURLs
}

// Steps returns what to do next, in order, in the shell whose variables getenv gives.
func (g Guide) Steps(r layout.Recovered, getenv func(string) string) []membership.Remedy {
	var steps []membership.Remedy
	switch service, ok := serviceFor(g.services, r); {
	case ok:
		steps = service.steps(r)
	case g.provider != nil && len(g.services) == 0:
		return g.provider.AfterRecovery(g.root, r)
	default:
		steps = byHand(r, getenv)
	}
	return append(steps,
		membership.Remedy{Text: "Check that it serves. If your inventory pins the cluster ID, put the new one there", Commands: []string{r.Invocation.Command("status")}},
		membership.Remedy{Text: "Grow back with apply, or with join on each machine. An old member must move its data directory aside first"},
	)
}
