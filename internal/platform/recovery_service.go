package platform

import (
	"errors"
	"path"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// etcdService is a service that recovered data can be handed to.
type etcdService struct{ layout.EtcdService }

// etcdServices reads a host's etcd units, or without any its settings files.
func etcdServices(root layout.Root) (services []etcdService, err error) {
	add := func(s layout.EtcdService, readErr error) {
		if err = errors.Join(err, readErr); readErr == nil && len(s.Settings) > 0 {
			services = append(services, etcdService{s})
		}
	}
	for _, name := range root.Units("etcd*") {
		add(root.ReadEtcdUnit(name))
	}
	if len(services) > 0 || err != nil {
		return services, err
	}
	for _, name := range settingsFiles {
		if !root.Has(name) {
			continue
		}
		s := layout.EtcdService{Root: root, EnvFile: name}
		if ext := path.Ext(name); ext == ".yml" || ext == ".yaml" {
			s.ConfigFile, s.EnvFile = name, ""
		}
		var readErr error
		// Whatever starts etcd may choose the directory, if this file does not.
		if s.Settings, readErr = readSettings(root, name); readErr != nil || path.IsAbs(s.Settings["data-dir"]) {
			add(s, readErr)
		}
	}
	return services, err
}

// serviceFor picks the service that is to run a recovered directory: the one whose
// data was the source, or else the only one at that peer port. A host can run
// several clusters, and one must not be given another's data.
func serviceFor(services []etcdService, r layout.Recovered) (etcdService, bool) {
	for _, fits := range []func(etcdService) bool{
		func(s etcdService) bool { return s.Root.Holds(s.DataDir(), r.SourceDir) },
		func(s etcdService) bool { return s.Settings.Peer().Port == r.Peer().Port },
	} {
		if found := seq.Filter(services, fits); len(found) == 1 {
			return found[0], true
		}
	}
	return etcdService{}, false
}

// owner is the service's user as chown takes it here, or "" for root.
func (s etcdService) owner() string {
	user := s.Unit.User
	if user == "" || user == "root" {
		return ""
	}
	if s.Root != "" { // whose user names are not this machine's
		passwd, _ := s.Root.Read("/etc/passwd") // without it, chown says what is wrong
		for line := range strings.Lines(string(passwd.Data)) {
			if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == user {
				return fields[2] + ":" + fields[3]
			}
		}
	}
	if strings.Trim(user, "0123456789") == "" {
		return user
	}
	return user + ":"
}
