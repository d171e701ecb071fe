package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/render"
)

// restartPatience is how long check data waits for a voter that may be restarting.
const restartPatience = 10 * time.Second

func (a *app) checkDataCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "data",
		Short: "Check that all members hold the same keys and values",
		Long: `Exits 0 if the voters of every etcd cluster have the same hash of their keys and
values at one revision. Exits 3 if they differ, or if a voter cannot be hashed. When
a majority agrees, it names the members that differ.

It is safe to run under writes and compactions, and changes nothing. Each member
reads its whole database, one at a time. Writes through that member wait meanwhile.`,
		Example: `  quorate check data
  quorate check data -f inventory.yaml -o json`,
		Args: noArgs,
	}
	t := a.target(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		s, err := t.open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		ctx, cancel := t.bounded(ctx)
		defer cancel()
		t.log.Text(0, render.Faint, "Hashing the data of each member, one at a time.")
		view, err := s.lookFor(ctx, planner.HashEverything)
		if err != nil {
			return err
		}
		if planner.HashesMayFollow(view) != nil {
			view = s.awaitHashes(ctx, view)
		}
		t.report.View, t.report.Result = view, render.HashesResult(view)
		t.answer(advice.ExplainData(view))
		return nil
	})
	return cmd
}

// awaitHashes returns a view in which every voter was hashed, or else the one given.
func (s *session) awaitHashes(ctx context.Context, view *membership.View) *membership.View {
	deadline := time.Now().Add(restartPatience)
	last, _ := s.Until(ctx, planner.HashIfComplete, func(view *membership.View) string { // without an answer, the refusal stands
		if m := planner.HashesMayFollow(view); m != nil && time.Now().Before(deadline) {
			return "the hash of " + m.Label()
		}
		return ""
	})
	if last == nil || planner.HashesMayFollow(last) != nil {
		return view
	}
	return last
}
