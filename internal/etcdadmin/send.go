package etcdadmin

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Send makes one call, once, through the member at the URL via. Its error is of
// one of the planner's classes, or else a plain failure.
func (c *Cluster) Send(ctx context.Context, step planner.Step, via string) error {
	l, id := c.conn(via), uint64(step.Member)
	var (
		reached peer.Peer
		err     error
	)
	switch opt := grpc.Peer(&reached); step.Action {
	case planner.Remove:
		_, err = pb.NewClusterClient(l).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id}, opt)
		if err == nil {
			c.noteRemoval(step.Member)
		}
	case planner.AddLearner:
		_, err = pb.NewClusterClient(l).MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{step.PeerURL}, IsLearner: true}, opt)
	case planner.Promote:
		_, err = pb.NewClusterClient(l).MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id}, opt)
	case planner.MoveLeader:
		err = moveLeader(ctx, l, id, opt)
	case planner.Disarm:
		alarm := pb.AlarmType(pb.AlarmType_value[string(step.Alarm.Type)])
		_, err = pb.NewMaintenanceClient(l).Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: id, Alarm: alarm}, opt)
	case planner.UpdatePeer:
		_, err = pb.NewClusterClient(l).MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: id, PeerURLs: []string{step.PeerURL}}, opt)
	case planner.Compact:
		// For a revision that is compacted already, it still waits until the member has done that.
		if _, err = pb.NewKVClient(l).Compact(ctx, &pb.CompactionRequest{Revision: step.Revision, Physical: true}, opt); is(err, rpctypes.ErrCompacted) {
			err = nil
		}
	case planner.Defrag:
		_, err = pb.NewMaintenanceClient(l).Defragment(ctx, &pb.DefragmentRequest{}, opt)
	case planner.ProveWrite:
		err = proveWrite(ctx, l, opt)
	default:
		return fmt.Errorf("%q is not a call to etcd", step.Action)
	}
	if err != nil && reached.Addr == nil {
		// No stream was opened, so nothing left this host.
		return fmt.Errorf("%w: %s", planner.ErrTransient, status.Convert(err).Message())
	}
	return classify(step.Action, err, c.cfg.User)
}

// handOverPoll is how often the old leader is asked whether it has handed over.
const handOverPoll = 5 * time.Millisecond

// moveLeader returns once the leader follows the target. That takes milliseconds, but etcd
// looks only once a heartbeat, so its Status tells well before it answers the call.
func moveLeader(ctx context.Context, leader *memberConn, target uint64, opt grpc.CallOption) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, moved := pb.NewMaintenanceClient(leader), make(chan bool, 1)
	go func() {
		defer close(moved)
		for pause(ctx, handOverPoll) {
			if reply, err := client.Status(ctx, &pb.StatusRequest{}); err == nil && reply.GetLeader() == target {
				moved <- true
				cancel()
				return
			}
		}
	}()
	_, err := client.MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: target}, opt)
	if cancel(); <-moved {
		return nil
	}
	return err
}

// probeKey is written and deleted again, to prove that a cluster takes writes.
const probeKey = "/quorate/write"

// proveWrite writes twice. A member that is over its quota raises NOSPACE when it applies
// a write, and lets that one succeed.
func proveWrite(ctx context.Context, l *memberConn, opt grpc.CallOption) error {
	kv := pb.NewKVClient(l)
	for range 2 {
		_, err := kv.Put(ctx, &pb.PutRequest{Key: []byte(probeKey)}, opt)
		if err == nil {
			_, err = kv.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte(probeKey)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Flush makes all that is committed durable. etcd writes a commit index to disk
// only with a later entry, and without it a member restarts with the old member
// list. Listing the alarms is such an entry, changes nothing, and works under one.
func (c *Cluster) Flush(ctx context.Context, via string) error {
	if _, err := pb.NewMaintenanceClient(c.conn(via)).Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET}); err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return nil
}

func (c *Cluster) noteRemoval(id membership.MemberID) {
	for _, l := range c.conns {
		if _, t, err := l.connection(); err == nil {
			t.note(func() {
				// One that has started a cluster of its own has the same ID, and will not exit.
				if t.member == id && !t.alone {
					t.removed = time.Now()
				}
			})
		}
	}
}
