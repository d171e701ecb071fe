// Package host acts on the machines that run etcd: on this one directly, and on
// others through the system's ssh. It decides nothing. Every call may be repeated,
// and none deletes data (rule 17).
package host

import (
	"context"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Host is one cluster's etcd on one machine.
type Host interface {
	// Describe changes nothing. It fails if the machine cannot be reached, has no
	// such etcd, or could not be changed from here.
	Describe(ctx context.Context) (membership.Host, error)
	// Stop returns once etcd has ended, and nothing is about to start it again.
	Stop(ctx context.Context) error
	// Start returns once etcd is launched. Settings, if any, are first written where
	// that etcd reads them. It does nothing if etcd already runs with them.
	Start(ctx context.Context, settings *membership.Settings) error
	// MoveAside leaves the data directory empty, and returns where the data is now, or
	// "" if there was none. It fails while etcd runs, and if the directory holds the
	// data of another member than was seen in it.
	MoveAside(ctx context.Context, seen membership.Host) (string, error)
}
