package rancher

import (
	"path"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Service is the systemd service of a server that holds a member.
type Service struct {
	// Unit lacks ".service".
	Unit string
	// Settings are those that the supervisor last gave its etcd.
	Settings layout.Settings
	// KillAll, if set, is the program that ends an etcd which has outlived the
	// service, and Env is what that needs.
	KillAll string
	Env     []string
}

// ReadService returns the zero Service for a host that has no such server.
func (p Distribution) ReadService(root layout.Root) (Service, error) {
	s, err := p.readServer(root)
	if s.service.File == "" || !s.hasEtcdData(root) {
		return Service{}, err
	}
	l, err := s.readMember(root)
	if err != nil {
		return Service{}, err
	}
	service := Service{Unit: s.service.Name, Settings: layout.Settings{"name": l.SelfName, "data-dir": s.etcdDir()}}
	if len(l.SelfPeerURLs) > 0 {
		service.Settings["initial-advertise-peer-urls"] = l.SelfPeerURLs[0]
	}
	service.Settings["advertise-client-urls"] = l.Clusters[0].Endpoints[0]
	if p == RKE2 {
		service.KillAll, service.Env = s.killAll(), []string{s.variable("DATA_DIR") + "=" + s.dataDir()}
	}
	return service, nil
}

func (s server) killAll() string { return path.Join(path.Dir(s.program), "rke2-killall.sh") }
