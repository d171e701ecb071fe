package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/recovery"
	"github.com/quorate-etcd/quorate/internal/render"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// snapshotResult is the result of every command that takes snapshots.
type snapshotResult struct {
	Snapshots []recovery.Snapshot `json:"snapshots"`
}

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [save] (FILE | DIR/)",
		Short: "Save a verified snapshot, with or without quorum",
		Long: `Save the database of the most current member in a new local file, with mode 0600.
The file appears only after its checksum is verified and it is on disk. An existing
file is never replaced.

It needs no quorum. But a member that was restarted without quorum cannot send a
snapshot.

If you give an existing directory, or a name that ends in a slash, every etcd
cluster is saved there as NAME-TIME.db. For regular backups, use backup save.`,
		Example: `  quorate snapshot backup.db
  quorate snapshot /var/backups/etcd/
  quorate snapshot backup.db --endpoints https://192.0.2.1:2379 --cacert ca.crt --cert client.crt --key client.key
  quorate snapshot events.db -f inventory.yaml --cluster events`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(someArgs("a file to write")(cmd, args), a.checkSnapshotWords(args))
		},
	}
	// The other tools' subcommands come with flags of their own.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return cmp.Or(a.otherSnapshotCommand(cmd.Flags().Args()), suggestFlag(cmd, err))
	})
	t := a.target(cmd)
	name := cmd.Flags().String("cluster", "", "the etcd cluster's `NAME`, where there are several")
	t.completeFlag("cluster", clusterNames)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error { return t.saveSnapshots(ctx, *name, args[len(args)-1]) })
	return cmd
}

// checkSnapshotWords accepts a destination, with or without etcdctl's "save" before it.
func (a *app) checkSnapshotWords(args []string) error {
	if err := a.otherSnapshotCommand(args); err != nil {
		return err
	}
	if len(args) > 0 && args[0] == "save" {
		args = args[1:]
	}
	switch {
	case len(args) == 0:
		return fmt.Errorf("snapshot save needs a file to write, as in: %s snapshot save backup.db", a.program())
	case len(args) > 1:
		return fmt.Errorf("snapshot writes to one file or directory, and was given %q", args)
	case args[0] == "-":
		return errors.New("a snapshot is verified on disk, so it cannot go to standard output")
	}
	return checkLocal(args[0], uploadAfterwards)
}

// otherSnapshotCommand rejects what etcdctl, etcdutl and k3s take for a
// subcommand, which would otherwise become the name of a new snapshot.
func (a *app) otherSnapshotCommand(args []string) error {
	if len(args) == 0 {
		return nil
	}
	file := "FILE"
	if len(args) > 1 {
		file = shell.Quote(args[1])
	}
	var instead string
	switch args[0] {
	case "status", "verify":
		instead = "To check a snapshot, run: " + a.program() + " inspect " + file
	case "restore":
		instead = "To restore a snapshot, run: " + a.program() + " recover --snapshot " + file + " --out DIR"
	case "list", "ls", "delete", "prune":
		instead = "Snapshots are plain files. For backups that are listed and pruned, run: " + a.program() + " backup --help"
	case "help":
		instead = "Run: " + a.program() + " snapshot --help"
	default:
		return nil
	}
	return fmt.Errorf("there is no \"snapshot %s\" (for a file of that name, write ./%[1]s). %s", args[0], instead)
}

// saveSnapshots saves the named cluster, or into a directory every cluster.
func (t *target) saveSnapshots(ctx context.Context, name, path string) error {
	toDir := isDirectory(path)
	choose := t.oneCluster(&name)
	if toDir && name == "" {
		choose = knownClusters()
	}
	s, err := t.open(ctx, choose)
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
	now := time.Now()
	for _, cluster := range view.Clusters {
		if name != "" && cluster.Spec.Name != name {
			continue
		}
		file := path
		if toDir {
			file = recovery.SnapshotPath(path, cluster.Spec.Name, now)
		}
		// One cluster's trouble is no reason to leave the others unsaved.
		switch err := s.saver().Save(ctx, cluster, file); {
		case errors.Is(err, datadir.ErrExists):
			t.fail(datadir.Explain(err))
		case err != nil:
			t.fail(err)
		case cluster.QuorumState != membership.HasQuorum:
			t.note(render.Warn, "The cluster has no confirmed quorum, so this snapshot may miss the latest writes. A member's log may still have them: quorate recover --data-dir keeps those.")
		}
	}
	return nil
}

// saver shows each snapshot's progress, and adds its file to the command's result.
func (s *session) saver() recovery.Saver {
	return recovery.Saver{
		Session:  s.Session,
		BackedUp: s.reportBackup,
		Began: func(cluster, member string) func(done, total uint64) {
			s.log.Textf(0, render.Strong, "-> snapshot %s from %s", cluster, member)
			return render.NewMeter(s.log).Update
		},
		Saved: func(saved recovery.Snapshot) {
			result, _ := s.report.Result.(snapshotResult)
			s.report.Result = snapshotResult{append(result.Snapshots, saved)}
			s.out.Textf(0, render.Good, "Saved and verified %s: %s at revision %d, %s.", saved.Path, saved.Cluster, saved.Revision, humanize.Bytes(uint64(saved.Size)))
		},
	}
}
