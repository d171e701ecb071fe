//go:build e2e

package recovery

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// accounts keeps making leases, roles and users, and remembers each set whose
// every step was acknowledged.
type accounts struct {
	stop   func()
	leases []clientv3.LeaseID
}

func accountName(i int) string { return fmt.Sprint("account-", i) }

func openAccounts(ctx context.Context, client *clientv3.Client) *accounts {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	a := &accounts{stop: func() { cancel(); wg.Wait() }}
	wg.Go(func() {
		for a.add(ctx, client) == nil {
			continue
		}
	})
	return a
}

func (a *accounts) add(ctx context.Context, client *clientv3.Client) error {
	name := accountName(len(a.leases))
	lease, err := client.Grant(ctx, 3600)
	if err != nil {
		return err
	}
	if _, err := client.Txn(ctx).If(clientv3.Compare(clientv3.Version(name), "=", 0)).
		Then(clientv3.OpPut(name, "", clientv3.WithLease(lease.ID))).Commit(); err != nil {
		return err
	}
	if _, err := client.RoleAdd(ctx, name); err != nil {
		return err
	}
	if _, err := client.RoleGrantPermission(ctx, name, name, "", clientv3.PermissionType(clientv3.PermRead)); err != nil {
		return err
	}
	if _, err := client.UserAdd(ctx, name, name); err != nil {
		return err
	}
	if _, err := client.UserGrantRole(ctx, name, name); err != nil {
		return err
	}
	a.leases = append(a.leases, lease.ID)
	return nil
}

func (a *accounts) verify(t *testing.T, client *clientv3.Client) {
	ctx := sandboxtest.Context(t)
	if len(a.leases) == 0 {
		t.Fatal("no lease, role and user were made before the crash")
	}
	for i, id := range a.leases {
		name := accountName(i)
		lease, err := client.TimeToLive(ctx, id, clientv3.WithAttachedKeys())
		check(t, err)
		user, err := client.UserGet(ctx, name)
		check(t, err)
		role, err := client.RoleGet(ctx, name)
		check(t, err)
		if lease.GrantedTTL != 3600 || len(lease.Keys) != 1 || !slices.Equal(user.Roles, []string{name}) || len(role.Perm) != 1 {
			t.Errorf("%s has lease %+v, roles %v and permissions %v", name, lease, user.Roles, role.Perm)
		}
	}
}
