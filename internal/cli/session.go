package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/host"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/render"
)

// A session is a command's open control plane.
type session struct {
	*controlplane.Session
	*target
	plane *controlplane.ControlPlane
	fleet *host.Fleet

	finishEvents func()
}

// Close drops the connections to etcd and to machines.
func (s *session) Close() {
	s.Session.Close()
	s.fleet.Close()
	s.finishEvents()
}

// open reads the flags and opens the control plane, which the caller must close.
// Each of adjust may change it, or reject it, first.
func (t *target) open(ctx context.Context, adjust ...func(*controlplane.ControlPlane) error) (*session, error) {
	plane, err := t.controlPlane(ctx)
	if err != nil {
		return nil, err
	}
	plane.Invocation = t.invocation()
	if err := t.hosts.apply(plane); err != nil {
		return nil, err
	}
	for _, change := range adjust {
		if err := change(plane); err != nil {
			return nil, err
		}
	}
	s := &session{Session: plane.Open(t.cmd.CommandPath(), t.probeTimeout), target: t, plane: plane, fleet: fleetOf(plane)}
	s.Notify = render.NewProgress(t.log).Notify
	s.finishEvents = s.announceRemovals(ctx)
	return s, nil
}

// bounded applies --timeout. Time spent at a question is not counted.
func (t *target) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return within(ctx, t.timeout)
}

func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
}

// look observes the control plane, and says how it was found and reached.
func (s *session) look(ctx context.Context) (*membership.View, error) { return s.lookFor(ctx, nil) }

// lookFor is look, with the evidence that a decision needs.
func (s *session) lookFor(ctx context.Context, question membership.Question) (*membership.View, error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	view, err := s.Look(ctx, question)
	if err != nil {
		if ctx.Err() != nil {
			s.report.Outcome = advice.Waiting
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
func (t *target) inspect(ctx context.Context, question membership.Question) (*membership.View, error) {
	s, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.lookFor(ctx, question)
}

// knownClusters rejects a --cluster that the control plane does not have.
func knownClusters(names ...string) func(*controlplane.ControlPlane) error {
	return func(plane *controlplane.ControlPlane) error {
		known := plane.ClusterNames()
		for _, name := range names {
			if !slices.Contains(known, name) {
				return fmt.Errorf("there is no cluster %q; the clusters are %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}

// oneCluster settles the --cluster of a command that takes one cluster at a time.
func (t *target) oneCluster(name *string) func(*controlplane.ControlPlane) error {
	return func(plane *controlplane.ControlPlane) error {
		switch names := plane.ClusterNames(); {
		case *name != "":
		case len(names) > 1 && plane.DefaultCluster != "":
			*name = plane.DefaultCluster
			t.note(render.Warn, fmt.Sprintf("This is only for %s. The clusters are %s. To choose another, pass --cluster.", *name, strings.Join(names, ", ")))
		case len(names) > 1:
			return fmt.Errorf("%s takes one cluster at a time. Pass --cluster with one of %s", t.cmd.Name(), strings.Join(names, ", "))
		default:
			*name = names[0]
		}
		return knownClusters(*name)(plane)
	}
}
