package recovery

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// checkQuorumLost probes the source's members, and refuses if they have quorum.
func (r *Recovery) checkQuorumLost(ctx context.Context) ([]advice.Finding, error) {
	if r.opts.Offline {
		r.env.Warn("With --offline, quorate does not check that the cluster has lost quorum.")
		return nil, nil
	}
	cfg, err := r.connection(ctx)
	if err != nil {
		return nil, err
	}
	old := planner.Abandoned{ID: r.source.ClusterID}
	for _, stored := range r.source.Members {
		m := membership.Member(stored)
		cfg.Members = append(cfg.Members, m)
		if cfg.ClientURLs != nil {
			m.ClientURLs = cfg.ClientURLs(m)
		}
		old.Members = append(old.Members, m)
	}
	cfg.Dial = trustRefusals(cfg.Dial)
	// Here a member that does not answer lets the run go on, so a short timeout is unsafe.
	cfg.ProbeTimeout = max(r.env.ProbeTimeout, etcdadmin.DefaultProbeTimeout)
	cluster := etcdadmin.New(cfg)
	defer cluster.Close()
	seen := cluster.Observe(ctx, membership.ClusterSpec{Name: cfg.Cluster}, nil, membership.HealthOnly)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	refusal, findings := advice.ExplainQuorumCheck(old.Check(seen), r.env.Invocation(clientURLs(r.source.Members)))
	if refusal != nil {
		return nil, refusal
	}
	return findings, nil
}

// trustRefusals makes a refused connection count wherever quorate runs. With every
// member stopped, no dial can show that the members are within reach.
func trustRefusals(dial etcdadmin.DialFunc) etcdadmin.DialFunc {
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

// connection says how to reach the source's cluster. There is
// no default endpoint, since the source says where to look.
func (r *Recovery) connection(ctx context.Context) (etcdadmin.Config, error) {
	if r.config != nil {
		return *r.config, nil
	}
	if r.env.HasInventory || r.env.Guide.OnHost {
		plane, err := r.env.ControlPlane(ctx)
		if err == nil {
			r.chooseConnection(ctx, plane)
			return *r.config, nil
		}
		if r.env.HasInventory {
			return etcdadmin.Config{}, err
		}
		// A host in need of recovery may well have broken files.
		r.env.Warn("This host's credentials are not used: " + err.Error() + ".")
	}
	cfg, err := r.env.Direct(ctx)
	r.config = &cfg
	return cfg, err
}

// chooseConnection picks the source's cluster among a control plane's. The machines of an
// inventory file are endpoints too: the members may have moved there.
func (r *Recovery) chooseConnection(ctx context.Context, plane *controlplane.ControlPlane) {
	i := slices.IndexFunc(plane.Connections, func(c etcdadmin.Config) bool { return servesPortOf(c, r.source.Members) })
	r.config = &plane.Connections[max(i, 0)]
	if !r.env.HasInventory {
		return
	}
	inv, _ := plane.Inventory(ctx) // without it, the stored addresses remain
	for _, spec := range inv.Clusters {
		for i := range inv.Machines {
			if url := spec.ClientURL(&inv.Machines[i]); spec.Name == r.config.Cluster && url != "" {
				r.config.Endpoints = append(r.config.Endpoints, url)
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
