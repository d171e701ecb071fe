package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/render"
)

type inspection struct {
	Directories []datadir.Ranked         `json:"directories"`
	Snapshots   []datadir.StoredSnapshot `json:"snapshots,omitempty"`
}

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect (DATA-DIR | SNAPSHOT)...",
		Short: "Read stopped members' data or snapshots, and name the most current",
		Long: `Show whose data each directory holds, the members that it knows, and how far its
log goes. Of several, the most current is the one to recover from: it has the
highest last term and, among those, the highest last index.

A file is read as a snapshot, and its checksum is verified. One in a zip or gzip
file is unpacked under $TMPDIR meanwhile. Nothing is changed or contacted.

Exits 1 if one cannot be read; the others are still shown.`,
		Example: `  quorate inspect /var/lib/etcd
  quorate inspect copies/cp-1 copies/cp-2 -o json
  quorate inspect etcd.backup.gz`,
		Args: someArgs("a data directory or a snapshot"),
	}
	walDirs := cmd.Flags().StringArray("wal-dir", nil, "etcd's --wal-dir, if it had one: a `DIR` for each DATA-DIR, in order")
	cmd.RunE = a.run(func(ctx context.Context, paths []string) error {
		var dirs, files []string
		for _, path := range paths {
			if err := checkLocal(path, downloadFirst); err != nil {
				return err
			}
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				files = append(files, path)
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
		for _, file := range files {
			snapshot, err := datadir.InspectSnapshot(ctx, file)
			if err != nil {
				a.fail(err)
				continue
			}
			if len(result.Directories)+len(result.Snapshots) > 0 {
				a.out.Blank()
			}
			a.out.StoredSnapshot(snapshot)
			result.Snapshots = append(result.Snapshots, snapshot)
		}
		return nil
	})
	return cmd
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
		a.warn(a.out, membership.Finding{
			Code: membership.CodeForeignCluster, Severity: membership.Warning,
			Message: "These directories belong to different clusters, whose logs cannot be compared",
			Remedy:  membership.Remedy{Text: "Choose the cluster first, by its members. One may come from an earlier recovery, or be another etcd cluster of the same machines"},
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
