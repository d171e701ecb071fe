package etcdadmin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// lockPrefix is also what `etcdctl lock` takes, so that others can share it.
const lockPrefix = "/quorate/lock"

// lock is a lock that is held.
type lock struct {
	client *clientv3.Client
	lease  clientv3.LeaseID
	mutex  *concurrency.Mutex
}

// TryLock takes the cluster's lock, through the member given to Route, or returns
// a *planner.LockHeldError. Waiters are told that holder has it.
func (c *Cluster) TryLock(ctx context.Context, holder string) error {
	client := clientv3.NewCtxClient(c.life)
	client.KV = clientv3.NewKVFromKVClient(pb.NewKVClient(&c.route), client)
	client.Lease = clientv3.NewLeaseFromLeaseClient(pb.NewLeaseClient(&c.route), client, planner.LockTTL)
	c.lock = &lock{client: client}

	err := c.lock.take(ctx, holder)
	if err != nil {
		_ = c.Unlock(ctx) // at worst, the lease expires
	}
	return c.classifyLock(err)
}

func (l *lock) take(ctx context.Context, holder string) error {
	// Looking first keeps a waiter from writing on every try.
	if err := l.vacant(ctx); err != nil {
		return err
	}
	// The session would grant the lease itself, but with no time limit.
	grant, err := l.client.Grant(ctx, int64(planner.LockTTL.Seconds()))
	if err != nil {
		return err
	}
	l.lease = grant.ID
	session, err := concurrency.NewSession(l.client, concurrency.WithLease(l.lease))
	if err != nil {
		return err
	}
	l.mutex = concurrency.NewMutex(session, lockPrefix)
	if err := l.mutex.TryLock(ctx); errors.Is(err, concurrency.ErrLocked) {
		return &planner.LockHeldError{Holder: "a run that has just started"}
	} else if err != nil {
		return err
	}
	return l.ifOwner(ctx, clientv3.OpPut(l.mutex.Key(), holder, clientv3.WithLease(l.lease)))
}

func (l *lock) vacant(ctx context.Context) error {
	holder, err := lockHolder(ctx, l.client)
	if holder != "" {
		return &planner.LockHeldError{Holder: holder}
	}
	return err
}

// lockHolder is empty if the lock is free.
func lockHolder(ctx context.Context, kv clientv3.KV) (string, error) {
	first, err := kv.Get(ctx, lockPrefix+"/", clientv3.WithFirstCreate()...)
	if err != nil || len(first.Kvs) == 0 {
		return "", err
	}
	return cmp.Or(string(first.Kvs[0].Value), "the owner of "+string(first.Kvs[0].Key)), nil
}

// readLock says who holds the lock, and writes nothing.
func (c *Cluster) readLock(ctx context.Context, via *memberConn) membership.LockState {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.ProbeTimeout)
	defer cancel()
	holder, err := lockHolder(ctx, clientv3.NewKVFromKVClient(pb.NewKVClient(via), nil))
	if err != nil {
		return membership.LockState{Problem: status.Convert(err).Message(), Inconclusive: !denied(err)}
	}
	return membership.LockState{Holder: holder}
}

func (l *lock) ifOwner(ctx context.Context, ops ...clientv3.Op) error {
	reply, err := l.client.Txn(ctx).If(l.mutex.IsOwner()).Then(ops...).Commit()
	if err == nil && !reply.Succeeded {
		return planner.ErrLockLost
	}
	return err
}

// VerifyLock proves, by a linearizable read, that the lock is still held.
func (c *Cluster) VerifyLock(ctx context.Context) error {
	if c.lock == nil {
		return planner.ErrLockLost
	}
	return c.classifyLock(c.lock.ifOwner(ctx))
}

// Unlock frees the lock, if it is held. If that fails, it is left to expire.
func (c *Cluster) Unlock(ctx context.Context) error {
	defer c.Abandon()
	if c.lock == nil || c.lock.lease == clientv3.NoLease {
		return nil
	}
	if _, err := c.lock.client.Revoke(ctx, c.lock.lease); err != nil && !is(err, rpctypes.ErrLeaseNotFound) {
		return fmt.Errorf("freeing the lock of %s: %w", c.cfg.Cluster, err)
	}
	return nil
}

// Abandon stops renewing the lock, so that it expires.
func (c *Cluster) Abandon() {
	if c.lock != nil {
		_ = c.lock.client.Close() // it only reports its own cancellation
		c.lock = nil
	}
}

// classifyLock takes an unknown error to pass: unlike a step, an attempt on the
// lock is harmless to repeat.
func (c *Cluster) classifyLock(err error) error {
	_, held := errors.AsType[*planner.LockHeldError](err)
	switch {
	case err == nil, held, errors.Is(err, planner.ErrLockLost):
		return err
	case denied(err):
		return errors.New(describeDenial(err, c.cfg.User))
	}
	return fmt.Errorf("%w: %s", planner.ErrTransient, status.Convert(err).Message())
}
