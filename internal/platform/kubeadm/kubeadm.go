// Package kubeadm reads a kubeadm control plane from a host's static pod
// manifests, or from the API server's copies of them.
package kubeadm

import (
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// kubeadm's defaults.
const (
	clientPort = 2379
	peerPort   = 2380
	apiPort    = 6443
	dataDir    = "/var/lib/etcd"
	etcdPKI    = "/etc/kubernetes/pki/etcd"
)

// Reader is kubeadm as a [layout.Reader].
type Reader struct{}

// stacked is the layout of a default control plane, where each Node runs etcd.
func stacked() layout.Layout {
	return layout.Layout{
		Clusters: []layout.Cluster{{
			Spec:        membership.ClusterSpec{Name: membership.MainCluster, ClientScheme: "https", ClientPort: clientPort},
			Credentials: healthcheckClient(etcdPKI+"/ca.crt", etcdPKI),
			Pod:         layout.StaticEtcdPod,
		}},
		Platform: membership.Platform{
			JoinAdvice: "Run `kubeadm reset` on the machine if it held a member before, then `kubeadm join --control-plane`",
			Aftercare:  "Run `kubeadm reset` on the host, where etcd restarts in a loop until then, and delete its Node.",
			DataDir:    dataDir,
		},
		Machines: machinesOf(nil),
		// It is the only cluster that kubeadm manages.
		DefaultCluster: membership.MainCluster,
	}
}

// external is the layout of an etcd that kubeadm only knows the way to.
func external(endpoints []string, credentials layout.Credentials) layout.Layout {
	cluster := layout.Cluster{Spec: membership.ClusterSpec{Name: membership.MainCluster}, Credentials: credentials}
	serveAt(&cluster, endpoints)
	return layout.Layout{Clusters: []layout.Cluster{cluster}, DefaultCluster: membership.MainCluster, Platform: membership.Platform{
		QuorateAdds: true,
		Aftercare:   "Stop etcd on the host, and take the host out of every API server's --etcd-servers.",
	}}
}

// serveAt sets a cluster's endpoints, of which there is at least one, and takes
// the first as the pattern for every member.
func serveAt(cluster *layout.Cluster, endpoints []string) layout.Endpoint {
	first, _ := layout.ParseEndpoint(endpoints[0])
	cluster.Endpoints = endpoints
	cluster.Spec.ClientScheme, cluster.Spec.ClientPort = first.Scheme, first.Port
	if first.Scheme == "http" {
		cluster.Credentials = layout.Credentials{}
	}
	return first
}

func healthcheckClient(ca, dir string) layout.Credentials {
	return layout.Credentials{CA: ca, Cert: dir + "/healthcheck-client.crt", Key: dir + "/healthcheck-client.key"}
}

// etcdClient returns the credentials with which an API server reaches etcd.
func (p process) etcdClient() layout.Credentials {
	return layout.Credentials{CA: p.hostPath("etcd-cafile"), Cert: p.hostPath("etcd-certfile"), Key: p.hostPath("etcd-keyfile")}
}
