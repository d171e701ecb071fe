package platform

import (
	"cmp"
	"errors"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/packaged"
)

// OwnMember finds a host's member, and says where: in a platform's files, or in the
// settings of its etcd. It returns the zero Self if none of them tells.
func OwnMember(rootDir string) (self membership.Self, source string, err error) {
	root := layout.Root(rootDir)
	p, evidence, _ := detect("", root) // on a host of no platform, the rest may tell
	if reader, ok := p.Provider.(hostReader); ok {
		l, err := reader.ReadHost(root)
		if self := (membership.Self{Name: l.SelfName, PeerURLs: l.SelfPeerURLs}); err != nil || self.Known() {
			return self, evidence, err
		}
	}
	etcd, err := packaged.Find(root)
	if errors.Is(err, packaged.ErrNone) || errors.Is(err, packaged.ErrSeveral) {
		return self, "", nil
	}
	self, selfErr := etcd.Member()
	return self, etcd.Source(), cmp.Or(err, selfErr)
}

type hostReader interface {
	ReadHost(root layout.Root) (layout.Layout, error)
}
