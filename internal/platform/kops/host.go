package kops

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

const (
	manifestDir = "/etc/kubernetes/manifests"
	apiPort     = 443
)

// managerManifest is the static Pod of one cluster's manager.
type managerManifest struct{ path, cluster, group string }

// managerManifests finds etcd-CLUSTER-GROUP.manifest, and the names of older kops.
func managerManifests(root layout.Root) ([]managerManifest, error) {
	entries, err := os.ReadDir(root.Path(manifestDir))
	var found []managerManifest
	for _, cluster := range clusterNames() {
		for _, entry := range entries {
			name, ok := strings.CutSuffix(entry.Name(), ".manifest")
			if name == "etcd" {
				name = "etcd-main"
			}
			if group, matches := strings.CutPrefix(name+"-", "etcd-"+cluster+"-"); ok && matches {
				found = append(found, managerManifest{path.Join(manifestDir, entry.Name()), cluster, strings.TrimSuffix(group, "-")})
				break
			}
		}
	}
	return found, err
}

// Detect implements [layout.Reader]. The keys stay on a host whose operator
// has moved the manifests away to stop its managers.
func (Reader) Detect(root layout.Root) string {
	if manifests, _ := managerManifests(root); len(manifests) > 0 { // ReadHost reports the error
		return manifests[0].path
	}
	if _, err := os.Stat(root.Path(keyDir("main"))); err == nil {
		return keyDir("main")
	}
	return ""
}

func keyDir(cluster string) string { return "/etc/kubernetes/pki/etcd-manager-" + cluster }

// ReadHost implements [layout.Reader].
func (Reader) ReadHost(root layout.Root) (layout.Layout, error) {
	manifests, err := managerManifests(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return layout.Layout{}, err
	}
	s := &site{root: root, onHost: true}
	var group string
	for _, cluster := range clusterNames() {
		switch manifest := find(manifests, func(m managerManifest) bool { return m.cluster == cluster }); {
		case manifest.path != "":
			file, err := root.Read(manifest.path)
			if err != nil {
				return layout.Layout{}, err
			}
			s.managers, group = append(s.managers, readManager(cluster, string(file.Data))), manifest.group
		case root.Has(keyDir(cluster)):
			s.managers = append(s.managers, readManager(cluster, ""))
		}
	}
	hosts := s.readHosts()

	l := s.layout()
	l.APIPort = apiPort
	// The kubelet's own identity may list neither other Nodes nor their Pods.
	l.Kubeconfigs = []string{"/var/lib/kops/kubeconfig", "/var/lib/kube-scheduler/kubeconfig", "/var/lib/kube-controller-manager/kubeconfig", "/var/lib/kubelet/kubeconfig"}
	l.SelfName = group
	own := s.ownHosts(hosts)
	if len(own) > 0 {
		l.SelfName = own[0].member()
	}
	for i, m := range s.managers {
		var all []string
		for _, h := range hosts {
			if h.cluster == m.cluster {
				all = append(all, m.clientURL(h.name))
			}
		}
		c := &l.Clusters[i]
		c.Fallbacks = func() []string { return all }
		for _, h := range own {
			// A name that does not tell its cluster is a volume's, and is listed in one only.
			if h.cluster == m.cluster || h.cluster == "" {
				l.SelfPeerURLs = append(l.SelfPeerURLs, m.peerURL(h.name))
			}
		}
		switch self := find(own, func(h hostEntry) bool { return h.cluster == m.cluster }); {
		case root == "", len(all) == 0:
			// Remedies give this to etcdctl, which can resolve no member's name.
			c.Endpoints = []string{m.clientURL("127.0.0.1")}
		case self.address != "":
			c.Endpoints = []string{m.clientURL(self.name)}
		default:
			c.Endpoints = all[:1]
		}
	}
	return l, nil
}
