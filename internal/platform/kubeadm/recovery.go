package kubeadm

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// ParkedManifest is where the runbook keeps etcd's manifest while etcd is stopped.
const ParkedManifest = "/etc/kubernetes/etcd.yaml"

// The API server is stopped with etcd, or the kubelet would wait on it.
const parkedAPIServer = "/etc/kubernetes/kube-apiserver.yaml"

// RunsEtcd reports whether a host has etcd's manifest, in place or parked.
func (Reader) RunsEtcd(root layout.Root) bool {
	return findManifest(root, etcd) != "" || root.Has(ParkedManifest)
}

// AfterRecovery implements [layout.Recovery]. The data moves and the manifest
// stays as it is: kubeadm upgrade would undo an edited hostPath, and so bring
// back the old data. It has no steps for the data of another cluster on this host.
func (Reader) AfterRecovery(root layout.Root, r layout.Recovered) []advice.Remedy {
	live := findManifest(root, etcd)
	data, log, peerURLs := dataDir, "", strings.Join(r.PeerURLs, ",")
	back := fmt.Sprintf("Move the manifest back. For etcd it should name %s at %s, without --force-new-cluster", r.Name, peerURLs)
	if member, err := readManifest(root, cmp.Or(live, ParkedManifest), etcd); err == nil {
		data, log = cmp.Or(member.hostPath("data-dir"), dataDir), member.hostPath("wal-dir")
		old := member.settings["initial-advertise-peer-urls"]
		if peer, known := layout.ParseEndpoint(old); known && peer.Port != r.Peer().Port && !root.Holds(data, r.SourceDir) {
			return nil
		}
		if old != "" && old != peerURLs && !strings.Contains(old, "$") {
			back = fmt.Sprintf("The manifest has etcd at %s, but %s is now at %s. First change the address throughout the manifest "+
				"and in etcd's certificates, then move it back, without --force-new-cluster", old, r.Name, peerURLs)
		}
	}
	var steps []advice.Remedy
	// A manifest may be a link, which is what has to move.
	word := func(file string) string {
		return shell.Quote(path.Join(root.Path(path.Dir(file)), path.Base(file)))
	}
	parked := word(ParkedManifest)
	if live != "" {
		stop := advice.Remedy{Text: "Stop the static pod, and wait until its etcd has exited"}
		if root.Has(ParkedManifest) {
			stop.Commands = []string{"mv " + parked + " " + word(root.Unused(ParkedManifest+"-before-recovery"))}
		}
		stop.Commands = append(stop.Commands, "mv "+word(live)+" "+parked)
		steps = append(steps, stop)
	}
	if root.Has(parkedAPIServer) && findManifest(root, apiServer) == "" {
		parked += " " + word(parkedAPIServer)
	}
	return append(steps,
		r.SwapStep(root, data, log),
		advice.Remedy{
			Text:     fmt.Sprintf("%s. Leave no backup of it in %s: the kubelet runs every file there", back, root.Path(manifestDir)),
			Commands: []string{"mv " + parked + " " + root.Word(manifestDir) + "/"},
		},
		advice.Remedy{Text: "Check that etcd serves. The kubelet can take a minute to start it", Commands: []string{r.Invocation.Command("status")}},
		advice.Remedy{Text: "Delete the Nodes of the lost machines, and add machines again with `kubeadm join --control-plane`, one machine at a time. " +
			"A machine that held a member needs `kubeadm reset` first"},
	)
}
