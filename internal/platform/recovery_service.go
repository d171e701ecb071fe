package platform

import (
	"path"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// etcdService is a service that recovered data can be handed to.
type etcdService struct{ layout.EtcdService }

// etcdServices reads a host's etcd units, or without any its settings files.
func etcdServices(root layout.Root) ([]etcdService, error) {
	found, err := root.EtcdUnits()
	if len(found) == 0 && err == nil {
		found, err = root.EtcdSettingsFiles()
		// Whatever starts etcd may choose the directory, if the file does not.
		found = seq.Filter(found, func(s layout.EtcdService) bool { return path.IsAbs(s.Settings["data-dir"]) })
	}
	return seq.Map(found, func(s layout.EtcdService) etcdService { return etcdService{s} }), err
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
