package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"

	"github.com/quorate-etcd/quorate/internal/history"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// identify returns who runs a command here.
func identify(command string) history.Actor {
	actor := history.Actor{Command: command, User: fmt.Sprintf("uid %d", os.Getuid())}
	if u, err := user.Current(); err == nil {
		actor.User = u.Username
	}
	if os.Getuid() == 0 {
		actor.User = cmp.Or(os.Getenv("SUDO_USER"), actor.User)
	}
	actor.Host, _ = os.Hostname() // the rest is still something to go by
	return actor
}

// recordStep adds a step to the history of each cluster that it changes.
func (s *Session) recordStep(step reconcile.Record) {
	if spec, _ := step.Action.Spec(); spec.Passive {
		return // it changes nothing
	}
	for name, admin := range s.Admins {
		if own := step; slices.Contains(step.Clusters(), name) {
			own.Cluster = name
			admin.Record(s.actor().Encode(own))
		}
	}
}

// Remember adds to a cluster's history what a command has done outside the loop.
func (s *Session) Remember(r history.Record) {
	s.Admins[r.Cluster].Record(s.actor().Sign(r))
}

// History reads a cluster's records, oldest first, from its most current voter. It also
// says of each record that it cannot read why that is.
func (s *Session) History(ctx context.Context, c *membership.Cluster) (records []history.Record, unread []string, err error) {
	voters := slices.DeleteFunc(c.Roster().Voters(), func(m *membership.MemberState) bool { return m.URL == "" })
	if len(voters) == 0 {
		return nil, nil, fmt.Errorf("no voter of %s answers", c.Spec.Name)
	}
	source := slices.MaxFunc(voters, func(a, b *membership.MemberState) int {
		return cmp.Compare(a.Status.AppliedIndex, b.Status.AppliedIndex)
	})
	stored, err := s.Admins[c.Spec.Name].History(ctx, source.URL, source.Healthy())
	if err != nil {
		return nil, nil, fmt.Errorf("reading the history of %s: %w", c.Spec.Name, err)
	}
	for _, entry := range stored {
		if record, err := history.Decode(entry.Value); err != nil {
			unread = append(unread, fmt.Sprintf("%s in %s is not shown: %v", entry.Key, c.Spec.Name, err))
		} else {
			records = append(records, record)
		}
	}
	return records, unread, nil
}
