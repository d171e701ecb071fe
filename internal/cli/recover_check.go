package cli

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/recovery"
	"github.com/quorate-etcd/quorate/internal/render"
)

const codeNativeProcedure membership.Code = "native-procedure"

// explain turns the errors for which recovery refuses into refusals with a way out.
func explain(err error) error {
	const elsewhere = "another survivor or a snapshot. If only the log is at fault, " +
		"--snapshot DATA-DIR/member/snap/db --skip-hash-check recovers the database without the log's last writes"
	for _, known := range []struct {
		kind   error
		code   membership.Code
		remedy string
	}{
		{recovery.ErrRunning, "source-running", "See with quorate status that quorum is lost, then stop etcd. On kubeadm, move etcd.yaml out of /etc/kubernetes/manifests"},
		{recovery.ErrDamaged, "source-damaged", "Use " + elsewhere},
		{recovery.ErrMismatch, "source-mismatch", "Check --wal-dir, or use " + elsewhere},
		{recovery.ErrNoChecksum, "source-unverified", "If it was copied from a data directory, pass --skip-hash-check"},
		{recovery.ErrExists, "output-exists", "quorate replaces nothing, so choose another name"},
		{recovery.ErrNoSpace, "output-no-space", "Free some space, or choose another disk"},
	} {
		if errors.Is(err, known.kind) {
			return &membership.Refusal{Outcome: membership.Refused, Code: known.code, Summary: err.Error(), Remedy: membership.Remedy{Text: known.remedy}}
		}
	}
	return err
}

// checkAbandoned probes the source's members, and refuses if they have quorum.
func (r *rescue) checkAbandoned(ctx context.Context, guide platform.Guide, source recovery.State) ([]membership.Finding, error) {
	if r.offline {
		r.note(render.Warn, "With --offline, nothing has checked that the cluster has lost quorum.")
		return nil, nil
	}
	cfg, err := r.connection(ctx, guide, source)
	if err != nil {
		return nil, err
	}
	old := membership.Abandoned{ID: source.ClusterID}
	for _, stored := range source.Members {
		m := membership.Member(stored)
		if cfg.ClientURLs != nil {
			m.ClientURLs = cfg.ClientURLs(m)
		}
		old.Members, cfg.Endpoints = append(old.Members, m), slices.Concat(cfg.Endpoints, m.ClientURLs)
	}
	cfg.ProbeTimeout = r.probeTimeout
	cluster := etcdadmin.New(cfg)
	defer cluster.Close()
	seen := cluster.Observe(ctx, membership.ClusterSpec{Name: cfg.Cluster}, nil)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	refusal, findings := old.Check(seen)
	if refusal != nil {
		return nil, refusal
	}
	return findings, nil
}

// connection returns the way to the source's cluster. Unlike other commands it
// has no default endpoint, since the source says where to look.
func (r *rescue) connection(ctx context.Context, guide platform.Guide, source recovery.State) (etcdadmin.Config, error) {
	if r.way != nil {
		return *r.way, nil
	}
	if len(r.files) > 0 || guide.OnHost {
		plane, err := r.controlPlane(ctx)
		if err == nil {
			i := slices.IndexFunc(plane.Connections, func(c etcdadmin.Config) bool { return servesPortOf(c, source.Members) })
			r.way = &plane.Connections[max(i, 0)]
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
	cfg, _, err := flags.Or(ambient).Resolve(inventory.DefaultCluster)
	r.way = &cfg
	return cfg, err
}

// servesPortOf tells a control plane's clusters apart, which share their machines.
func servesPortOf(cfg etcdadmin.Config, members []recovery.Member) bool {
	port := func(raw string) string {
		if u, err := url.Parse(raw); err == nil {
			return u.Port()
		}
		return raw
	}
	return len(cfg.Endpoints) > 0 && slices.ContainsFunc(members, func(m recovery.Member) bool {
		return len(m.ClientURLs) > 0 && port(m.ClientURLs[0]) == port(cfg.Endpoints[0])
	})
}
