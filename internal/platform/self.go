package platform

import (
	"fmt"
	"path"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// settingsFiles are where packages and installers keep etcd's settings.
var settingsFiles = []string{
	"/etc/default/etcd", "/etc/etcd/etcd.conf", "/etc/etcd/etcd.env", "/etc/etcd.env",
	"/etc/etcd/etcd.conf.yml", "/etc/etcd/etcd.conf.yaml", "/etc/etcd/etcd.yml", "/etc/etcd/etcd.yaml",
}

// OwnMember finds a host's member, and says where: in a platform's files, in the
// one etcd that runs there, or in the usual settings files. It returns the zero
// Self if none of them tells.
func OwnMember(rootDir string) (self membership.Self, source string, err error) {
	root := layout.Root(rootDir)
	p, evidence, _ := detect("", root) // on a host of no platform, the rest may tell
	if reader, ok := p.Provider.(layout.Reader); ok {
		l, err := reader.ReadHost(root)
		if self := (membership.Self{Name: l.SelfName, PeerURLs: l.SelfPeerURLs}); err != nil || self.Known() {
			return self, evidence, err
		}
	}

	// An etcd in a Pod with a network of its own is some workload's.
	processes := slices.DeleteFunc(root.Processes("etcd"), func(p procfs.Proc) bool { return !root.OnOurNetwork(p) })
	switch len(processes) {
	case 0:
	case 1:
		settings, err := root.ProcessSettings(processes[0])
		return selfOf(settings, fmt.Sprintf("the running etcd, process %d", processes[0].PID), err)
	default:
		return self, "", nil // nothing says which of them is meant
	}
	for _, name := range settingsFiles {
		if root.Has(name) {
			settings, err := readSettings(root, name)
			if self, source, err := selfOf(settings, root.Path(name), err); err != nil || self.Known() {
				return self, source, err
			}
		}
	}
	return self, "", nil
}

func selfOf(settings layout.Settings, source string, err error) (membership.Self, string, error) {
	if err != nil {
		return membership.Self{}, source, err
	}
	urls, err := settings.URLs("initial-advertise-peer-urls")
	if err != nil {
		return membership.Self{}, source, fmt.Errorf("%s: %w", source, err)
	}
	return membership.Self{Name: settings["name"], PeerURLs: urls}, source, nil
}

func readSettings(root layout.Root, name string) (layout.Settings, error) {
	file, err := root.Read(name)
	if err != nil {
		return nil, err
	}
	if ext := path.Ext(name); ext == ".yml" || ext == ".yaml" {
		return layout.ReadEtcdConfig(file)
	}
	return layout.ReadEnvironmentFile(file), nil
}
