// Package talos reads a Talos Linux control plane from its Nodes and its secrets.
// Its machines have no shell, so quorate always runs elsewhere.
package talos

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// wipe empties a machine's etcd directory and keeps its configuration. It is not
// graceful, which would try to leave a cluster that the machine is no longer in.
const wipe = "talosctl reset --nodes ADDRESS --graceful=false --reboot --system-labels-to-wipe=EPHEMERAL"

// Reader is Talos as a [layout.Reader].
type Reader struct{}

// Detect implements [layout.Reader]. quorate never runs on a Talos host.
func (Reader) Detect(layout.Root) string { return "" }

// ReadHost implements [layout.Reader].
func (Reader) ReadHost(layout.Root) (layout.Layout, error) {
	return layout.Layout{}, errors.ErrUnsupported
}

// Marks implements [layout.Reader].
func (Reader) Marks(node *corev1.Node) bool {
	return strings.HasPrefix(node.Status.NodeInfo.OSImage, "Talos")
}

// Discover implements [layout.Reader]. Every Talos cluster is laid out alike.
func (r Reader) Discover(context.Context, layout.API) (layout.Layout, error) {
	return layout.Layout{
		Clusters: []layout.Cluster{{
			Spec: membership.ClusterSpec{Name: membership.MainCluster, ClientScheme: "https", ClientPort: 2379},
			NoCredentials: errors.New("etcd does not accept a kubeconfig's credentials. " +
				"Pass --talos-secrets with the cluster's secrets.yaml or controlplane.yaml. Without those, pipe in a machine's:\n" +
				"talosctl get machineconfig v1alpha1 --nodes ADDRESS -o yaml | quorate status --talos-secrets -"),
			// etcd has no Pod, but this one shares the host's loopback address.
			Pod: func(m membership.Machine) string { return "kube-apiserver-" + m.Name },
		}},
		Machines: r.machines,
		NoShell:  "Talos machines have no shell",
		Platform: membership.Platform{
			OwnsEtcd: true, OwnsLearners: true, Talosctl: true,
			ReplaceAdvice: "Remove the member with `quorate remove`, and wipe the machine, which then joins by itself: `" + wipe + "`",
			JoinAdvice:    "A control-plane machine joins by itself once its etcd has no data. To wipe it, run `" + wipe + "`",
			Aftercare: "etcd restarts in a loop on that machine until it is wiped. " +
				"To retire it, run `talosctl reset --nodes ADDRESS --graceful=false`, and delete its Node.",
			RecoveryAdvice: "wipe every control-plane machine with `" + wipe + "`, and run `talosctl bootstrap --nodes ADDRESS --recover-from SNAPSHOT` for one. " +
				"Have that snapshot before you wipe: a stopped member's comes from `talosctl cp --nodes ADDRESS /var/lib/etcd/member/snap/db .`, and needs --recover-skip-hash-check",
		},
	}, nil
}

func (r Reader) machines(ctx context.Context, api layout.API) ([]membership.Machine, error) {
	nodes, err := kube.ListNodes(ctx, api, kube.ControlPlaneLabel, kube.MasterLabel)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return r.Marks(&n) }) {
		return nil, errors.New("no control-plane Node runs Talos, so --kubeconfig or --context may name another cluster")
	}
	all := make([]membership.Machine, len(nodes))
	for i := range nodes {
		all[i] = kube.Machine(&nodes[i])
		// A Node may be registered with its domain, which the host name lacks.
		host, _, _ := strings.Cut(nodes[i].Name, ".")
		all[i].Members = map[string]membership.MemberSpec{membership.MainCluster: {MemberName: host}}
	}
	return all, nil
}

// AfterRecovery implements [layout.Recovery]. Talos restores only from a database,
// and the recovered one has every entry of the source's log.
func (Reader) AfterRecovery(_ layout.Root, r layout.Recovered) []advice.Remedy {
	return []advice.Remedy{
		{Text: "Wipe every control-plane machine, and wait until `talosctl service etcd` shows Preparing on each", Commands: []string{wipe}},
		{
			Text: "Restore the recovered database on one of them. The others then join by themselves",
			Commands: []string{"talosctl bootstrap --nodes ADDRESS --recover-skip-hash-check --recover-from " +
				shell.Quote(filepath.Join(r.Out, "member/snap/db"))},
		},
		{Text: "Check that they have", Commands: []string{r.Invocation.Command("status")}},
	}
}
