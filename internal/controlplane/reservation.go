package controlplane

import (
	"context"
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/history"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// reservationTimeout bounds the calls that store or delete one reservation.
const reservationTimeout = 5 * time.Second

// Reserved is the account of a claim. Only if its outcome is OK may the machine go down.
type Reserved struct {
	reconcile.Result
	// Verdict is that of the check under the lock.
	Verdict advice.Verdict
	// Reservations are those that were stored, in the order of the view's clusters.
	Reservations []membership.Reservation
}

// DefaultHolder is who reserves here, as USER@HOST.
func DefaultHolder() string {
	who := identify("")
	return who.User + "@" + who.Host
}

// Reserve checks a claim under the lock, moves leadership off its machine, and stores its
// reservation in every cluster (rule 16).
func (s *Session) Reserve(ctx context.Context, view *membership.View, claim planner.Claim) (r Reserved) {
	var verdict planner.Verdict
	r.Result = s.WithLock(ctx, view, reconcile.Act{
		Check: func(v *membership.View) planner.Verdict {
			// The last call before Do is with the view that was taken under the lock.
			view, verdict = v, claim.Check(v)
			return verdict
		},
		Do: func() error {
			r.Verdict = advice.ExplainStop(view, verdict)
			for _, c := range view.Clusters {
				reservation := claim.Reservation(c)
				call, cancel := context.WithTimeout(ctx, reservationTimeout)
				err := s.Admins[c.Spec.Name].Reserve(call, reservation)
				if cancel(); err != nil {
					return fmt.Errorf("could not reserve %s in %s, so it must stay up: %w", reservation.Machine, c.Spec.Name, err)
				}
				r.Reservations = append(r.Reservations, reservation)
				s.Remember(reservationRecord(planner.Reserved, c, reservation, "it is "+advice.Tenure(reservation)))
			}
			return nil
		},
	})
	return r
}

// Release deletes a reservation.
func (s *Session) Release(ctx context.Context, h planner.Holding) error {
	ctx, cancel := context.WithTimeout(ctx, reservationTimeout)
	defer cancel()
	admin := s.Admins[h.In.Spec.Name]
	if err := admin.Release(ctx, h.Reservation, h.Via); err != nil {
		return fmt.Errorf("could not release %s in %s: %w", h.Machine, h.In.Spec.Name, err)
	}
	admin.Route(h.Via)
	s.Remember(reservationRecord(planner.Released, h.In, h.Reservation, "it was "+advice.Tenure(h.Reservation)))
	return nil
}

// Renew makes a reservation last as long again as it did at first.
func (s *Session) Renew(ctx context.Context, h planner.Holding) error {
	ctx, cancel := context.WithTimeout(ctx, reservationTimeout)
	defer cancel()
	if err := s.Admins[h.In.Spec.Name].Renew(ctx, h.Reservation, h.Via); err != nil {
		return fmt.Errorf("could not renew the reservation of %s in %s: %w", h.Machine, h.In.Spec.Name, err)
	}
	return nil
}

func reservationRecord(action planner.Action, c *membership.Cluster, r membership.Reservation, reason string) history.Record {
	return history.Record{Cluster: c.Spec.Name, Action: action, Member: r.Member, Name: r.Machine, Machine: r.Machine, Reason: reason, State: reconcile.Done}
}
