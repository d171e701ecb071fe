package platform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// ErrNotDetected means that no platform was named and the host has none's files.
var ErrNotDetected = errors.New("no control plane detected")

// errNoHostFiles is the same under --root, where there is nothing to fall back on.
var errNoHostFiles = errors.New("does not hold the files of a control-plane host")

func isUndetected(err error) bool {
	return errors.Is(err, ErrNotDetected) || errors.Is(err, errNoHostFiles)
}

// choose returns the platform that is named, or else the host's, or else the cluster's.
func choose(ctx context.Context, opts Options) (entry, error) {
	if opts.Platform != "" {
		return lookup(opts.Platform)
	}
	p, _, err := detect("", layout.Root(opts.Root))
	if errors.Is(err, ErrNotDetected) && opts.AskCluster {
		return askCluster(ctx, opts)
	}
	return p, err
}

// detect picks the platform, and returns the file that shows root to be one of
// its hosts. There is none on a workstation, where the platform has to be named.
func detect(name Name, root layout.Root) (found entry, evidence string, err error) {
	candidates, err := candidatesFor(name)
	if err != nil {
		return entry{}, "", err
	}
	if root != "" {
		if info, err := os.Stat(string(root)); err != nil {
			return entry{}, "", fmt.Errorf("--root: %w", err)
		} else if !info.IsDir() {
			return entry{}, "", fmt.Errorf("--root: %s is not a directory", root)
		}
	}
	for _, p := range candidates {
		switch file := p.Detect(root); {
		case file == "":
		case evidence != "" && found.name != p.buildsOn:
			return entry{}, "", fmt.Errorf("this host has files of both %s (%s) and %s (%s): choose with --platform",
				found.name, evidence, p.name, root.Path(file))
		default:
			found, evidence = p, root.Path(file)
		}
	}
	switch {
	case evidence != "":
		return found, evidence, nil
	case root != "" && name != "":
		return entry{}, "", fmt.Errorf("--root: %s does not hold the files of a %s control-plane host", root, name)
	case root != "":
		return entry{}, "", fmt.Errorf("--root: %s %w (%s)", root, errNoHostFiles, strings.Join(Names(), ", "))
	case name == "":
		return entry{}, "", ErrNotDetected
	}
	return candidates[0], "", nil
}

// candidatesFor returns the platform of that name, or all for the empty name.
func candidatesFor(name Name) ([]entry, error) {
	if name == "" {
		return platforms, nil
	}
	p, err := lookup(name)
	return []entry{p}, err
}

// askCluster tells a cluster's platform from its control-plane Nodes.
func askCluster(ctx context.Context, opts Options) (entry, error) {
	api, err := chosenAPI(opts, opts.apiTimeout())
	if err != nil {
		return entry{}, fmt.Errorf("this is not a control-plane host, so a kubeconfig is needed: %w", err)
	}
	nodes, err := kube.ListNodes(ctx, api, kube.ControlPlaneLabel, kube.MasterLabel, kube.EtcdLabel)
	switch {
	case errors.Is(err, kube.ErrNoNodes):
		return entry{}, fmt.Errorf("%w at %s. If a cloud provider runs this control plane, quorate cannot reach its etcd. If not, give --platform", err, api.host())
	case err != nil:
		return entry{}, fmt.Errorf("%w. To work from etcd alone, give --endpoints without a kubeconfig, or run quorate on one of its hosts", err)
	}
	return platformOf(nodes...), nil
}

// platformOf looks at every Node, since one that has just registered may have no marks yet.
func platformOf(nodes ...corev1.Node) entry {
	for i := range nodes {
		for _, p := range platforms {
			if p.Marks(&nodes[i]) {
				return p
			}
		}
	}
	return platforms[slices.IndexFunc(platforms, func(p entry) bool { return p.unmarked })]
}
