package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/render"
)

type inspection struct {
	Directories []datadir.Ranked         `json:"directories"`
	Snapshots   []datadir.StoredSnapshot `json:"snapshots,omitempty"`
}

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect (DATA-DIR | SNAPSHOT)...",
		Short: "Read stopped members' data or snapshots, and find the most current",
		Long: `For each data directory, show its member, the members that it lists, and where its
log ends. Recover from the most current directory. That is the one with the highest
last term and then the highest last index.

A file is read as a snapshot, and its checksum is verified. A zip or gzip file is
unpacked under $TMPDIR first. Nothing is changed, and no member is contacted.

Exits 1 if one of them cannot be read. The others are still shown.`,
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
