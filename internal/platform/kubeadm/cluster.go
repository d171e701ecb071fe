package kubeadm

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

// Marks implements [layout.Reader]. kubeadm leaves none of its own.
func (Reader) Marks(*corev1.Node) bool { return false }

// Discover implements [layout.Reader].
func (Reader) Discover(ctx context.Context, api layout.API) (layout.Layout, error) {
	t, err := readTopology(ctx, api)
	if err != nil {
		return layout.Layout{}, err
	}
	l, hosts := stacked(), hostsOf(t.external)
	if len(t.external) > 0 {
		l = external(t.external, t.credentials)
	} else if len(t.members) > 0 && len(t.members[0].clientURLs) > 0 {
		serveAt(&l.Clusters[0], t.members[0].clientURLs)
	}
	if t.podsForbidden {
		l.Notes = append(l.Notes, "Pods of kube-system may not be listed, so a member or an etcd cluster that was set up by editing a manifest is not seen")
	}

	further, err := t.overridesOn(func(string) bool { return true })
	if l.Machines != nil && (err != nil || len(further) > 0) {
		var all []membership.Machine
		if all, err = t.machines(ctx, api); err == nil {
			hosts = addressesOf(all)
			further, err = t.overridesOn(among(all))
		}
	}
	if err != nil {
		return layout.Layout{}, err
	}
	further.include(ctx, &l, hosts)
	if l.Machines != nil {
		for i := range l.Clusters {
			l.Clusters[i].Endpoints = nil // every machine's, not one's
		}
	}
	return l, nil
}

// machinesOf is the [layout.Layout.Machines] of a control plane with those clusters
// beside the main one.
func machinesOf(further []membership.ClusterSpec) func(context.Context, layout.API) ([]membership.Machine, error) {
	return func(ctx context.Context, api layout.API) ([]membership.Machine, error) {
		t, err := readTopology(ctx, api)
		if err != nil {
			return nil, err
		}
		if len(t.external) > 0 {
			return nil, layout.ErrExternal
		}
		all, err := t.machines(ctx, api)
		if err != nil {
			return nil, err
		}
		for _, pod := range t.others {
			i := slices.IndexFunc(all, func(m membership.Machine) bool { return m.Name == pod.node })
			if j := slices.IndexFunc(further, servesAt(portOf(pod.clientURLs))); i >= 0 && j >= 0 {
				pod.seat(&all[i], further[j].Name)
			}
		}
		return all, t.checkCovered(all, further)
	}
}

// machines lists the control plane's Nodes. Where a Node's etcd Pod shows that
// kubeadm's name or address for the member was overridden, it follows the Pod.
func (t topology) machines(ctx context.Context, api layout.API) ([]membership.Machine, error) {
	nodes, err := kube.ListNodes(ctx, api, kube.ControlPlaneLabel, kube.MasterLabel)
	if err != nil {
		return nil, err
	}
	// kubeadm starts a member before it labels the Node, and a label can be lost.
	for _, pod := range t.members {
		if pod.node != "" && !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name == pod.node }) {
			unlabelled, err := api.NodesNamed(ctx, pod.node)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, unlabelled...)
		}
	}
	all := make([]membership.Machine, len(nodes))
	for i := range nodes {
		all[i] = kube.Machine(&nodes[i])
		for _, pod := range t.members {
			if pod.node == nodes[i].Name {
				pod.seat(&all[i], membership.MainCluster)
			}
		}
	}
	return all, nil
}

// checkCovered fails if any API server uses a cluster on these machines that was not
// known at the start, as when this host's own manifest is broken or lacks the flag.
func (t topology) checkCovered(all []membership.Machine, further []membership.ClusterSpec) error {
	used, err := t.overridesOn(among(all))
	for _, o := range used {
		isMain := !o.besideMain() || slices.ContainsFunc(t.members, func(m memberPod) bool { return portOf(m.clientURLs) == o.port() })
		if o.namesAny(addressesOf(all)) && !isMain && !slices.ContainsFunc(further, servesAt(o.port())) {
			return fmt.Errorf("%w: an API server keeps %s at %s, on these machines, which quorate did not know when it started. "+
				"Start it on a host that has a member of that cluster and --%s in its %s.yaml, or on a workstation; or list both clusters in an inventory file",
				layout.ErrUncovered, o.name(), strings.Join(o.urls(), ","), overridesFlag, apiServer)
		}
	}
	return err
}

func servesAt(port int) func(membership.ClusterSpec) bool {
	return func(spec membership.ClusterSpec) bool { return spec.ClientPort == port }
}

func among(machines []membership.Machine) func(name string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(machines, func(m membership.Machine) bool { return m.Name == name })
	}
}

func addressesOf(machines []membership.Machine) []string {
	var all []string
	for _, m := range machines {
		all = append(all, m.Addresses...)
	}
	return all
}
