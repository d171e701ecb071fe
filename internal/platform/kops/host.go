package kops

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path"
	"slices"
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

// Detect implements [layout.Provider]. The keys stay on a host whose operator
// has moved the manifests away to stop its managers.
func (Provider) Detect(root layout.Root) string {
	if manifests, _ := managerManifests(root); len(manifests) > 0 { // ReadHost reports the error
		return manifests[0].path
	}
	if _, err := os.Stat(root.Path(keyDir("main"))); err == nil {
		return keyDir("main")
	}
	return ""
}

func keyDir(cluster string) string { return "/etc/kubernetes/pki/etcd-manager-" + cluster }

// ReadHost implements [layout.Provider].
func (Provider) ReadHost(root layout.Root) (layout.Layout, error) {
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
	hosts, err := s.readHosts()
	if err != nil {
		return layout.Layout{}, err
	}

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
		switch self := find(own, func(h hostEntry) bool { return h.cluster == m.cluster }); {
		case self.name != "":
			c.Endpoints = []string{m.clientURL(self.name)}
			l.SelfPeerURLs = append(l.SelfPeerURLs, m.peerURL(self.name))
		case len(all) > 0:
			c.Endpoints = all[:1]
		default:
			c.Endpoints = []string{m.clientURL("127.0.0.1")}
		}
	}
	return l, nil
}

// ownHosts returns the entries of this host's members. A member's identity is on
// its volume, so the instance group does not tell.
func (s *site) ownHosts(hosts []hostEntry) []hostEntry {
	mounted := s.mountedMembers()
	isOwn := func(h hostEntry) bool { return slices.Contains(mounted, h.member()) }
	if len(mounted) == 0 && s.root == "" {
		addresses, _ := net.InterfaceAddrs() // without them the host is just not identified
		isOwn = func(h hostEntry) bool {
			return slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), h.address+"/") })
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h hostEntry) bool { return !isOwn(h) })
}

// mountedMembers returns the names in the server certificates on the host's volumes.
func (s *site) mountedMembers() []string {
	var names []string
	mnt := os.DirFS(s.root.Path("/mnt"))
	for _, volumes := range []string{"*", "disks/*"} {
		files, _ := fs.Glob(mnt, volumes+"/pki/*/clients/server.crt") // the pattern is well formed
		for _, file := range files {
			data, _ := fs.ReadFile(mnt, file) // what cannot be read holds no certificate
			if block, _ := pem.Decode(data); block != nil {
				if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
					names = append(names, strings.ToLower(cert.Subject.CommonName))
				}
			}
		}
	}
	return names
}
