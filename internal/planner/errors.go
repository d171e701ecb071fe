package planner

import (
	"errors"
	"time"
)

// The classes of error that sending a step, or taking the lock, can end in. An
// error of no class is a plain failure: the step did not happen and will not.
var (
	// ErrSettling means that etcd wants its members connected for five seconds.
	ErrSettling = errors.New("etcd admits a change only once its members have been connected for five seconds")
	// ErrTransient means that nothing happened, for a reason known to pass.
	ErrTransient = errors.New("not admitted yet")
	// ErrUnclear means that the step may have happened, or may still (rule 9).
	ErrUnclear = errors.New("no clear reply")
	// ErrNotFound means that etcd does not know the member to be removed.
	ErrNotFound = errors.New("etcd does not know the member")
	// ErrLockLost means that the lock's lease ran out or its key was deleted.
	ErrLockLost = errors.New("the lock was lost")
)

// LockTTL is how long a lock lasts that is not renewed, give or take an election.
const LockTTL = 10 * time.Second

// LockHeldError means that somebody else has the lock.
type LockHeldError struct {
	// Holder is how the holder describes itself.
	Holder string
}

func (e *LockHeldError) Error() string { return "the lock is held by " + e.Holder }
