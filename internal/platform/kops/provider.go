package kops

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Reader is kops as a [layout.Reader].
type Reader struct{}

// Marks implements [layout.Reader].
func (Reader) Marks(node *corev1.Node) bool { return node.Labels[groupLabel] != "" }

// Discover implements [layout.Reader]. The managers' Pods say which etcd
// clusters there are.
func (Reader) Discover(ctx context.Context, api layout.API) (layout.Layout, error) {
	pods, err := managerPods(ctx, api)
	if err != nil {
		return layout.Layout{}, fmt.Errorf("list etcd-manager's Pods: %w", err)
	}
	s := &site{}
	for _, cluster := range clusterNames() {
		if m, ok := managerIn(pods, cluster); ok {
			s.managers = append(s.managers, m)
		}
	}
	if len(s.managers) == 0 {
		s.managers = []manager{readManager("main", ""), readManager("events", "")} // every cluster has these
	}
	return s.layout(), nil
}

func managerPods(ctx context.Context, api layout.API) ([]corev1.Pod, error) {
	apps := seq.Join(clusterNames(), ",", func(cluster string) string { return manager{cluster: cluster}.app() })
	return api.SystemPods(ctx, "k8s-app in ("+apps+")")
}

func (s *site) layout() layout.Layout {
	l := layout.Layout{
		Machines: s.machines,
		Agents:   s.agents,
		Resolve:  s.resolve,
		Platform: membership.Platform{
			EvictsSurplus: true,
			OwnsEtcd:      true,
			ReplaceAdvice: "Remove the member with `quorate remove`. Then delete the machine and its etcd volumes, and let `kops update cluster` create them again",
			JoinAdvice: "etcd-manager adds a machine with empty volumes once there are fewer members than etcdMembers, so remove any stale member. " +
				"A machine whose member was removed never rejoins: delete its group and volumes",
			Aftercare: "Stop the machine next, with `kops delete instancegroup`, and give its etcd-manager 90 seconds to expire. " +
				"Only then start a new machine or shorten etcdMembers. With more managers than etcdMembers, etcd-manager can remove any member.",
			RecoveryAdvice: "restore each etcd cluster with `etcd-manager-ctl --backup-store=URL restore-backup NAME` and restart its managers",
		},
	}
	for _, m := range s.managers {
		l.Clusters = append(l.Clusters, layout.Cluster{
			Spec: membership.ClusterSpec{
				Name: m.cluster, Naming: membership.Naming{Prefix: MemberName(m.cluster, "")},
				ClientScheme: m.scheme, ClientPort: m.ports.client, PeerPort: m.ports.peer,
			},
			Credentials: s.credentials(m),
			// No certificate has its machine's address, and every one has this.
			// Which member answered is told by the IDs in its reply.
			ServerName: "127.0.0.1",
			ClientURLs: m.clientURLs,
			Pod:        func(machine membership.Machine) string { return m.app() + "-" + machine.Name },
		})
	}
	return l
}

// credentials returns the first set of files that the host has, or the usual one.
func (s *site) credentials(m manager) layout.Credentials {
	if m.scheme == "http" {
		return layout.Credentials{}
	}
	client := func(dir, name string) layout.Credentials {
		return layout.Credentials{CA: dir + "/etcd-ca.crt", Cert: dir + "/" + name + ".crt", Key: dir + "/" + name + ".key"}
	}
	sets := []layout.Credentials{client("/srv/kubernetes/kube-apiserver", "etcd-client"), client("/etc/kubernetes/pki/kube-apiserver", "etcd-client")}
	if m.cluster == "cilium" { // it has a CA of its own
		sets = []layout.Credentials{client("/etc/kubernetes/pki/cilium", "etcd-client-cilium")}
	}
	// etcd takes its CA's own certificate as a client's, and every manager has it.
	ca := keyDir(m.cluster) + "/etcd-clients-ca"
	sets = append(sets, layout.Credentials{CA: ca + ".crt", Cert: ca + ".crt", Key: ca + ".key"})
	return cmp.Or(find(sets, func(c layout.Credentials) bool { return s.onHost && s.root.Has(c.Key) }), sets[0])
}
