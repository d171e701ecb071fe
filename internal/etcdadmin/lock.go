package etcdadmin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// lockPrefix is also what `etcdctl lock` takes, so that others can share it.
const lockPrefix = "/quorate/lock"

// A lock follows the protocol of etcd's concurrency.Mutex: whoever has the oldest key
// under the prefix holds it. A Mutex takes one write more, to say who that is.
type lock struct {
	client *clientv3.Client
	lease  clientv3.LeaseID
	// owned holds for as long as our key exists.
	owned clientv3.Cmp
}

// TryLock takes the cluster's lock, through the member given to Route, or returns
// a *planner.LockHeldError. Waiters are told that holder has it.
func (c *Cluster) TryLock(ctx context.Context, holder string) error {
	client := clientv3.NewCtxClient(c.life)
	client.KV = clientv3.NewKVFromKVClient(pb.NewKVClient(&c.route), client)
	client.Lease = clientv3.NewLeaseFromLeaseClient(pb.NewLeaseClient(&c.route), client, planner.LockTTL)
	c.lock = &lock{client: client}

	var err error
	if c.contended {
		err = c.lock.vacant(ctx) // looking first keeps a waiter from writing on every try
	}
	if err == nil {
		err = c.lock.take(ctx, holder)
	}
	if c.contended = err != nil; c.contended {
		_ = c.Unlock(ctx) // at worst, the lease expires
	}
	return c.classifyLock(err)
}

// take writes our key, if there is no other.
func (l *lock) take(ctx context.Context, holder string) error {
	grant, err := l.client.Grant(ctx, int64(planner.LockTTL.Seconds()))
	if err != nil {
		return err
	}
	l.lease = grant.ID
	key := fmt.Sprintf("%s/%x", lockPrefix, l.lease)
	reply, err := l.client.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(lockPrefix+"/").WithPrefix(), "=", 0)).
		Then(clientv3.OpPut(key, holder, clientv3.WithLease(l.lease))).
		Else(clientv3.OpGet(lockPrefix+"/", clientv3.WithFirstCreate()...)).
		Commit()
	if err != nil {
		return err
	}
	if !reply.Succeeded {
		return &planner.LockHeldError{Holder: holderOf(reply.Responses[0].GetResponseRange().GetKvs())}
	}
	l.owned = clientv3.Compare(clientv3.CreateRevision(key), "=", reply.Header.GetRevision())
	renewals, err := l.client.KeepAlive(l.client.Ctx(), l.lease)
	if err != nil {
		return err
	}
	go func() {
		for range renewals { //nolint:revive // the client wants them read
		}
	}()
	return nil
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
	if err != nil {
		return "", err
	}
	return holderOf(first.Kvs), nil
}

func holderOf(oldest []*mvccpb.KeyValue) string {
	if len(oldest) == 0 {
		return ""
	}
	return cmp.Or(string(oldest[0].Value), "the owner of "+string(oldest[0].Key))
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
	reply, err := l.client.Txn(ctx).If(l.owned).Then(ops...).Commit()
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
