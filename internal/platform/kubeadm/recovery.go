package kubeadm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// ParkedManifest is where the runbook keeps etcd's manifest while etcd is stopped.
const ParkedManifest = "/etc/kubernetes/etcd.yaml"

// The API server is stopped with etcd, or the kubelet would wait on it.
const parkedAPIServer = "/etc/kubernetes/kube-apiserver.yaml"

// OwnsData implements [layout.Provider].
func (Provider) OwnsData() bool { return false }

// AfterRecovery implements [layout.Provider]. The data moves and the manifest
// stays as it is: kubeadm upgrade would undo an edited hostPath, and so bring
// back the old data.
func (Provider) AfterRecovery(root layout.Root, r layout.Recovered) []membership.Remedy {
	live := findManifest(root, etcd)
	data, log := dataDir, ""
	if member, err := readManifest(root, cmp.Or(live, ParkedManifest), etcd); err == nil {
		data, log = cmp.Or(member.hostPath("data-dir"), dataDir), member.hostPath("wal-dir")
	}
	var steps []membership.Remedy
	if live != "" {
		steps = append(steps, membership.Remedy{
			Text:     "Stop the static pod, and wait until its etcd has exited",
			Commands: []string{"mv " + membership.Quote(live) + " " + ParkedManifest},
		})
	}
	parked := ParkedManifest
	if root.Has(parkedAPIServer) && findManifest(root, apiServer) == "" {
		parked += " " + parkedAPIServer
	}
	return append(steps,
		membership.Remedy{Text: "Put the recovered data in place, and keep the old beside it", Commands: r.Swap(root, data, log)},
		membership.Remedy{
			Text: fmt.Sprintf("Move the manifest back. For etcd it should name %s at %s, without --force-new-cluster. "+
				"Leave no backup of it in %s: the kubelet runs every file there", r.Name, strings.Join(r.PeerURLs, ","), manifestDir),
			Commands: []string{"mv " + parked + " " + manifestDir + "/"},
		},
		membership.Remedy{Text: "Check that etcd serves. The kubelet can take a minute to start it", Commands: []string{r.Invocation.Command("status")}},
		membership.Remedy{Text: "Delete the Nodes of the lost machines, and grow back with `kubeadm join --control-plane`, one machine at a time. " +
			"A machine that held a member needs `kubeadm reset` first"},
	)
}
