package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/backup"
	"github.com/quorate-etcd/quorate/internal/backup/catalog"
	"github.com/quorate-etcd/quorate/internal/backup/store"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Origin returns the member of a cluster to back up, or the refusal to.
func (s Saver) Origin(ctx context.Context, cluster *membership.Cluster) (backup.Origin, error) {
	source, refusal := planner.BackupSource(cluster)
	if refusal != nil {
		return backup.Origin{}, advice.BackupRefusal(refusal)
	}
	return backup.Origin{
		Record: catalog.Record{
			History:  catalog.History{Cluster: cluster.Spec.Name, ClusterID: cluster.ID},
			Position: catalog.Position{Revision: source.Status.Revision, RaftIndex: cluster.Committed},
			Member:   senderName(cluster, source), EtcdVersion: source.Status.Version,
			Time: cluster.Observation.At.UTC().Truncate(time.Millisecond),
		},
		DBSize: source.Status.DBSize,
		Stream: func(w io.Writer) error { return s.stream(ctx, cluster, source, w) },
	}, nil
}

// Backup saves a cluster in a store.
func (s Saver) Backup(ctx context.Context, w *backup.Writer, cluster *membership.Cluster) (backup.Backup, error) {
	origin, err := s.Origin(ctx, cluster)
	if err != nil {
		return backup.Backup{}, err
	}
	saved, place, err := w.Save(ctx, origin)
	if err != nil {
		return saved, fmt.Errorf("no backup of %s was saved: %w", cluster.Spec.Name, err)
	}
	s.BackedUp(saved, backup.Warnings(saved.Record, place))
	return saved, nil
}

// BackupBeforeRemoval is [Saver.SaveBeforeRemoval] for a store. It prunes nothing.
func (s Saver) BackupBeforeRemoval(to store.Store, recipients backup.Recipients, clusters []string) {
	s.beforeRemoval(clusters, func(ctx context.Context, cluster *membership.Cluster) error {
		w, err := backup.NewWriter(ctx, to, recipients)
		if err != nil {
			return err
		}
		defer w.Close()
		_, err = s.Backup(ctx, w, cluster)
		if refusal, ok := errors.AsType[*advice.Refusal](err); ok {
			refusal.Remedy = advice.WithoutBackup()
		}
		return err
	})
}
