package cli

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/render"
)

// checkAbandoned probes the source's members, and refuses if they have quorum.
func (r *rescue) checkAbandoned(ctx context.Context, guide platform.Guide, source datadir.State) ([]membership.Finding, error) {
	if r.offline {
		r.note(render.Warn, "With --offline, nothing has checked that the cluster has lost quorum.")
		return nil, nil
	}
	cfg, err := r.connection(ctx, guide, source)
	if err != nil {
		return nil, err
	}
	old := membership.Abandoned{ID: source.ClusterID, Invocation: r.invocationAt(guide, clientURLs(source.Members))}
	for _, stored := range source.Members {
		m := membership.Member(stored)
		cfg.Members = append(cfg.Members, m)
		if cfg.ClientURLs != nil {
			m.ClientURLs = cfg.ClientURLs(m)
		}
		old.Members = append(old.Members, m)
	}
	cfg.Dial = takingRefusals(cfg.Dial)
	// Here silence lets the run go on, so haste would be no caution.
	cfg.ProbeTimeout = max(r.probeTimeout, etcdadmin.DefaultProbeTimeout)
	cluster := etcdadmin.New(cfg)
	defer cluster.Close()
	seen := cluster.Observe(ctx, membership.ClusterSpec{Name: cfg.Cluster}, nil, membership.HealthOnly)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	refusal, findings := old.Check(seen)
	if refusal != nil {
		return nil, refusal
	}
	return findings, nil
}

// takingRefusals has a refused connection count wherever quorate runs. With every
// member stopped, no dial can show that the members are within reach.
func takingRefusals(dial etcdadmin.DialFunc) etcdadmin.DialFunc {
	if dial == nil {
		return nil
	}
	return func(ctx context.Context, hostPort string) (net.Conn, error) {
		conn, err := dial(ctx, hostPort)
		if _, refused := errors.AsType[kube.RefusedError](err); refused {
			err = syscall.ECONNREFUSED
		}
		return conn, err
	}
}

// connection returns the way to the source's cluster. Unlike other commands it
// has no default endpoint, since the source says where to look.
func (r *rescue) connection(ctx context.Context, guide platform.Guide, source datadir.State) (etcdadmin.Config, error) {
	if r.way != nil {
		return *r.way, nil
	}
	if len(r.files) > 0 || guide.OnHost {
		plane, err := r.controlPlane(ctx)
		if err == nil {
			r.chooseWay(ctx, plane, source)
			return *r.way, nil
		}
		if len(r.files) > 0 {
			return etcdadmin.Config{}, err
		}
		// A host in need of recovery may well have broken files.
		r.note(render.Warn, "Going without this host's credentials: "+err.Error()+".")
	}
	flags, ambient, err := r.connections(ctx)
	if err != nil {
		return etcdadmin.Config{}, err
	}
	cfg, _, err := flags.Or(ambient).Resolve(membership.MainCluster)
	r.way = &cfg
	return cfg, err
}

// chooseWay picks the source's cluster among a control plane's. The machines of an
// inventory file are endpoints too: the members may have moved there.
func (r *rescue) chooseWay(ctx context.Context, plane *controlplane.ControlPlane, source datadir.State) {
	i := slices.IndexFunc(plane.Connections, func(c etcdadmin.Config) bool { return servesPortOf(c, source.Members) })
	r.way = &plane.Connections[max(i, 0)]
	if len(r.files) == 0 {
		return
	}
	inv, _ := plane.Inventory(ctx) // without it, the stored addresses remain
	for _, spec := range inv.Clusters {
		for i := range inv.Machines {
			if url := spec.ClientURL(&inv.Machines[i]); spec.Name == r.way.Cluster && url != "" {
				r.way.Endpoints = append(r.way.Endpoints, url)
			}
		}
	}
}

// servesPortOf tells a control plane's clusters apart, which share their machines.
func servesPortOf(cfg etcdadmin.Config, members []datadir.Member) bool {
	port := func(raw string) int {
		endpoint, _ := layout.ParseEndpoint(raw)
		return endpoint.Port
	}
	return len(cfg.Endpoints) > 0 && slices.ContainsFunc(members, func(m datadir.Member) bool {
		return len(m.ClientURLs) > 0 && port(m.ClientURLs[0]) == port(cfg.Endpoints[0])
	})
}

func clientURLs(members []datadir.Member) []string {
	var urls []string
	for _, m := range members {
		urls = append(urls, m.ClientURLs...)
	}
	return urls
}

// recoveredURLs guesses where the new member will serve: as the old ones did, on
// the host of its own peer URL.
func recoveredURLs(source datadir.State, plan *datadir.Plan) []string {
	for _, m := range source.Members {
		if slices.Equal(m.PeerURLs, plan.PeerURLs) {
			return m.ClientURLs
		}
	}
	for _, url := range clientURLs(source.Members) {
		if old, ok := layout.ParseEndpoint(url); ok {
			return old.OnHosts(plan.PeerURLs)
		}
	}
	return nil
}

// invocationAt reaches those URLs, unless the operator has said where to look.
// recover needs no endpoint, so the commands that it advises may lack one.
func (r *rescue) invocationAt(guide platform.Guide, urls []string) membership.Invocation {
	if len(urls) == 0 || guide.Name != "" || len(r.files) > 0 || len(r.conn.Endpoints) > 0 || r.Getenv("ETCDCTL_ENDPOINTS") != "" {
		return r.invocation()
	}
	return r.invocation().With("--endpoints", strings.Join(urls, ","))
}
