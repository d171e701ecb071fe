package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/render"
)

// A session is a command's open control plane.
type session struct {
	*controlplane.Session
	*target
	plane *controlplane.ControlPlane
}

// open reads the flags and opens the control plane, which the caller must close.
// Each of adjust may change it, or reject it, first.
func (t *target) open(ctx context.Context, adjust ...func(*controlplane.ControlPlane) error) (*session, error) {
	plane, err := t.controlPlane(ctx)
	if err != nil {
		return nil, err
	}
	flags := t.remedyFlags()
	amend(plane, func(inv *membership.Inventory) { inv.Flags = flags })
	for _, change := range adjust {
		if err := change(plane); err != nil {
			return nil, err
		}
	}
	s := &session{Session: plane.Open(t.cmd.CommandPath(), t.probeTimeout), target: t, plane: plane}
	s.Notify = render.NewProgress(t.log).Notify
	return s, nil
}

// amend has every inventory of the control plane pass through change.
func amend(plane *controlplane.ControlPlane, change func(*membership.Inventory)) {
	list := plane.Inventory
	plane.Inventory = func(ctx context.Context) (membership.Inventory, error) {
		inv, err := list(ctx)
		if err == nil {
			change(&inv)
		}
		return inv, err
	}
}

// bounded applies --timeout. Time spent at a question is not counted.
func (t *target) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, t.timeout, fmt.Errorf("timed out after %s", t.timeout))
}

// look observes the control plane, and says how it was found and reached.
func (s *session) look(ctx context.Context) (*membership.View, error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	view, err := s.Look(ctx)
	if err != nil {
		if ctx.Err() != nil {
			s.report.Outcome = membership.Waiting
		}
		return nil, err
	}
	s.report.View = view
	notes := []string{s.plane.Description}
	if s.plane.Notes != nil {
		notes = append(notes, s.plane.Notes()...)
	}
	said := len(s.report.Notes)
	for _, note := range notes {
		s.note(render.Faint, note)
	}
	if len(s.report.Notes) > said {
		s.out.Blank()
	}
	return view, nil
}

// inspect opens the control plane, looks once, and closes it.
func (t *target) inspect(ctx context.Context) (*membership.View, error) {
	s, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.look(ctx)
}

// admitBlindSpots says what a decision was made without. status has findings for that.
func (a *app) admitBlindSpots(view *membership.View) {
	for _, unseen := range view.Inventory.Unseen {
		a.note(render.Warn, "Going by etcd alone: "+unseen+".")
	}
}

// knownClusters rejects a --cluster that the control plane does not have.
func knownClusters(names ...string) func(*controlplane.ControlPlane) error {
	return func(plane *controlplane.ControlPlane) error {
		known := clusterNames(plane)
		for _, name := range names {
			if !slices.Contains(known, name) {
				return fmt.Errorf("there is no cluster %q; the clusters are %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}

func clusterNames(plane *controlplane.ControlPlane) []string {
	var names []string
	for _, conn := range plane.Connections {
		names = append(names, conn.Cluster)
	}
	return names
}

// completeMembers completes the names of the members that are listed now.
func (t *target) completeMembers(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp
	t.quiet = true
	// cobra parses the flags twice to complete, which repeats every -f.
	t.files = slices.Compact(slices.Sorted(slices.Values(t.files)))
	t.timeout = t.probeTimeout * 2
	t.probeTimeout /= 4 // a name is wanted now, not a verdict on health
	s, err := t.open(cmd.Context())
	if err != nil {
		return nil, directive
	}
	defer s.Close()
	ctx, cancel := t.bounded(cmd.Context())
	defer cancel()
	view, err := s.Look(ctx)
	if err != nil {
		return nil, directive
	}
	var names []string
	for _, c := range view.Clusters {
		for _, m := range c.Members {
			if name := view.Handle(m); !slices.Contains(args, name) && !slices.Contains(names, name) && membership.Quote(name) == name {
				names = append(names, name)
			}
		}
	}
	return names, directive
}
