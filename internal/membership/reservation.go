package membership

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// A Reservation says that a machine was cleared to go down, and may at any moment
// (rule 16). Each cluster keeps its own, one for each machine and holder.
type Reservation struct {
	// Key is where it is stored, and Lease is what ends it. No clock does.
	Key   string
	Lease LeaseID
	// Cluster is the one in which it was made, or zero if the record was not understood.
	Cluster ClusterID
	Machine string
	// Member is zero if the machine had none.
	Member MemberID
	Holder string
	// Until is when the lease is expected to end, if that is known.
	Until time.Time
	// Process was the member's then, and WasDown is set if it had none. Neither
	// is set for a reservation that lasts until it is released.
	Process Process
	WasDown bool
}

// LeaseID identifies an etcd lease.
type LeaseID int64

// Reserved reports whether the member counts as down, whatever its health.
func (m *MemberState) Reserved() bool { return len(m.Reservations) > 0 }

// Available reports whether the member can be counted on for quorum.
func (m *MemberState) Available() bool { return m.HealthyVoter() && !m.Reserved() }

// Covers reports whether the reservation is about the member, or its machine.
func (r Reservation) Covers(m *MemberState) bool { return r.Member == m.ID || m.IsCalled(r.Machine) }

// EndsOnReturn reports whether the member's return ends the reservation.
func (r Reservation) EndsOnReturn() bool { return r.Process != 0 || r.WasDown }

// outlivedBy reports whether the member has been away, and is back and caught up.
func (r Reservation) outlivedBy(m *MemberState) bool {
	now := m.ProcessReport().Process
	return m.UpToDate() && (r.WasDown || r.Process != 0 && now != 0 && now != r.Process)
}

// ReservationsOf returns those that name a machine, which need not have a member.
func (c *Cluster) ReservationsOf(machine *Machine) []Reservation {
	return seq.Filter(c.Reservations, func(r Reservation) bool { return machine.IsCalled(r.Machine) })
}

// assessReservations finds those that are in force. What any proved voter has counts.
func (c *Cluster) assessReservations() {
	for _, a := range c.Observation.Answers {
		if a.Linearizable && a.ClusterID == c.ID {
			// Only the leader knows how long a lease has left.
			if c.Leader != nil && a.MemberID == c.Leader.ID {
				c.StoredReservations = slices.Concat(a.Reservations, c.StoredReservations)
			} else {
				c.StoredReservations = append(c.StoredReservations, a.Reservations...)
			}
			c.ReservationsUnread = cmp.Or(c.ReservationsUnread, a.ReservationsUnread)
		}
	}
	slices.SortStableFunc(c.StoredReservations, func(a, b Reservation) int { return strings.Compare(a.Key, b.Key) })
	c.StoredReservations = slices.CompactFunc(c.StoredReservations, func(a, b Reservation) bool { return a.Key == b.Key })

	for _, r := range c.StoredReservations {
		if r.Cluster != 0 && r.Cluster != c.ID {
			continue // it came with the data of a cluster that was recovered
		}
		covered := seq.Filter(c.Members, r.Covers)
		away := seq.Filter(covered, func(m *MemberState) bool { return !r.outlivedBy(m) })
		for _, m := range away {
			m.Reservations = append(m.Reservations, r)
		}
		if len(away) > 0 || len(covered) == 0 {
			c.Reservations = append(c.Reservations, r)
		}
	}
}

// mayBeBack reports whether a new process would end a reservation of the member.
func (m *MemberState) mayBeBack() bool {
	return slices.ContainsFunc(m.Reservations, func(r Reservation) bool { return r.Process != 0 })
}
