package platform

import (
	"errors"
	"fmt"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kubeadm"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Guide knows how a platform gets from a recovered directory to a control plane.
type Guide struct {
	// Name is empty where etcd runs on no known platform.
	Name Name
	// OnHost is set if the host's files were found, and with them its credentials.
	OnHost   bool
	provider layout.Provider
	root     layout.Root
}

// NewGuide detects the platform from files alone, unless it is named.
func NewGuide(name Name, rootDir string) (Guide, error) {
	root := layout.Root(rootDir)
	p, evidence, err := detect(name, root)
	switch {
	case errors.Is(err, ErrNotDetected) && root.Has(kubeadm.ParkedManifest):
		return Guide{Name: Kubeadm, provider: kubeadm.Provider{}}, nil
	case errors.Is(err, ErrNotDetected):
		return Guide{}, nil
	}
	return Guide{p.name, evidence != "", p.Provider, root}, err
}

// Native reports whether the platform has its own procedure, and so will not
// run a recovered directory.
func (g Guide) Native() bool { return g.provider != nil && g.provider.OwnsData() }

// Steps returns what to do next, in order.
func (g Guide) Steps(r layout.Recovered) []membership.Remedy {
	if g.provider != nil {
		return g.provider.AfterRecovery(g.root, r)
	}
	q := membership.Quote
	start := "Start the same minor version of etcd with its usual settings and these. It needs no --force-new-cluster"
	if r.WALDir != "" {
		start += ", and must not be given the old --wal-dir"
	}
	return []membership.Remedy{
		{Text: start, Commands: []string{fmt.Sprintf("etcd --name %s --data-dir %s --initial-advertise-peer-urls %s",
			q(r.Name), q(r.Out), q(strings.Join(r.PeerURLs, ",")))}},
		{Text: "Check that it serves. If your inventory pins the cluster ID, put the new one there", Commands: []string{r.Invocation.Command("status")}},
		{Text: "Grow back with apply, or with join on each machine. An old member must move its data directory aside first"},
	}
}
