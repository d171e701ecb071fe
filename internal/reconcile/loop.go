// Package reconcile walks a control plane to its goal: observe, plan, take the
// first step, and observe again. It stores no progress, so running it again is
// how it resumes. What to do is always the planner's decision.
package reconcile

import (
	"context"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Cluster is a connection to one etcd cluster. Members are addressed by the URL
// at which they answered in the last round.
type Cluster interface {
	Observe(ctx context.Context, spec membership.ClusterSpec, machines []membership.Machine, scope membership.Scope) membership.Observation
	Inquire(ctx context.Context, q membership.Inquiry) membership.Testimony
	// Transfer estimates how much of the database a learner has been sent.
	Transfer(ctx context.Context, leader membership.Respondent, learner membership.MemberID) membership.Transfer
	// Send returns an error of one of membership's classes, or a plain failure.
	Send(ctx context.Context, step planner.Step, via string) error
	// Flush makes all that is committed durable.
	Flush(ctx context.Context, via string) error

	// Route sets the member through which the lock is taken, kept and freed.
	Route(via string)
	TryLock(ctx context.Context, holder string) error
	VerifyLock(ctx context.Context) error
	Unlock(ctx context.Context) error
	// Abandon leaves the lock to expire.
	Abandon()
}

// Loop acts on one control plane, from one goroutine at a time.
type Loop struct {
	// Inventory is called in every round.
	Inventory func(context.Context) (membership.Inventory, error)
	// Clusters has an entry for each cluster of the inventory.
	Clusters map[string]Cluster
	// Hook carries out a step on a machine that is not left to Hosts. The planner asks
	// for it only if the inventory, or the request, says that there is one.
	Hook func(context.Context, planner.Step) error
	// Hosts, if set, lets plans stop and start etcd, and move its data aside.
	Hosts func(machine *membership.Machine, cluster string) Host
	// BeforeVoterRemoval, if set, is called under the lock before a run first
	// removes a voter. If it fails, the run stops.
	BeforeVoterRemoval func(context.Context, *membership.View) error
	// Notify, if set, hears of each step and each wait.
	Notify func(Event)
	// Ended, if set, hears of each step that was done or has failed. It must not block.
	Ended func(Record)
	// Holder is how the lock describes this process to those who wait for it.
	Holder string
	// NoWait ends a run as Waiting where it would wait for a machine or for
	// the lock, for callers that come back by themselves.
	NoWait bool
}

// pause spaces out the rounds of a wait that began at since: closely at first,
// when most waits end, and never so far apart that the end is missed by much.
func pause(ctx context.Context, since time.Time) {
	select {
	case <-time.After(min(max(time.Since(since)/20, 5*time.Millisecond), 500*time.Millisecond)):
	case <-ctx.Done():
	}
}

func (l *Loop) notify(e Event) {
	if state, ended := map[EventKind]State{StepDone: Done, StepFailed: Failed}[e.Kind]; ended && l.Ended != nil {
		l.Ended(Record{Step: e.Step, State: state})
	}
	if l.Notify != nil {
		l.Notify(e)
	}
}
