package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// The calls in this file go straight to etcd, so that they can stage and verify
// quorate's work without relying on any of it. Each waits until ctx ends for a
// cluster that cannot answer.

// Members returns the linearizable member list.
func (c *Cluster) Members(ctx context.Context) ([]*pb.Member, error) {
	return ask(ctx, c, func(ctx context.Context, m *Member) ([]*pb.Member, error) {
		// etcd 3.4 lists members without consulting the quorum.
		if err := m.read(ctx); err != nil {
			return nil, err
		}
		list, err := m.client.MemberList(ctx)
		if err != nil {
			return nil, err
		}
		return list.Members, nil
	})
}

// Voters returns the sorted names of the machines whose members are voters. A
// voter on no machine appears as its peer URLs.
func (c *Cluster) Voters(ctx context.Context) ([]string, error) {
	members, err := c.Members(ctx)
	var names []string
	for _, listed := range members {
		if listed.IsLearner {
			continue
		}
		if m := c.seatOf(listed); m != nil {
			names = append(names, m.Machine.Name)
		} else {
			names = append(names, strings.Join(listed.PeerURLs, ","))
		}
	}
	slices.Sort(names)
	return names, err
}

func (c *Cluster) seatOf(listed *pb.Member) *Member {
	if m := c.find(func(m *Member) bool { return uint64(m.ID()) == listed.ID }); m != nil {
		return m
	}
	return c.find(func(m *Member) bool { return slices.Contains(listed.PeerURLs, m.PeerURL) })
}

// listedAt returns the member that is listed with a peer URL. It needs no quorum, which
// a cluster may lack until that very member starts.
func (c *Cluster) listedAt(ctx context.Context, peerURL string) (*pb.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var opts []clientv3.OpOption
	lookUp := func(ctx context.Context, m *Member) (*pb.Member, error) {
		list, err := m.client.MemberList(ctx, opts...)
		if err != nil {
			return nil, err
		}
		for _, listed := range list.Members {
			if slices.Contains(listed.PeerURLs, peerURL) {
				return listed, nil
			}
		}
		return nil, fmt.Errorf("no member is listed at %s", peerURL)
	}
	quorumCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if listed, err := ask(quorumCtx, c, lookUp); err == nil {
		return listed, nil
	}
	opts = append(opts, clientv3.WithSerializable())
	return ask(ctx, c, lookUp)
}

// leaderStatus returns the leader, and the status of a member that follows it.
// It leaves no status request in flight, because etcd panics on one that arrives
// just after the member's removal.
func (c *Cluster) leaderStatus(ctx context.Context) (leader *Member, status *pb.StatusResponse, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		m, err := ask(ctx, c, func(ctx context.Context, m *Member) (*Member, error) { return m, m.read(ctx) })
		if err != nil {
			return err
		}
		if status, err = m.status(ctx); err != nil {
			return err
		}
		list, err := m.client.MemberList(ctx)
		if err != nil {
			return err
		}
		for _, listed := range list.Members {
			if leader = c.seatOf(listed); listed.ID == status.Leader && leader != nil && leader.awake() {
				return nil
			}
		}
		return fmt.Errorf("no running member leads %s", c.Name)
	})
	return leader, status, err
}

// Leader returns the member that leads.
func (c *Cluster) Leader(ctx context.Context) (*Member, error) {
	m, _, err := c.leaderStatus(ctx)
	return m, err
}

// Term returns the raft term, which each election and each handover raises.
func (c *Cluster) Term(ctx context.Context) (uint64, error) {
	_, status, err := c.leaderStatus(ctx)
	return status.GetRaftTerm(), err
}

// MoveLeaderTo makes a machine's member the leader.
func (c *Cluster) MoveLeaderTo(ctx context.Context, machine string) error {
	target := c.Member(machine)
	return retry(ctx, func(ctx context.Context) error {
		leader, err := c.Leader(ctx)
		if err != nil || leader == target {
			return err
		}
		_, err = leader.client.MoveLeader(ctx, uint64(target.ID()))
		return err
	})
}

// AddLearner lists a machine's member as a learner without starting it, and
// returns its ID and the settings for [Member.Join].
func (c *Cluster) AddLearner(ctx context.Context, machine string) (id membership.MemberID, env []string, err error) {
	m := c.Member(machine)
	var members []*pb.Member
	err = c.change(ctx, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberAddAsLearner(ctx, []string{m.PeerURL})
		if err == nil || errors.Is(err, rpctypes.ErrPeerURLExist) {
			members, err = c.Members(ctx)
		}
		return err
	})
	if err != nil {
		return 0, nil, fmt.Errorf("adding %s: %w", m, err)
	}
	var peers []string
	for _, listed := range members {
		name := listed.Name
		if slices.Contains(listed.PeerURLs, m.PeerURL) {
			id, name = membership.MemberID(listed.ID), m.Name
		}
		for _, url := range listed.PeerURLs {
			peers = append(peers, name+"="+url)
		}
	}
	return id, []string{"ETCD_INITIAL_CLUSTER=" + strings.Join(peers, ","), "ETCD_INITIAL_CLUSTER_STATE=existing"}, nil
}

// AddVoter adds, starts and promotes a machine's member, as a platform would.
func (c *Cluster) AddVoter(ctx context.Context, machine string) error {
	m := c.Member(machine)
	id, env, err := c.AddLearner(ctx, machine)
	if err != nil {
		return err
	}
	if err := m.Join(ctx, env); err != nil {
		return err
	}
	err = c.change(ctx, func(ctx context.Context, client *clientv3.Client) error {
		if _, err := client.MemberPromote(ctx, uint64(id)); !errors.Is(err, rpctypes.ErrMemberNotLearner) {
			return err
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("promoting %s: %w", m, err)
	}
	return m.WaitReady(ctx)
}

// Remove removes a member, under no checks but etcd's own.
func (c *Cluster) Remove(ctx context.Context, id membership.MemberID) error {
	return c.change(ctx, func(ctx context.Context, client *clientv3.Client) error {
		if _, err := client.MemberRemove(ctx, uint64(id)); !errors.Is(err, rpctypes.ErrMemberNotFound) {
			return err
		}
		return nil
	})
}

// change sends a repeatable call through the leader until it succeeds.
func (c *Cluster) change(ctx context.Context, call func(context.Context, *clientv3.Client) error) error {
	return retry(ctx, func(ctx context.Context) error {
		leader, err := c.Leader(ctx)
		if err != nil {
			return err
		}
		return call(ctx, leader.client)
	})
}

// Settling is how long etcd wants a peer connected before it counts, and a margin.
const Settling = 5500 * time.Millisecond

// WaitSettled waits out the five seconds after a member starts, during which
// etcd answers most membership changes with "unhealthy cluster". etcd does not
// show when they end, so callers should still be ready to retry.
func (c *Cluster) WaitSettled(ctx context.Context) error {
	for _, m := range c.Seats() {
		m.mu.Lock()
		started := m.started
		m.mu.Unlock()
		if !sleep(ctx, time.Until(started.Add(Settling))) {
			return ctx.Err()
		}
	}
	return nil
}
