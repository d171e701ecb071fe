package recovery

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/backup"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// A Snapshot is a verified file, and the member that it came from.
type Snapshot struct {
	Cluster string              `json:"cluster"`
	Member  membership.MemberID `json:"member"`
	datadir.Snapshot
}

// A Saver saves snapshots of an open control plane.
type Saver struct {
	Session *controlplane.Session
	// Began is called when a transfer starts. What it returns is told the progress.
	Began func(cluster, member string) (progress func(done, total uint64))
	// Saved is called for each file, once it is verified and on disk.
	Saved func(Snapshot)
	// BackedUp is called for each backup, once it is recorded.
	BackedUp func(saved backup.Backup, warnings []advice.Finding)
}

// SnapshotPath names a cluster's snapshot in a directory, so that names sort by time.
func SnapshotPath(dir, cluster string, taken time.Time) string {
	return filepath.Join(dir, url.PathEscape(cluster)+"-"+taken.UTC().Format("20060102T150405.000Z")+".db")
}

// Save writes the database of the cluster's most current member to a new file.
func (s Saver) Save(ctx context.Context, cluster *membership.Cluster, path string) error {
	source, refusal := planner.SnapshotSource(cluster)
	if refusal != nil {
		return advice.SnapshotError(refusal)
	}
	saved, err := datadir.SaveSnapshot(ctx, path, func(w io.Writer) error { return s.stream(ctx, cluster, source, w) })
	if err != nil {
		return fmt.Errorf("snapshot of %s: %w", cluster.Spec.Name, err)
	}
	s.Saved(Snapshot{cluster.Spec.Name, source.MemberID, saved})
	return nil
}

func (s Saver) stream(ctx context.Context, cluster *membership.Cluster, source membership.Answer, w io.Writer) error {
	name := cluster.Spec.Name
	return s.Session.Admins[name].Snapshot(ctx, source.URL, w, s.Began(name, senderName(cluster, source)))
}

func senderName(cluster *membership.Cluster, source membership.Answer) string {
	if m := cluster.Member(source.MemberID); m != nil {
		return m.Label()
	}
	return source.URL
}

// SaveBeforeRemoval makes the session save the named clusters in dir, or all of
// them if none is named, before it removes its first voter.
func (s Saver) SaveBeforeRemoval(dir string, clusters []string) {
	s.beforeRemoval(clusters, func(ctx context.Context, cluster *membership.Cluster) error {
		return s.Save(ctx, cluster, SnapshotPath(dir, cluster.Spec.Name, cluster.View.At))
	})
}

func (s Saver) beforeRemoval(clusters []string, save func(context.Context, *membership.Cluster) error) {
	s.Session.BeforeVoterRemoval = func(ctx context.Context, view *membership.View) error {
		for _, cluster := range view.Clusters {
			if cluster.QuorumState != membership.HasQuorum || len(clusters) > 0 && !slices.Contains(clusters, cluster.Spec.Name) {
				continue
			}
			if err := save(ctx, cluster); err != nil {
				return fmt.Errorf("%w. No voter was removed", err)
			}
		}
		return nil
	}
}
