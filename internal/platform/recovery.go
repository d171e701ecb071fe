package platform

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/quorate-etcd/quorate/internal/advice"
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
	recovery layout.Recovery
	root     layout.Root
	services []etcdService
}

// NewGuide detects the platform from files alone, unless it is named.
func NewGuide(name Name, rootDir string) (Guide, error) {
	g := Guide{root: layout.Root(rootDir)}
	if abs, err := filepath.Abs(rootDir); rootDir != "" && err == nil {
		g.root = layout.Root(abs) // the steps may be pasted in another directory
	}
	if name == Etcd {
		g.Name, g.OnHost = name, true
		g.services, g.Unread = etcdServices(g.root)
		return g, nil
	}
	candidates, err := candidatesFor(name)
	if err != nil {
		return g, err
	}
	p, evidence, err := detect(name, g.root)
	g.Name, g.OnHost = p.name, evidence != ""
	if name != "" {
		p = candidates[0] // even if the host does not have its files
	}
	if p.Provider != nil {
		var unsupported error
		if g.recovery, unsupported = p.Recovery(); unsupported != nil {
			return g, unsupported
		}
	}
	if g.Native() || err != nil && slices.ContainsFunc(platforms, func(p entry) bool { return p.Detect(g.root) != "" }) {
		return g, err
	}
	if err != nil {
		g.recovery = nil
	}
	for _, p := range candidates {
		recovery, _ := p.Recovery() // a platform without one runs no recovered directory
		if r, ok := recovery.(layout.Restorable); ok && r.RunsEtcd(g.root) {
			g.Name, g.recovery = p.name, r
			return g, nil
		}
	}
	// Beside kubeadm too, etcd may be a service of the host, as with kubespray.
	g.services, g.Unread = etcdServices(g.root)
	if errors.Is(err, ErrNotDetected) {
		_, l, unread := readService(g.root)
		g.OnHost = unread == nil && l.Clusters[0].Spec.ClientScheme == "https"
	}
	if errors.Is(err, ErrNotDetected) || len(g.services) > 0 || g.Unread != nil {
		err = nil // a host of no platform will do
	}
	return g, err
}

// Native reports whether the platform has its own procedure, and so will not
// run a recovered directory.
func (g Guide) Native() bool {
	_, restorable := g.recovery.(layout.Restorable)
	return g.recovery != nil && !restorable
}

// ClientURLs returns where the recovered member will serve.
func (g Guide) ClientURLs(r layout.Recovered) []string {
	if service, ok := serviceFor(g.services, r); ok {
		return service.clientURLs(r)
	}
	return r.ClientURLs
}

// Steps returns what to do next, in order, in the shell whose variables getenv gives.
func (g Guide) Steps(r layout.Recovered, getenv func(string) string) []advice.Remedy {
	var steps []advice.Remedy
	switch service, ok := serviceFor(g.services, r); {
	case ok:
		steps = service.steps(r)
	case g.recovery != nil && len(g.services) == 0:
		if own := g.recovery.AfterRecovery(g.root, r); own != nil {
			return own
		}
		fallthrough
	default:
		steps = byHand(r, getenv)
	}
	return append(steps,
		advice.Remedy{Text: "Check that it serves. If your inventory pins the cluster ID, put the new one there", Commands: []string{r.Invocation.Command("status")}},
		advice.Remedy{Text: "Add members again with apply, or with join on each machine. An old member must move its data directory aside first"},
	)
}
