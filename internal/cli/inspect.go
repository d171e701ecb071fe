package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/backup"
	"github.com/quorate-etcd/quorate/internal/backup/store"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/render"
)

type inspection struct {
	Directories []datadir.Ranked         `json:"directories"`
	Snapshots   []datadir.StoredSnapshot `json:"snapshots,omitempty"`
}

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect (DATA-DIR | SNAPSHOT | STORE)...",
		Short: "Read stopped members' data or snapshots, and find the most current",
		Long: `For each data directory, show its member, the members that it lists, and where its
log ends. Recover from the most current directory. That is the one with the highest
last term and then the highest last index.

A file is read as a snapshot, and its checksum is verified. Of a store, the newest
backup of each cluster is read. What is compressed, encrypted or in S3 is copied
under $TMPDIR first. Nothing is changed, and no member is contacted.

Exits 1 if one of them cannot be read. The others are still shown.`,
		Example: `  quorate inspect /var/lib/etcd
  quorate inspect copies/cp-1 copies/cp-2 -o json
  quorate inspect etcd.backup.gz
  quorate inspect s3://backups/prod --identity key.txt`,
		Args: someArgs("a data directory, a snapshot or a store"),
	}
	walDirs := cmd.Flags().StringArray("wal-dir", nil, "etcd's --wal-dir, if it had one: a `DIR` for each DATA-DIR, in order")
	from := a.snapshotReader(cmd)
	cmd.RunE = a.run(func(ctx context.Context, paths []string) error {
		if err := from.readFlags(); err != nil {
			return err
		}
		var dirs, places []string
		for _, path := range paths {
			if err := checkStore(path, downloadFirst); err != nil {
				return err
			}
			if holdsSnapshots(ctx, path) {
				places = append(places, path)
			} else {
				dirs = append(dirs, path)
			}
		}
		if len(*walDirs) == 0 {
			*walDirs = make([]string, len(dirs))
		} else if len(*walDirs) != len(dirs) {
			return errors.New("give --wal-dir once for each data directory")
		}
		result := &inspection{}
		a.report.Result = result
		result.Directories = a.inspectDirectories(ctx, dirs, *walDirs)
		for _, place := range places {
			from.inspect(ctx, place, result)
		}
		return nil
	})
	return cmd
}

// holdsSnapshots tells a file or a store from a data directory.
func holdsSnapshots(ctx context.Context, path string) bool {
	if info, err := os.Stat(path); store.IsS3(path) || err == nil && !info.IsDir() {
		return true
	}
	if _, err := os.Stat(path + "/member"); err == nil {
		return false
	}
	listing, err := backup.List(ctx, store.Dir(path))
	return err == nil && !listing.Empty()
}

// inspect shows a snapshot, or the newest of each cluster in a store. It reports
// those that cannot be read.
func (r *snapshotReader) inspect(ctx context.Context, location string, result *inspection) {
	show := func(file backup.File) error {
		snapshot, err := file.Verify(ctx, r.identities, datadir.SnapshotOptions{Bare: true})
		if err != nil {
			return err
		}
		if len(result.Directories)+len(result.Snapshots) > 0 {
			r.out.Blank()
		}
		r.introduce(file)
		r.out.StoredSnapshot(snapshot)
		result.Snapshots = append(result.Snapshots, snapshot)
		return nil
	}
	file, listing, err := r.find(ctx, location, r.cluster)
	if file != nil {
		err = show(*file)
	}
	if err != nil {
		r.fail(err)
	}
	for _, cluster := range listing.Clusters() {
		file, err := r.newest(ctx, listing.Only(cluster), true)
		if err == nil {
			err = show(file)
		}
		if err != nil {
			r.fail(err)
		}
	}
}

// inspectDirectories shows those that can be read, and reports the others.
func (a *app) inspectDirectories(ctx context.Context, dirs, walDirs []string) []datadir.Ranked {
	var states []datadir.State
	var failures []error
	for i, dir := range dirs {
		source, err := datadir.OpenDirectory(ctx, dir, walDirs[i])
		if err != nil {
			failures = append(failures, err)
			continue
		}
		source.Close()
		states = append(states, source.State)
	}
	ranked := datadir.Rank(states)
	a.out.Directories(ranked)
	if slices.ContainsFunc(states, func(s datadir.State) bool { return s.ClusterID != states[0].ClusterID }) {
		a.warn(a.out, advice.Finding{
			Code: advice.CodeForeignCluster, Severity: advice.Warning,
			Message: "These directories belong to different clusters, so their logs cannot be compared",
			Remedy:  advice.Remedy{Text: "Look at the members, and choose the right cluster first. The other may come from an earlier recovery, or be a second etcd cluster on the same machines"},
		})
	}
	if len(failures) > 0 && len(states) > 0 {
		a.note(render.Warn, "A directory that could not be read may be more current than these.")
	}
	for _, err := range failures {
		a.fail(err)
	}
	return ranked
}
