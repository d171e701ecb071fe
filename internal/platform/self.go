package platform

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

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
	if p, evidence, err := detect("", root); err == nil {
		l, err := p.ReadHost(root)
		if self := (membership.Self{Name: l.SelfName, PeerURLs: l.SelfPeerURLs}); err != nil || self.Known() {
			return self, evidence, err
		}
	}

	switch processes := etcdProcesses(root); len(processes) {
	case 0:
	case 1:
		settings, err := processSettings(root, processes[0])
		return selfOf(settings, "the running etcd, process "+path.Base(processes[0]), err)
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

// etcdProcesses returns the /proc directories of the etcd processes on the host's
// own network. One in a Pod with a network of its own is some workload's.
func etcdProcesses(root layout.Root) []string {
	proc := root.Path("/proc")
	ours, _ := os.Readlink(proc + "/self/ns/net") // unreadable, it matches only what is unreadable too
	entries, _ := os.ReadDir(proc)                // macOS has none
	var found []string
	for _, entry := range entries {
		dir := filepath.Join(proc, entry.Name())
		// A process may end, or be another user's, at any point.
		if name, _ := os.ReadFile(dir + "/comm"); string(name) == "etcd\n" {
			if network, _ := os.Readlink(dir + "/ns/net"); network == ours {
				found = append(found, dir)
			}
		}
	}
	return found
}

func processSettings(root layout.Root, dir string) (layout.Settings, error) {
	environ, err := os.ReadFile(dir + "/environ")
	if err != nil {
		return nil, err
	}
	cmdline, err := os.ReadFile(dir + "/cmdline")
	if err != nil {
		return nil, err
	}
	settings := layout.Settings{}
	for variable := range strings.SplitSeq(string(environ), "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		settings.SetVariable(name, value)
	}
	settings.SetFlags(strings.Split(string(cmdline), "\x00"))
	config := settings["config-file"]
	if config == "" {
		return settings, nil
	}
	if !path.IsAbs(config) {
		cwd, err := os.Readlink(dir + "/cwd")
		if err != nil {
			return nil, err
		}
		config = path.Join(cwd, config)
	}
	file, err := root.Read(config)
	if err != nil {
		return nil, err
	}
	return layout.ReadEtcdConfig(file)
}
