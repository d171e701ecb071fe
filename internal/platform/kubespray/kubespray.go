// Package kubespray reads the etcd that kubespray runs as a service of its hosts,
// and takes its machines from Ansible's inventory.
package kubespray

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

const (
	mainFile   = "/etc/etcd.env"
	eventsFile = "/etc/etcd-events.env"
	certDir    = "/etc/ssl/etcd/ssl"
	// staticPod shows that etcd has been handed to kubeadm, whatever files are left.
	staticPod = "/etc/kubernetes/manifests/etcd.yaml"
)

// EventsPort is where the events cluster serves clients, if there is one.
const EventsPort = 2383

// Members are named etcdN by their host's position in a group. Positions shift when
// a host is dropped, so a name says nothing of the machine.
var (
	mainSpec = membership.ClusterSpec{
		Name: membership.MainCluster, ClientScheme: "https", ClientPort: 2379, Naming: membership.Naming{ByAddress: true},
	}
	eventsSpec = membership.ClusterSpec{
		Name: "events", ClientScheme: "https", ClientPort: EventsPort, Naming: membership.Naming{ByAddress: true, Suffix: "-events"},
	}
)

// Detect returns the file that shows root to be one of kubespray's etcd hosts, or "".
func Detect(root layout.Root) string {
	s, err := root.ReadEtcdSettingsFile(mainFile)
	ours := s.Settings["initial-cluster-token"] == "k8s_etcd" || errors.Is(err, fs.ErrPermission) && root.Has(certDir)
	if !ours || root.IsFile(staticPod) {
		return ""
	}
	return mainFile
}

// ReadHost reads the layout from the files of a host that Detect knew.
func ReadHost(root layout.Root) (layout.Layout, error) {
	l := base()
	for _, c := range []struct {
		file string
		spec membership.ClusterSpec
	}{{mainFile, mainSpec}, {eventsFile, eventsSpec}} {
		if !root.Has(c.file) {
			continue
		}
		service, err := root.ReadEtcdSettingsFile(c.file)
		if err != nil {
			return l, err
		}
		cluster, err := service.Cluster(c.spec.Name)
		if err != nil {
			return l, err
		}
		cluster.Spec.Naming = c.spec.Naming
		if c.file == mainFile {
			// The name in the file may be one that another host's member still has.
			l.SelfName, l.Platform.DataDir = service.Settings.Peer().Host, service.DataDir()
		} else if cluster.NoCredentials != nil {
			cluster.Credentials, cluster.NoCredentials = l.Clusters[0].Credentials, l.Clusters[0].NoCredentials
		}
		self, err := service.Self()
		if err != nil {
			return l, err
		}
		l.Clusters, l.SelfPeerURLs = append(l.Clusters, cluster), append(l.SelfPeerURLs, self.PeerURLs...)
	}
	return l, nil
}

// Elsewhere is the usual layout, for a machine that runs no etcd. If that is a
// control-plane host, evidence is the client certificate that it has.
func Elsewhere(root layout.Root) (l layout.Layout, evidence string) {
	credentials := layout.Credentials{CA: certDir + "/ca.pem", Cert: certDir + "/admin-HOST.pem", Key: certDir + "/admin-HOST-key.pem"}
	names, _ := root.Files(certDir) // without them, the operator is told what to fetch
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "node-") && strings.HasSuffix(name, "-key.pem") }); i >= 0 {
		credentials.Key = certDir + "/" + names[i]
		credentials.Cert = strings.TrimSuffix(credentials.Key, "-key.pem") + ".pem"
		evidence = credentials.Cert
	}
	l = base()
	l.Clusters = []layout.Cluster{{Spec: mainSpec, Credentials: credentials}}
	return l, evidence
}

// AddEvents adds the events cluster, on the main one's hosts and with its certificates.
func AddEvents(l *layout.Layout) {
	events := layout.Endpoint{Scheme: eventsSpec.ClientScheme, Port: EventsPort}
	l.Clusters = append(l.Clusters, layout.Cluster{Spec: eventsSpec, Credentials: l.Clusters[0].Credentials, Endpoints: events.OnHosts(l.Clusters[0].Endpoints)})
}

func base() layout.Layout {
	return layout.Layout{DefaultCluster: membership.MainCluster, Platform: membership.Platform{
		DataDir: "/var/lib/etcd",
		JoinAdvice: "The next run of cluster.yml adds every host of group etcd that has no member, as a voter. " +
			"If this one is to stay out, take it out of that group. If not, first stop its etcd and move its old data aside",
		Aftercare: "Take the host out of group etcd in the Ansible inventory, or the next run of cluster.yml adds it again, as a voter. " +
			"On the host, disable the units etcd and etcd-events. Take it out of every API server's --etcd-servers and --etcd-servers-overrides.",
	}}
}
