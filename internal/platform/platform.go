// Package platform finds a control plane without a hand-written inventory, for
// the command line and the controller alike. Each package below it knows one
// platform's files and names; this one adds what they share: detection,
// credentials, port-forward, and getting on without the API server.
package platform

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/platform/kubeadm"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/rancher"
)

// Name is a value of --platform.
type Name string

// The platforms whose machines are the cluster's own Nodes.
const (
	Kubeadm Name = "kubeadm"
	Kops    Name = "kops"
	K3s     Name = "k3s"
	RKE2    Name = "rke2"
)

// ErrNotDetected means that no platform was named and the host has none's files.
var ErrNotDetected = errors.New("no control plane detected")

type provider struct {
	name Name
	layout.Provider
}

var providers = []provider{
	{Kubeadm, kubeadm.Provider{}},
	{Kops, kops.Provider{}},
	{K3s, rancher.K3s},
	{RKE2, rancher.RKE2},
}

// Names lists the platforms that [Open] knows.
func Names() []string {
	var names []string
	for _, p := range providers {
		names = append(names, string(p.name))
	}
	return append(names, string(ClusterAPI))
}

// detect picks the platform, and returns the file that shows root to be one of
// its hosts. There is none on a workstation, where the platform has to be named.
func detect(name Name, root layout.Root) (provider, string, error) {
	candidates := providers
	if name != "" {
		i := slices.IndexFunc(providers, func(p provider) bool { return p.name == name })
		if i < 0 {
			return provider{}, "", fmt.Errorf("unknown platform %q: use one of %s", name, strings.Join(Names(), ", "))
		}
		candidates = providers[i : i+1]
	}
	if root != "" {
		if info, err := os.Stat(string(root)); err != nil {
			return provider{}, "", fmt.Errorf("--root: %w", err)
		} else if !info.IsDir() {
			return provider{}, "", fmt.Errorf("--root: %s is not a directory", root)
		}
	}

	var found provider
	var evidence string
	for _, p := range candidates {
		file := p.Detect(root)
		switch {
		case file == "":
		case evidence != "":
			return provider{}, "", fmt.Errorf("this host has files of both %s (%s) and %s (%s): choose with --platform",
				found.name, evidence, p.name, root.Path(file))
		default:
			found, evidence = p, root.Path(file)
		}
	}
	switch {
	case evidence != "":
		return found, evidence, nil
	case root != "" && name != "":
		return provider{}, "", fmt.Errorf("--root: %s does not hold the files of a %s control-plane host", root, name)
	case root != "":
		return provider{}, "", fmt.Errorf("--root: %s does not hold the files of a control-plane host (%s)", root, strings.Join(Names(), ", "))
	case name == "":
		return provider{}, "", ErrNotDetected
	}
	return candidates[0], "", nil
}
