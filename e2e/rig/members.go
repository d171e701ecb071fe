//go:build e2e || bench

package rig

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const attemptTimeout = 2 * time.Second

// memberList reads a key first, because etcd 3.4 has no linearizable list.
func memberList(client *clientv3.Client) (*clientv3.MemberListResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	if _, err := client.Get(ctx, "health"); err != nil {
		return nil, err
	}
	return client.MemberList(ctx)
}

func memberStatus(client *clientv3.Client) (*pb.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	return pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
}

func voterNames(members []*pb.Member) []string {
	var names []string
	for _, member := range members {
		if !member.IsLearner {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return names
}

// clients returns a client for each machine that runs etcd now.
type clients func() []*clientv3.Client

// first offers each to try, until it succeeds.
func (c clients) first(t testing.TB, what string, try func(*clientv3.Client) error) {
	t.Helper()
	sandboxtest.Eventually(t, what, func() error {
		err := errors.New("no machine runs etcd")
		for _, client := range c() {
			if err = try(client); err == nil {
				break
			}
		}
		return err
	})
}

func (c clients) members(t testing.TB) (members []*pb.Member) {
	t.Helper()
	c.first(t, "the member list", func(client *clientv3.Client) error {
		list, err := memberList(client)
		if err == nil {
			members = list.Members
		}
		return err
	})
	return members
}

func (c clients) leader(t testing.TB) (leader *clientv3.Client) {
	t.Helper()
	c.first(t, "a leader", func(client *clientv3.Client) error {
		status, err := memberStatus(client)
		if err == nil && status.Leader != status.Header.MemberId {
			err = errors.New("no member leads")
		}
		leader = client
		return err
	})
	return leader
}

func (c clients) lead(t testing.TB, next *clientv3.Client) {
	t.Helper()
	sandboxtest.Eventually(t, "leadership to move", func() error {
		list, err := memberList(next)
		if err != nil {
			return err
		}
		_, err = c.leader(t).MoveLeader(sandboxtest.Context(t), list.Header.MemberId)
		return err
	})
}
