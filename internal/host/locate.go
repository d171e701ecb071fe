package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// A target says which etcd a call is about, and on which machine it should be.
type target struct {
	Machine, Cluster string
	Addresses        []string
	// ClientPort tells the clusters of one machine apart. It is zero if unknown.
	ClientPort int
	// PeerURL is set for a machine that may share its address.
	PeerURL string
	// DataDir is set if hooks run the etcd, so that there is none to look for.
	DataDir string
	// Remote is set if ssh chose the machine, which must then prove that it is the one.
	Remote bool
	// OnlyRestarts is [Fleet.OnlyRestarts].
	OnlyRestarts bool
}

// locate finds the target's etcd on the machine whose files are at root.
func locate(ctx context.Context, root layout.Root, t target) (*instance, error) {
	var all []*instance
	var unread error
	if t.DataDir != "" {
		all = []*instance{{supervisor: byHooks{}, kind: membership.InventoryHooks, dataDir: root.Path(t.DataDir)}}
	} else {
		for _, find := range []func(layout.Root) ([]*instance, error){findPlatformServices, findStaticPods, findUnits} {
			found, err := find(root)
			all, unread = append(all, found...), errors.Join(unread, err)
		}
	}
	if err := t.checkMachine(ctx, all); err != nil {
		return nil, err
	}
	e, err := t.pick(all)
	// What could not be read may be the one that is meant.
	if unread != nil && (errors.Is(err, ErrNoEtcd) || err == nil && !t.advertisedBy(e)) {
		return nil, fmt.Errorf("its etcd settings cannot be read: %w", unread)
	} else if err != nil {
		return nil, err
	}
	e.root, e.target = root, t
	return e, nil
}

var errWrongMachine = errors.New("ssh led to")

// checkMachine catches an sshHost or an ssh configuration that leads elsewhere. Behind
// NAT a machine lacks its address, but its etcd advertises it.
func (t target) checkMachine(ctx context.Context, all []*instance) error {
	if !t.Remote || slices.ContainsFunc(all, func(e *instance) bool { return t.advertisedBy(e) && !e.settings.Peer().Loopback() }) {
		return nil
	}
	hostname, _ := os.Hostname() // without one, the addresses must do
	short, _, _ := strings.Cut(hostname, ".")
	named := strings.EqualFold(hostname, t.Machine) || strings.EqualFold(short, t.Machine)
	if len(t.Addresses) > 0 {
		// Debian gives a machine's own name a loopback address.
		own, loopback := isOwn(ctx, t.Addresses[0])
		if own && (!loopback || named || !membership.IsLocalHost(t.Addresses[0]) && net.ParseIP(t.Addresses[0]) == nil) {
			return nil
		}
	}
	if named && t.DataDir != "" {
		return nil
	}
	return fmt.Errorf("%w %s, which is not %s: it does not have the address %s, and no etcd there advertises it. Check sshHost and your ssh configuration",
		errWrongMachine, hostname, t.Machine, strings.Join(t.Addresses, " or "))
}

func (t target) advertisedBy(e *instance) bool {
	return slices.ContainsFunc(t.Addresses, func(address string) bool {
		want := membership.ParseAddress(layout.Endpoint{Scheme: "http", Host: address, Port: 1}.String()).Host
		return slices.ContainsFunc(e.peerURLs(), func(url string) bool { return membership.ParseAddress(url).Host == want })
	})
}

// serves reports whether e is at the target's ports. Being the machine's only etcd is
// not enough: it may be another cluster's.
func (t target) serves(e *instance) bool {
	if t.DataDir != "" {
		return true
	}
	if t.PeerURL != "" && membership.ParseAddress(t.PeerURL).Port != e.settings.Peer().Port && len(e.peerURLs()) > 0 {
		return false
	}
	return t.ClientPort == 0 || slices.Contains(e.clientPorts(), t.ClientPort)
}

func (t target) pick(all []*instance) (*instance, error) {
	found := seq.Filter(all, t.serves)
	// A package's own unit often lies unused beside the one that counts. Which of them runs
	// is no guide: after a stop, the same one must be found again.
	for _, better := range []func(*instance) bool{
		t.advertisedBy,
		func(e *instance) bool { return !e.settings.Peer().Localhost() },
	} {
		if len(found) > 1 {
			if kept := seq.Filter(found, better); len(kept) > 0 {
				found = kept
			}
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fmt.Errorf("each of %s may be its etcd of %s. Take away what is not in use", list(found), t.Cluster)
	case len(all) > 0:
		return nil, fmt.Errorf("%w for %s, whose clients use port %d. It has only %s", ErrNoEtcd, t.Cluster, t.ClientPort, list(all))
	}
	return nil, fmt.Errorf("%w: it has no static Pod for etcd, no systemd unit named etcd*, and no k3s or RKE2 server. Set etcd up, or give the inventory hooks", ErrNoEtcd)
}

func list(instances []*instance) string {
	return strings.Join(seq.Map(instances, func(e *instance) string {
		return fmt.Sprintf("%s (port %d)", e.unit, cmp.Or(e.clientPorts()...))
	}), ", ")
}
