package kops

import (
	"slices"
	"strings"
)

// ports are where one etcd cluster listens on every control-plane host.
type ports struct{ client, peer, manager int }

// clusterNames lists the etcd clusters that kops can run.
func clusterNames() []string { return []string{"main", "events", "cilium", "leases"} }

func portsOf(cluster string) (ports, bool) {
	switch cluster {
	case "main":
		return ports{4001, 2380, 3996}, true
	case "events":
		return ports{4002, 2381, 3997}, true
	case "cilium":
		return ports{4003, 2382, 3991}, true
	case "leases":
		return ports{4004, 2383, 4006}, true
	}
	return ports{}, false
}

// MemberName is what etcd calls a manifest's member of a cluster.
func MemberName(cluster, member string) string {
	if cluster == "main" {
		return "etcd-" + member
	}
	return "etcd-" + cluster + "-" + member
}

// splitMemberName undoes [MemberName]. A name of another form is returned whole,
// with no cluster.
func splitMemberName(name string) (cluster, member string) {
	for _, cluster := range slices.Backward(clusterNames()) { // main's prefix starts all the others
		if member, ok := strings.CutPrefix(name, MemberName(cluster, "")); ok {
			return cluster, member
		}
	}
	return "", name
}

// internalDomain stands between a member's name and the kops cluster's in the
// host of every member URL.
const internalDomain = ".internal."

// splitHost returns the member and the kops cluster that a host name stands for.
func splitHost(host string) (member, owner string, ok bool) {
	return strings.Cut(strings.ToLower(host), internalDomain)
}

// namesByVolume reports whether etcd-manager names members after cloud volume
// IDs, which no manifest holds.
func (m *Manifest) namesByVolume() bool {
	switch m.cloud {
	case "hetzner", "linode", "scaleway", "digitalocean", "do":
		return true
	}
	return false
}

// groupLabel holds a Node's instance group.
const groupLabel = "kops.k8s.io/instancegroup"

// clusterLabel holds the kops cluster of an InstanceGroup or an SSHCredential.
const clusterLabel = "kops.k8s.io/cluster"
