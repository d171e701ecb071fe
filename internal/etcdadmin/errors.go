package etcdadmin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/planner"
)

// Errors that rpctypes has no client-side name for.
var (
	errNotForLearner   = errors.New("etcdserver: rpc not supported for learner")
	errProposalDropped = errors.New("raft proposal dropped")
)

// is reports whether etcd answered with one of these errors. It goes by the text,
// because the gRPC code of the same error differs between releases.
func is(err error, targets ...error) bool {
	if err == nil {
		return false
	}
	text := status.Convert(err).Message()
	return slices.ContainsFunc(targets, func(target error) bool { return text == target.Error() })
}

// fromEtcd reports whether the error is etcd's answer, not the transport's.
func fromEtcd(err error) bool {
	return strings.HasPrefix(status.Convert(err).Message(), "etcdserver: ")
}

func denied(err error) bool {
	return is(err, rpctypes.ErrAuthFailed, rpctypes.ErrPermissionDenied, rpctypes.ErrUserEmpty,
		rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrUserNotFound)
}

func describeDenial(err error, user string) string {
	switch {
	case is(err, rpctypes.ErrAuthFailed):
		return fmt.Sprintf("authentication failed: etcd rejects user %q or the password", user)
	case user == "":
		return "authentication is enabled: pass --user, or a certificate whose common name is a user, with the root role"
	}
	return fmt.Sprintf("authentication failed: user %q needs the root role (%s)", user, status.Convert(err).Message())
}

// classify turns the error of a step that was sent into one of membership's
// classes. Whatever is not known to have had no effect is unclear (rule 9).
func classify(action planner.Action, err error, user string) error {
	if err == nil {
		return nil
	}
	text := status.Convert(err).Message()
	switch {
	case is(err, rpctypes.ErrUnhealthy):
		return planner.ErrSettling
	case is(err, rpctypes.ErrMemberNotFound) && action == planner.Remove:
		return planner.ErrNotFound
	case denied(err):
		return errors.New(describeDenial(err, user))
	// A defragmentation changes no data, and one that fails stops the walk (rule 15).
	case is(err, rpctypes.ErrMemberBadURLs, rpctypes.ErrMemberNotEnoughStarted), action == planner.Defrag:
		return errors.New(text)
	case is(err,
		// A new member's ID hashes its URL and the current second, so within a
		// second an add can collide with a member that exists or was removed.
		rpctypes.ErrMemberExist, rpctypes.ErrMemberNotFound,
		// Somebody else got there first; the next plan will know.
		rpctypes.ErrPeerURLExist, rpctypes.ErrTooManyLearners, rpctypes.ErrMemberNotLearner,
		rpctypes.ErrMemberLearnerNotReady, rpctypes.ErrNotLeader, errNotForLearner,
		rpctypes.ErrTooManyRequests, errProposalDropped),
		// Raft abandons a transfer after one election timeout, so none lands late.
		action == planner.MoveLeader,
		// These do no harm if they land late, or twice.
		action == planner.Compact, action == planner.ProveWrite:
		return fmt.Errorf("%w: %s", planner.ErrTransient, text)
	}
	return fmt.Errorf("%w: %s", planner.ErrUnclear, text)
}
