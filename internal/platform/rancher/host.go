package rancher

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Detect implements [layout.Reader].
func (p Distribution) Detect(root layout.Root) string {
	s, err := p.readServer(root)
	if evidence := s.evidence(root); evidence != "" {
		return evidence
	}
	// The file that could not be read may be the one that moves the data directory.
	switch {
	case (err != nil || s.unread != nil) && s.program != "" && s.service.Enabled(root):
		return s.service.File
	case err != nil && !errors.Is(err, fs.ErrPermission): // as any user on an agent is told
		return s.configFile
	}
	return ""
}

// ReadHost implements [layout.Reader].
func (p Distribution) ReadHost(root layout.Root) (layout.Layout, error) {
	s, err := p.readServer(root)
	if err == nil && s.evidence(root) == "" {
		err = s.unread
	}
	if err != nil {
		return layout.Layout{}, err
	}
	l, err := s.readDatastore(root)
	l.Kubeconfigs = []string{fmt.Sprintf("/etc/rancher/%s/%[1]s.yaml", p), s.dir() + "/cred/admin.kubeconfig"}
	l.APIPort = s.apiPort()
	if s.unread != nil {
		l.Unread(fmt.Sprintf("The options of %s are not all known, and its data is assumed to be in %s", s.service.Name, s.dataDir()), s.unread)
	}
	for _, arg := range s.values("kube-apiserver-arg") {
		if strings.HasPrefix(strings.TrimLeft(arg.Text, "-"), "etcd-servers-overrides") {
			l.Notes = append(l.Notes, "Not covered: the etcd that etcd-servers-overrides names in "+arg.File+". Check it separately, with --endpoints")
		}
	}
	return l, err
}

// readMember reads a server of a control plane whose etcd is the supervisors' own.
func (s server) readMember(root layout.Root) (layout.Layout, error) {
	l, etcdDir := s.layout(), s.etcdDir()
	if !s.hasEtcdData(root) && !root.Has(etcdDir+"/config") {
		return l, nil // a server without the etcd role: Nodes lead to the members
	}
	name, err := root.Read(etcdDir + "/name")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, err
	}
	l.SelfName = strings.TrimSpace(string(name.Data))

	recordedPeers := func() []string { return root.RecordedPeers(etcdDir) }
	file, err := root.Read(etcdDir + "/config")
	if errors.Is(err, fs.ErrNotExist) {
		own := layout.Endpoint{Scheme: "https", Host: "127.0.0.1", Port: clientPort}
		l.Clusters[0].Endpoints = []string{own.String()}
		l.Clusters[0].Fallbacks = func() []string { return own.OnHosts(recordedPeers()) }
		return l, nil
	} else if err != nil {
		return l, err
	}
	return l, readEtcdConfig(&l, file, recordedPeers)
}

// readEtcdConfig takes the member's URLs from the configuration that the
// supervisor writes for etcd at every start.
func readEtcdConfig(l *layout.Layout, file document.File, recordedPeers func() []string) error {
	settings, err := layout.ReadEtcdConfig(file)
	if err != nil {
		return err
	}
	l.SelfName = cmp.Or(l.SelfName, settings["name"])
	cluster := &l.Clusters[0]
	if cluster.Endpoints, err = settings.URLs("advertise-client-urls"); err != nil {
		return file.Errorf(nil, "%w", err)
	}
	if len(cluster.Endpoints) == 0 {
		return file.Errorf(nil, "etcd has no advertise-client-urls")
	}
	own, _ := layout.ParseEndpoint(cluster.Endpoints[0])
	if l.SelfPeerURLs, err = peerURLs(settings, own.Host); err != nil {
		return file.Errorf(nil, "%w", err)
	}
	cluster.Spec.ClientPort = own.Port
	cluster.Fallbacks = func() []string { return own.OnHosts(slices.Concat(settings.InitialPeers(), recordedPeers())) }
	return nil
}

// peerURLs returns the member's own. Only a cluster's first server is told what to
// advertise, and k3s forgets that when it restarts, so the listeners have to say.
// Just after a reset they are on localhost alone, and say nothing.
func peerURLs(settings layout.Settings, host string) ([]string, error) {
	urls, err := settings.URLs("initial-advertise-peer-urls")
	if err != nil || len(urls) > 0 {
		return urls, err
	}
	listeners, err := settings.URLs("listen-peer-urls")
	for _, raw := range listeners {
		listener, _ := layout.ParseEndpoint(raw)
		if ip, _ := netip.ParseAddr(listener.Host); ip.IsUnspecified() {
			listener.Host = host
		}
		if !listener.Localhost() {
			urls = append(urls, listener.String())
		}
	}
	return urls, err
}
