// Package upgrade gathers the evidence that the check of an upgrade needs, beyond a
// view. It decides nothing, and changes nothing.
package upgrade

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/host"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Examiner examines the members of one control plane.
type Examiner struct {
	Session *controlplane.Session
	Hosts   *host.Fleet
	// Began hears that a member's database is being read, and returns what hears how far.
	Began func(*membership.MemberState) func(done, total uint64)
}

// Examine returns the upgrade to that release, with its evidence.
func (e Examiner) Examine(ctx context.Context, view *membership.View, to planner.Release) planner.Upgrade {
	u := planner.Upgrade{
		To: to, Stores: map[membership.MemberRef]planner.Store{},
		Flags: map[membership.MemberRef]planner.Reading[[]string]{}, Auth: map[string]planner.Reading[bool]{},
	}
	for _, c := range view.Clusters {
		if c.QuorumState != membership.HasQuorum {
			continue
		}
		for _, m := range c.Members {
			if u.NeedsAuth(m) && m.HealthyVoter() && !u.Auth[c.Spec.Name].Read {
				u.Auth[c.Spec.Name] = reading(e.Session.Admins[c.Spec.Name].AuthEnabled(ctx, m.URL))
			}
			if u.NeedsStore(m) {
				u.Stores[m.Ref()] = reading(e.store(ctx, m))
			}
			if u.NeedsFlags(m) {
				u.Flags[m.Ref()] = reading(e.flags(ctx, m))
			}
		}
	}
	return u
}

func reading[T any](value T, err error) planner.Reading[T] {
	if err != nil {
		return planner.Reading[T]{Problem: err.Error()}
	}
	return planner.Reading[T]{Value: value, Read: true}
}

// flags reads the names of those on a member's command line, from its machine.
func (e Examiner) flags(ctx context.Context, m *membership.MemberState) ([]string, error) {
	switch facts, err := e.Hosts.Host(m.Group.Site(), m.Ref().Cluster).Describe(ctx); {
	case errors.Is(err, host.ErrNoSSH):
		return nil, errors.New("pass --ssh to read the settings on other machines")
	case err != nil:
		return nil, err
	case facts.Supervisor != membership.StaticPod && facts.Supervisor != membership.SystemdUnit:
		return nil, errors.New("hooks or the platform start etcd there")
	case !facts.Holds(m):
		return nil, errors.New("the etcd that is set up there has other data")
	default:
		return facts.Flags, nil
	}
}

// store reads the member list in a member's database. No call of etcd 3.5 gives it, so
// the whole database passes through a private temporary file.
func (e Examiner) store(ctx context.Context, m *membership.MemberState) ([]membership.Member, error) {
	dir, err := os.MkdirTemp("", "quorate-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	saved, err := datadir.SaveSnapshot(ctx, filepath.Join(dir, "snapshot.db"), func(w io.Writer) error {
		return e.Session.Admins[m.Ref().Cluster].Snapshot(ctx, m.URL, w, e.Began(m))
	})
	if err != nil {
		return nil, err
	}
	stored, err := datadir.OpenSnapshot(ctx, saved.Path, datadir.SnapshotOptions{Bare: true})
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	return seq.Map(stored.Members, func(m datadir.Member) membership.Member {
		return membership.Member{ID: m.ID, Name: m.Name, Learner: m.Learner}
	}), nil
}
