package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/recovery"
	"github.com/quorate-etcd/quorate/internal/render"
)

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect DATA-DIR...",
		Short: "Read stopped members' data directories, and name the most current",
		Long: `Show whose data each directory holds, the members that it knows, and how far its
log goes. The most current is the one to recover from: it has the highest last
term and, among those, the highest last index. Nothing is written or contacted.

Exits 1 if a directory cannot be read; the others are still shown.`,
		Example: `  quorate inspect /var/lib/etcd
  quorate inspect copies/cp-1 copies/cp-2 -o json`,
		Args:              someArgs("a data directory"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	walDirs := cmd.Flags().StringArray("wal-dir", nil, "etcd's --wal-dir, if it had one: a `DIR` for each DATA-DIR, in order")
	cmd.RunE = a.run(func(ctx context.Context, dirs []string) error {
		if len(*walDirs) == 0 {
			*walDirs = make([]string, len(dirs))
		} else if len(*walDirs) != len(dirs) {
			return errors.New("give --wal-dir once for each data directory")
		}
		var states []recovery.State
		var failures []error
		for i, dir := range dirs {
			source, err := recovery.OpenDirectory(ctx, dir, (*walDirs)[i])
			if err != nil {
				failures = append(failures, err)
				continue
			}
			source.Close()
			states = append(states, source.State)
		}
		ranked := recovery.Rank(states)
		a.report.Result = map[string][]recovery.Ranked{"directories": ranked}
		a.out.Directories(ranked)
		if slices.ContainsFunc(states, func(s recovery.State) bool { return s.ClusterID != states[0].ClusterID }) {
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
		return nil
	})
	return cmd
}
