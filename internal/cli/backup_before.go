package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// A safeguard is what a change saves before it removes its first voter.
type safeguard struct {
	snapshotDir, backupTo string
	to                    *destination
}

func safeguardFlags(cmd *cobra.Command) *safeguard {
	g := &safeguard{to: destinationFlags(cmd)}
	cmd.Flags().StringVar(&g.snapshotDir, "snapshot-dir", "", "save a snapshot of each cluster in `DIR` before the first voter is removed")
	cmd.Flags().StringVar(&g.backupTo, "backup-to", "", "save a backup of each cluster in `STORE` before the first voter is removed")
	return g
}

// prepare makes the session save the named clusters, or all of them. It tries the
// store now, so that a mistake in it does not stop a run half way.
func (g *safeguard) prepare(ctx context.Context, s *session, clusters []string) error {
	switch flags := s.cmd.Flags(); {
	case flags.Changed("backup-to") && g.snapshotDir != "":
		return errors.New("give --snapshot-dir or --backup-to, not both")
	case flags.Changed("backup-to"):
	case flags.Changed("encrypt-to"):
		return errors.New("--encrypt-to needs --backup-to")
	case g.snapshotDir != "":
		s.saver().SaveBeforeRemoval(g.snapshotDir, clusters)
		return nil
	default:
		return nil
	}
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	if err := g.to.open(ctx, s.app, g.backupTo); err != nil {
		return err
	}
	if _, err := g.to.peek(ctx); err != nil {
		return fmt.Errorf("--backup-to: %w. Nothing was changed", err)
	}
	s.saver().BackupBeforeRemoval(g.to.store, g.to.recipients, clusters)
	return nil
}
