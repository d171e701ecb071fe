package rancher

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Detect implements [layout.Provider]. Agents have no server directory.
func (p Provider) Detect(root layout.Root) string {
	dataDir, _ := p.dataDir(root) // ReadHost reports it, if this is a server
	return root.First(dataDir+"/server/db/etcd", dataDir+"/server/tls/etcd")
}

// ReadHost implements [layout.Provider].
func (p Provider) ReadHost(root layout.Root) (layout.Layout, error) {
	dataDir, err := p.dataDir(root)
	if err != nil {
		return layout.Layout{}, err
	}
	server := dataDir + "/server"
	l := p.layout(server)
	l.Kubeconfigs = []string{fmt.Sprintf("/etc/rancher/%s/%[1]s.yaml", p), server + "/cred/admin.kubeconfig"}
	l.APIPort = apiPort

	etcdDir := server + "/db/etcd"
	name, err := root.Read(etcdDir + "/name")
	switch {
	case errors.Is(err, fs.ErrNotExist) && root.Has(server+"/db/state.db"):
		return l, fmt.Errorf("this %s server keeps its state in SQLite (%s/db/state.db), so there is no etcd to manage", p, server)
	case errors.Is(err, fs.ErrNotExist):
		return l, nil // a server without the etcd role: Nodes lead to the members
	case err != nil:
		return l, err
	}
	l.SelfName = strings.TrimSpace(string(name.Data))

	file, err := root.Read(etcdDir + "/config")
	if errors.Is(err, fs.ErrNotExist) {
		l.Clusters[0].Endpoints = []string{fmt.Sprintf("https://127.0.0.1:%d", clientPort)}
		return l, nil
	} else if err != nil {
		return l, err
	}
	return l, readEtcdConfig(&l, file, func() []string { return root.RecordedPeers(etcdDir) })
}

// readEtcdConfig takes the member's URLs from the configuration that the
// supervisor writes for etcd at every start.
func readEtcdConfig(l *layout.Layout, file document.File, recordedPeers func() []string) error {
	settings, err := layout.ReadEtcdConfig(file)
	if err != nil {
		return err
	}
	cluster := &l.Clusters[0]
	if cluster.Endpoints, err = settings.URLs("advertise-client-urls"); err != nil {
		return file.Errorf(nil, "%w", err)
	}
	if l.SelfPeerURLs, err = settings.URLs("initial-advertise-peer-urls"); err != nil {
		return file.Errorf(nil, "%w", err)
	}
	if len(cluster.Endpoints) == 0 {
		return file.Errorf(nil, "etcd has no advertise-client-urls")
	}
	own, _ := layout.ParseEndpoint(cluster.Endpoints[0])
	cluster.Spec.ClientPort = own.Port
	cluster.Fallbacks = func() []string { return own.OnHosts(slices.Concat(settings.InitialPeers(), recordedPeers())) }
	return nil
}

// dataDir returns the data-dir of config.yaml and its drop-ins, of which the
// last counts. Beside an error it returns its best guess.
func (p Provider) dataDir(root layout.Root) (string, error) {
	main := "/etc/rancher/" + string(p) + "/config.yaml"
	files := []string{main}
	dropIns, _ := os.ReadDir(root.Path(main + ".d")) // most hosts have none
	for _, entry := range dropIns {
		if ext := strings.ToLower(path.Ext(entry.Name())); !entry.IsDir() && (ext == ".yaml" || ext == ".yml") {
			files = append(files, main+".d/"+entry.Name())
		}
	}
	dir := p.defaultDataDir()
	for _, name := range files {
		file, err := root.Read(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return dir, err
		}
		documents, err := file.YAML()
		if err != nil {
			return dir, err
		}
		for _, doc := range documents {
			dir = cmp.Or(document.Text(doc, "data-dir"), document.Text(doc, "d"), dir)
		}
	}
	return path.Join("/", dir), nil
}
