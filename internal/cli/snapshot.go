package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/recovery"
	"github.com/quorate-etcd/quorate/internal/render"
)

// snapshotResult is the result of every command that takes snapshots.
type snapshotResult struct {
	Snapshots []savedSnapshot `json:"snapshots"`
}

type savedSnapshot struct {
	Cluster string              `json:"cluster"`
	Member  membership.MemberID `json:"member"`
	recovery.Snapshot
}

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save a verified snapshot, with or without quorum",
		Long: `Stream the database of the most current member into a new file of mode 0600. The
file gets its name only once its checksum holds and it is on disk, and an existing
file is never replaced. It needs no quorum, but a member that was restarted
without quorum cannot send one.`,
		Example: `  quorate snapshot backup.db
  quorate snapshot backup.db --endpoints https://192.0.2.1:2379 --cacert ca.crt --cert client.crt --key client.key
  quorate snapshot events.db -f inventory.yaml --cluster events`,
		Args: cobra.MatchAll(someArgs("a file to write"), cobra.MaximumNArgs(1)),
	}
	t := a.target(cmd)
	name := cmd.Flags().String("cluster", "", "the etcd cluster's `NAME`, where there are several")
	t.completeFlag("cluster", clusterNames)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if args[0] == "-" {
			return errors.New("a snapshot is verified on disk, so it cannot go to standard output")
		}
		s, err := t.open(ctx, t.oneCluster(name))
		if err != nil {
			return err
		}
		defer s.Close()
		view, err := s.look(ctx)
		if err != nil {
			return err
		}
		ctx, cancel := s.bounded(ctx)
		defer cancel()
		cluster := view.Cluster(*name)
		if err := s.snapshot(ctx, cluster, args[0]); errors.Is(err, recovery.ErrExists) {
			return recovery.Explain(err)
		} else if err != nil {
			return err
		}
		if cluster.Standing != membership.HasQuorum {
			a.note(render.Warn, "No quorum vouched for this snapshot. A member's log can hold later writes, which quorate recover --data-dir keeps.")
		}
		return nil
	})
	return cmd
}

// snapshot saves one cluster, and adds the file to the command's result.
func (s *session) snapshot(ctx context.Context, cluster *membership.Cluster, path string) error {
	source, err := cluster.SnapshotSource()
	if err != nil {
		return err
	}
	name, from := cluster.Spec.Name, source.URL
	if m := cluster.Member(source.MemberID); m != nil {
		from = m.Label()
	}
	saved, err := recovery.SaveSnapshot(ctx, path, func(w io.Writer) error {
		s.log.Textf(0, render.Strong, "-> snapshot %s from %s", name, from)
		return s.Admins[name].Snapshot(ctx, source.URL, w, render.NewMeter(s.log).Update)
	})
	if err != nil {
		return fmt.Errorf("snapshot of %s: %w", name, err)
	}
	result, ok := s.report.Result.(*snapshotResult)
	if !ok {
		result = &snapshotResult{}
		s.report.Result = result
	}
	result.Snapshots = append(result.Snapshots, savedSnapshot{name, source.MemberID, saved})
	s.out.Textf(0, render.Good, "Saved and verified %s: %s at revision %d, %s.", path, name, saved.Revision, humanize.Bytes(uint64(saved.Size)))
	return nil
}
