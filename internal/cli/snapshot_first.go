package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// snapshotFirst has the run save every cluster that it may change, before it
// removes its first voter.
func (c *change) snapshotFirst(s *session) {
	if c.snapshotDir == "" {
		return
	}
	s.BeforeVoterRemoval = func(ctx context.Context, view *membership.View) error {
		now := time.Now()
		for _, cluster := range view.Clusters {
			name := cluster.Spec.Name
			if cluster.Standing != membership.HasQuorum || len(c.req.Clusters) > 0 && !slices.Contains(c.req.Clusters, name) {
				continue
			}
			if err := s.snapshot(ctx, cluster, snapshotPath(c.snapshotDir, name, now)); err != nil {
				return fmt.Errorf("%w. No voter was removed", err)
			}
		}
		return nil
	}
}
