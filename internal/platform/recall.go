package platform

import (
	"context"
	"errors"
	"strings"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// OpenOrRecall is [Open] for a process that must go on watching etcd while the API
// server is down. If the Nodes cannot be listed, it looks for the members that were last
// seen, which are given by cluster. That control plane has only the platform's usual
// clusters, so it never lists a machine: open it again to see the API server return.
func OpenOrRecall(ctx context.Context, opts Options, lastSeen map[string][]membership.Member) (*controlplane.ControlPlane, error) {
	cp, err := Open(ctx, opts)
	if err == nil {
		var inv membership.Inventory
		if inv, err = cp.Inventory(ctx); err == nil && len(inv.Unseen) > 0 {
			err = errors.New(strings.TrimPrefix(inv.Unseen[0], unlisted))
		}
	}
	switch {
	case err == nil:
		return cp, nil
	case errors.Is(err, layout.ErrUncovered):
		return nil, err
	}

	opts.apiDown = err
	if advised, ok := errors.AsType[noAPIServerError](err); ok {
		opts.apiDown = advised.error
	}
	if cp, err = Open(ctx, opts); err != nil {
		return nil, err
	}
	for i := range cp.Connections {
		cp.Connections[i].Members = lastSeen[cp.Connections[i].Cluster]
	}
	return cp, nil
}
