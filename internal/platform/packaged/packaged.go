// Package packaged reads an etcd that a package or an operator has set up on a host:
// from its process, or while it is stopped from its unit or settings file.
package packaged

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// UsualPort is where etcdctl looks when it is told nothing.
const UsualPort = 2379

var (
	// ErrNone means that the host has no etcd.
	ErrNone = errors.New("this host has no running etcd, no systemd unit named etcd*, and no settings file such as /etc/default/etcd")
	// ErrSeveral means that nothing says which of the host's is meant.
	ErrSeveral = errors.New("this host has several etcds")
)

// Etcd is a host's etcd.
type Etcd struct {
	layout.EtcdService
	// others are in use too, at other ports.
	others []layout.EtcdService
}

// Find returns the host's only etcd, or of several the one at the usual port.
func Find(root layout.Root) (Etcd, error) {
	all, err := root.RunningEtcds()
	if err != nil {
		return Etcd{}, err
	}
	stopped, unread := root.EtcdUnits()
	if len(stopped) == 0 {
		var err error
		stopped, err = root.EtcdSettingsFiles()
		unread = errors.Join(unread, err)
	}
	running := slices.Clone(all)
	for _, s := range stopped {
		if !slices.ContainsFunc(running, func(p layout.EtcdService) bool { return p.Settings.Peer().Port == s.Settings.Peer().Port }) {
			all = append(all, s)
		}
	}
	// A package's own unit often lies unused beside the one that counts.
	if inUse := seq.Filter(all, setUp); len(inUse) > 0 {
		all = inUse
	} else if unread != nil {
		return Etcd{}, unread
	}

	usual := seq.Filter(all, func(s layout.EtcdService) bool { listens, _ := s.Settings.ListensOn(UsualPort); return listens })
	switch {
	case len(all) == 0:
		return Etcd{}, ErrNone
	case len(all) == 1:
		return Etcd{EtcdService: all[0]}, nil
	case len(usual) == 1:
		return Etcd{usual[0], seq.Filter(all, func(s layout.EtcdService) bool { return s.Source() != usual[0].Source() })}, nil
	}
	return Etcd{}, fmt.Errorf("%w: %s. Choose one with --endpoints", ErrSeveral, seq.Join(all, "; ", describe))
}

func setUp(s layout.EtcdService) bool {
	return s.PID != 0 || s.Settings["initial-advertise-peer-urls"] != ""
}

func describe(s layout.EtcdService) string {
	return fmt.Sprintf("%s (%s)", s.Settings.ClientListeners(), s.Source())
}

// Member is the host's own member. It is unknown beside another etcd that runs, whose
// member would stay behind when the machine leaves.
func (e Etcd) Member() (membership.Self, error) {
	if slices.ContainsFunc(e.others, func(s layout.EtcdService) bool { return s.PID != 0 }) {
		return membership.Self{}, nil
	}
	return e.Self()
}

// Layout is the etcd's cluster. Nothing on the host lists its machines.
func (e Etcd) Layout() (layout.Layout, error) {
	cluster, err := e.Cluster(membership.MainCluster)
	if err != nil {
		return layout.Layout{}, err
	}
	self, err := e.Member()
	l := layout.Layout{
		Clusters: []layout.Cluster{cluster}, SelfName: self.Name, SelfPeerURLs: self.PeerURLs,
		Platform: membership.Platform{QuorateAdds: true},
	}
	// A directory that is named after the member has another name on each host.
	if dir := e.DataDir(); e.Settings.Name() == "default" || !strings.Contains(path.Base(dir), e.Settings.Name()) {
		l.Platform.DataDir = dir
	}
	for _, other := range e.others {
		l.Notes = append(l.Notes, "Not covered: the etcd at "+describe(other)+". Check it with --endpoints, or list both clusters in an inventory file")
	}
	return l, err
}
