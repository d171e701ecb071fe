package etcdadmin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/coreos/go-semver/semver"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// electionPoll is how often a probe asks again while a leader is being elected.
const electionPoll = 25 * time.Millisecond

// probe finds out all that one client URL will tell before ctx ends. It passes
// what it has to early as soon as it has a member list, so that the other members
// need not wait for a read that may never return.
func (l *memberConn) probe(ctx context.Context, progress func(), early func(membership.Answer)) membership.Answer {
	l.progress.Store(&progress)
	var best membership.Answer
	for redialled := false; ; {
		a, err := l.attempt(ctx, early)
		if ctx.Err() == nil || best.Reach == "" || a.Reach == membership.Answered {
			best = a
		}
		switch {
		case err == nil:
			return a
		case is(err, rpctypes.ErrLeaderChanged, rpctypes.ErrNoLeader, rpctypes.ErrTimeout) && pause(ctx, electionPoll):
			l.progress.Store(nil) // the same reply again is no progress
			continue
		case fromEtcd(err), ctx.Err() != nil && best.Reach == membership.Answered:
			return best
		}
		if ctx.Err() == nil || errors.Is(context.Cause(ctx), errProbeTimeout) {
			l.reset()
		}
		// A kept connection may have broken for reasons that are now over.
		if ctx.Err() != nil || redialled || a.Reach == membership.Unreachable {
			return best
		}
		redialled = true
	}
}

// attempt returns how far it got, and the error that stopped it.
func (l *memberConn) attempt(ctx context.Context, early func(membership.Answer)) (membership.Answer, error) {
	a := membership.Answer{URL: l.url}
	conn, trace, err := l.connection()
	if err != nil {
		a.Reach, a.Detail = membership.Blocked, err.Error()
		return a, err
	}
	if conn.GetState() == connectivity.Ready && trace.justRemoved() {
		return a, nil
	}
	if conn.GetState() == connectivity.Ready {
		trace.note(func() { trace.heard = false })
	}
	readCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	read := sync.OnceValues(func() (currentState, error) { return l.readCurrent(readCtx) })
	err = l.greet(ctx, &a, func() {
		early(a)
		go read() //nolint:errcheck // prove gets the same result
	})
	if denied(err) && l.cluster.cfg.User != "" && is(l.logIn(ctx), rpctypes.ErrNoLeader) {
		err = rpctypes.ErrGRPCNoLeader
	}
	if err == nil && a.Reach == membership.Answered {
		trace.note(func() { trace.member, trace.alone = a.MemberID, len(a.Members) == 1 })
		if early(a); !a.Status.Learner {
			err = l.prove(ctx, &a, read)
		}
	}
	a.Certificate, a.Issuer = trace.certificates()

	cfg := &l.cluster.cfg
	switch {
	case err == nil:
	case denied(err):
		a = membership.Answer{URL: l.url, Reach: membership.Blocked, Detail: describeDenial(err, cfg.User), Certificate: a.Certificate}
	case a.Reach == membership.Answered && ctx.Err() != nil:
		a.Detail = fmt.Sprintf("no linearizable read within %s", cfg.ProbeTimeout)
	case a.Reach == membership.Answered:
		a.Detail = status.Convert(err).Message()
	case is(err, rpctypes.ErrNoLeader):
		a.Reach, a.Detail = membership.Leaderless, "it has no leader, and so cannot check a password"
	case fromEtcd(err):
		a.Reach, a.Detail = membership.Blocked, status.Convert(err).Message()
	default:
		a.Reach, a.Detail = trace.diagnose(ctx.Err() != nil, cfg.ProbeTimeout, l.cluster.clientCertificate())
	}
	return a, err
}

// greet asks for what a member can tell without quorum. Logging in does need
// quorum, but older releases tell this much to a stranger.
//
// Status makes etcd panic between applying its own removal and exiting. So the
// list comes first, and a member that is not on its own list is asked no more: its
// answer has that list and no Reach. For one that is, listed is called before Status.
func (l *memberConn) greet(ctx context.Context, a *membership.Answer, listed func()) error {
	if l.needsLogIn() {
		if err := l.logIn(ctx); err != nil && !is(err, rpctypes.ErrNoLeader) {
			return err
		}
	}
	list, err := pb.NewClusterClient(l).MemberList(ctx, &pb.MemberListRequest{})
	switch {
	case is(err, errNotForLearner):
	case err != nil:
		return err
	case slices.ContainsFunc(list.GetMembers(), func(m *pb.Member) bool { return m.GetID() == 0 }):
		// A proxy lists itself, and passes the other calls on to any member.
		a.Reach, a.Detail = membership.Blocked, "it is a gRPC proxy, which hides the members; give the URL of a member itself"
		return nil
	default:
		a.Members = convertMembers(list.GetMembers())
		if !slices.ContainsFunc(list.GetMembers(), func(m *pb.Member) bool { return m.GetID() == list.GetHeader().GetMemberId() }) {
			return nil
		}
		listed()
	}
	return l.identify(ctx, a)
}

// identify asks the member who it is.
func (l *memberConn) identify(ctx context.Context, a *membership.Answer) error {
	reply, err := pb.NewMaintenanceClient(l).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	a.Reach = membership.Answered
	a.ClusterID = membership.ClusterID(reply.GetHeader().GetClusterId())
	a.MemberID = membership.MemberID(reply.GetHeader().GetMemberId())
	a.Status = membership.Status{
		Version:        reply.GetVersion(),
		StorageVersion: reply.GetStorageVersion(),
		DBSize:         reply.GetDbSize(),
		DBSizeInUse:    reply.GetDbSizeInUse(),
		Quota:          quotaOf(reply),
		Learner:        reply.GetIsLearner(),
		Leader:         membership.MemberID(reply.GetLeader()),
		Term:           reply.GetRaftTerm(),
		CommitIndex:    reply.GetRaftIndex(),
		AppliedIndex:   reply.GetRaftAppliedIndex(),
		Revision:       reply.GetHeader().GetRevision(),
	}
	if downgrade := reply.GetDowngradeInfo(); downgrade.GetEnabled() {
		a.Status.DowngradeTo = downgrade.GetTargetVersion()
	}
	a.Status.Alarms, a.Status.Errors = parseErrors(reply.GetErrors())
	return nil
}

// A currentState is what linearizable reads through one member gave.
type currentState struct {
	list         *pb.MemberListResponse
	reservations []membership.Reservation
	// unread says why the user may not read those.
	unread string
}

// readCurrent makes the linearizable read that health rests on (rule 1), and beside it
// reads the reservations (rule 16).
func (l *memberConn) readCurrent(ctx context.Context) (state currentState, err error) {
	var (
		reading sync.WaitGroup
		unread  error
	)
	reading.Go(func() { state.reservations, unread = l.readReservations(ctx) })
	state.list, err = pb.NewClusterClient(l).MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	// A login that has stopped working is a fault, and says nothing of what the user may read.
	if reading.Wait(); is(unread, rpctypes.ErrPermissionDenied) || denied(unread) && l.cluster.cfg.User == "" {
		state.unread, unread = status.Convert(unread).Message(), nil
	}
	return state, cmp.Or(err, unread)
}

// prove completes a voter's answer. read waits for the reads that went with its Status.
func (l *memberConn) prove(ctx context.Context, a *membership.Answer, read func() (currentState, error)) error {
	// 3.4 gives no linearizable list, but after a linearizable Range its list is current.
	if v, err := semver.NewVersion(a.Status.Version); err == nil && v.LessThan(semver.Version{Major: 3, Minor: 5}) {
		if _, err := pb.NewKVClient(l).Range(ctx, &pb.RangeRequest{Key: []byte(lockPrefix), CountOnly: true}); err != nil {
			return err
		}
		read = func() (currentState, error) { return l.readCurrent(ctx) }
	}
	state, err := read()
	if err != nil {
		return err
	}
	header := state.list.GetHeader()
	if header.GetRaftTerm() != a.Status.Term || a.Status.Leader == 0 || len(a.Status.Alarms) > 0 {
		// There was an election meanwhile, or the member may just have applied a disarm.
		if err := l.identify(ctx, a); err != nil {
			return err
		}
	}
	if membership.ClusterID(header.GetClusterId()) != a.ClusterID || membership.MemberID(header.GetMemberId()) != a.MemberID {
		a.Detail = "different members answer at " + l.url
		return nil
	}
	if a.Status.Leader == a.MemberID {
		l.timeReservations(ctx, state.reservations)
	}
	a.Members, a.Linearizable = convertMembers(state.list.GetMembers()), true
	a.Reservations, a.ReservationsUnread = state.reservations, state.unread
	l.cluster.authority.set(l)
	return nil
}

func convertMembers(list []*pb.Member) []membership.Member {
	members := make([]membership.Member, len(list))
	for i, m := range list {
		members[i] = membership.Member{
			ID: membership.MemberID(m.GetID()), Name: m.GetName(), Learner: m.GetIsLearner(),
			PeerURLs: m.GetPeerURLs(), ClientURLs: m.GetClientURLs(),
		}
	}
	return members
}

var alarmText = regexp.MustCompile(`^\s*(?:memberID:\s*(\d+)\s+)?alarm:\s*(NOSPACE|CORRUPT)`)

// parseErrors sorts the errors of a Status reply. The Alarm call would give alarms
// typed, but even to list them it writes to the raft log and needs quorum.
func parseErrors(texts []string) (alarms []membership.Alarm, unknown []string) {
	for _, text := range texts {
		if match := alarmText.FindStringSubmatch(text); match != nil {
			id, _ := strconv.ParseUint(match[1], 10, 64) // no ID names no member
			alarms = append(alarms, membership.Alarm{Type: membership.AlarmType(match[2]), Member: membership.MemberID(id)})
		} else if text != rpctypes.ErrNoLeader.Error() {
			unknown = append(unknown, text)
		}
	}
	return alarms, unknown
}

// pause waits, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
