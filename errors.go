package quorate

import (
	"errors"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
)

var (
	// ErrWaiting means that Apply stopped between two steps: its context ended, it lost
	// the lock, or a new member's etcd must be started. Observe, plan and apply again.
	ErrWaiting = errors.New("not finished")
	// ErrNoQuorum means that a cluster has lost quorum, on a member's own evidence. A
	// cluster that merely cannot be reached is a [Refusal] with the code "unreachable".
	ErrNoQuorum = errors.New("quorum is lost")
	// ErrUnknown means that a change was sent and never settled. It may still take
	// effect. Take it as neither done nor undone; observe, plan and apply again.
	ErrUnknown = errors.New("outcome unknown")
)

// Code names a kind of finding or refusal, such as "would-lose-quorum". They are those
// of the command's JSON, and [the manual] lists them.
//
// [the manual]: https://github.com/quorate-etcd/quorate/blob/main/docs/findings.md
type Code string

// Refusal is why something that was asked for will not be done.
type Refusal struct {
	Code Code
	// Cluster and Member are set where it is about one.
	Cluster string
	Member  ID
	// Message gives the cause, and Remedy the way out. Both are for people, and may quote
	// what members call themselves. What this package cannot do, a remedy gives as a
	// command line, where INVENTORY stands for a file that says what [Config] does.
	Message, Remedy string
}

// Error returns the message and the remedy.
func (r *Refusal) Error() string {
	if r.Remedy == "" {
		return r.Message
	}
	return r.Message + ". " + r.Remedy
}

// Is makes a refusal with the code "no-quorum" match [ErrNoQuorum].
func (r *Refusal) Is(target error) bool {
	return target == ErrNoQuorum && r.Code == Code(advice.CodeNoQuorum)
}

// refusalError is nil if there are no refusals.
func refusalError(view *membership.View, refusals advice.Refusals) (err error) {
	for _, r := range refusals {
		f := r.Finding()
		err = join(err, &Refusal{Code: Code(f.Code), Cluster: f.Cluster, Member: ID(f.Member), Message: inGoTerms(f.Message), Remedy: remedy(view, f)})
	}
	return err
}

// join is [errors.Join] that leaves a single error as it is.
func join(a, b error) error {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return errors.Join(a, b)
}
