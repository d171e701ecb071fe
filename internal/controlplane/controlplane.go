// Package controlplane ties an inventory to the connections that reach its etcd
// clusters. Every source of machines ends in a [ControlPlane], and the command
// line, the controller and package quorate open it in the same way.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/history"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// ControlPlane is everything needed to observe and change one control plane.
type ControlPlane struct {
	// Description says what was detected and from where, if anything was.
	Description string
	// Plain is set if that was only an etcd, which an inventory file can describe whole.
	Plain bool
	// Inventory is called in every round.
	Inventory func(context.Context) (membership.Inventory, error)
	// Connections has one entry for each cluster of the inventory.
	Connections []etcdadmin.Config
	// Specs are the inventory's clusters, which are known without listing its machines.
	Specs []membership.ClusterSpec
	// DefaultCluster, if set, is the one that a command for one cluster means.
	DefaultCluster string
	// Hooks are those that the inventory's Platform announces.
	Hooks inventory.Hooks
	// SSH is nil unless other machines may be reached with ssh.
	SSH *inventory.SSH
	// Self is this machine's member, if this machine has etcd settings.
	Self *membership.Self
	// NoShell, if set, says why quorate can run on none of the machines.
	NoShell string
	// Invocation is how the operator reaches the control plane, for remedies.
	Invocation shell.Invocation
	// Notes, if set, returns what the operator should know of how the clusters
	// were reached, such as through a tunnel.
	Notes func() []string
	// AnnounceRemoval, if set, writes a Kubernetes Event about a machine, which may be
	// nil. It may be called from any goroutine.
	AnnounceRemoval func(ctx context.Context, machine *membership.Machine, message string) error
}

// Amend has every inventory pass through change, which may reject it.
func (cp *ControlPlane) Amend(change func(*membership.Inventory) error) {
	list := cp.Inventory
	cp.Inventory = func(ctx context.Context) (membership.Inventory, error) {
		inv, err := list(ctx)
		if err == nil {
			err = change(&inv)
		}
		return inv, err
	}
}

// PinnedTo returns a copy for a session that goes on from another's view. It accepts
// only the clusters that the view has, and finds them even if the endpoints have left.
func (cp ControlPlane) PinnedTo(view *membership.View) *ControlPlane {
	cp.Connections = slices.Clone(cp.Connections)
	for i, conn := range cp.Connections {
		cp.Connections[i].Members = nil
		for _, m := range view.Cluster(conn.Cluster).Members {
			cp.Connections[i].Members = append(cp.Connections[i].Members, m.Member)
		}
	}
	cp.Amend(func(inv *membership.Inventory) error {
		inv.Clusters = slices.Clone(inv.Clusters)
		for i, spec := range inv.Clusters {
			inv.Clusters[i].ID = cmp.Or(spec.ID, view.Cluster(spec.Name).ID)
		}
		return nil
	})
	return &cp
}

// ClusterNames lists the control plane's etcd clusters.
func (cp *ControlPlane) ClusterNames() []string {
	var names []string
	for _, conn := range cp.Connections {
		names = append(names, conn.Cluster)
	}
	return names
}

// Session is an open control plane. It keeps its connections until it is closed.
type Session struct {
	*reconcile.Loop
	// Admins are the loop's clusters, by name.
	Admins map[string]*etcdadmin.Cluster

	// actor is who the history says has acted.
	actor func() history.Actor
}

// Open returns a session on behalf of command, such as "quorate apply", which is
// how the lock describes it. It connects to nothing yet.
func (cp *ControlPlane) Open(command string, probeTimeout time.Duration) *Session {
	list := func(ctx context.Context) (membership.Inventory, error) {
		inv, err := cp.Inventory(ctx)
		inv.Invocation = cp.Invocation
		return inv, err
	}
	s := &Session{
		Loop:   &reconcile.Loop{Inventory: list, Hook: cp.Hooks.Run, Holder: holder(command), Clusters: map[string]reconcile.Cluster{}},
		Admins: map[string]*etcdadmin.Cluster{},
		actor:  sync.OnceValue(func() history.Actor { return identify(command) }),
	}
	s.Ended = s.recordStep
	for _, cfg := range cp.Connections {
		cfg.ProbeTimeout = probeTimeout
		s.Admins[cfg.Cluster] = etcdadmin.New(cfg)
		s.Clusters[cfg.Cluster] = s.Admins[cfg.Cluster]
	}
	return s
}

// Close drops the session's connections.
func (s *Session) Close() {
	for _, admin := range s.Admins {
		admin.Close()
	}
}

func holder(command string) string {
	who := identify(command)
	return fmt.Sprintf("%s (%s@%s, pid %d, started %s)", command, who.User, who.Host, os.Getpid(), time.Now().UTC().Format(time.RFC3339))
}
