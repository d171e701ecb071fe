package controller

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

// These are the defaults of Kubernetes' own controllers.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewInterval = 2 * time.Second
)

// A term is one unbroken holding of the Lease. The zero term is a standby's.
type term struct {
	held context.Context //nolint:containedctx // it ends with the term
}

func (t term) current() bool { return t.held != nil && t.held.Err() == nil }

// bound returns a context that also ends with the term, which must have begun.
func (t term) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(t.held, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// A lease elects one of a controller's replicas.
type lease struct {
	// lock is nil without leader election.
	lock *resourcelock.LeaseLock
	log  *slog.Logger
}

func newLease(config *rest.Config, opts Options) (*lease, error) {
	if opts.LeaseNamespace == "" {
		return &lease{}, nil
	}
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2 // one request that hangs must not end a term
	api, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("credentials for the API server at %s: %w", config.Host, err)
	}
	host, _ := os.Hostname() // the rest is unique without it
	return &lease{log: opts.Log, lock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: opts.LeaseNamespace, Name: opts.leaseName()}, Client: api,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}, nil
}

// leaseName keeps shards from waiting for each other, and a dry run from
// displacing the controller that does the work.
func (o *Options) leaseName() string {
	if o.LeaseName != "" {
		return o.LeaseName
	}
	name := "quorate"
	if o.Platform.Platform.ManagesClusters() {
		name += "-" + clusterapi.Name
	}
	if !o.Selector.Empty() || len(o.Namespaces) > 0 {
		sum := sha256.Sum256(fmt.Append(nil, o.Selector.String(), o.Namespaces))
		name += fmt.Sprintf("-%x", sum[:4])
	}
	if o.DryRun {
		name += "-dry-run"
	}
	return name
}

// campaign sends a term each time that the Lease is won. It outlasts ctx, so that the
// Lease is kept until the caller has finished its last step, and resigns.
func (l *lease) campaign(ctx context.Context) (terms <-chan term, resign func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	won := make(chan term, 1)
	if l.lock == nil {
		won <- term{ctx}
		return won, cancel
	}
	config := leaderelection.LeaderElectionConfig{
		Name: l.lock.LeaseMeta.Name, Lock: l.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: renewInterval,
		// With ReleaseOnCancel, a term that could not be renewed would last until the
		// release had failed too, and so past the Lease's end.
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) {
				select {
				case won <- term{held}:
				case <-held.Done():
				}
			},
			OnStoppedLeading: func() {
				if ctx.Err() == nil {
					l.log.Warn("the Lease is lost: etcd is still watched, but nothing will be changed")
				}
			},
		},
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			l.contest(ctx, config)
		}
		l.release(context.WithoutCancel(ctx))
	}()
	return won, func() {
		cancel()
		<-done
	}
}

// contest waits for the Lease, and keeps it for one term.
func (l *lease) contest(ctx context.Context, config leaderelection.LeaderElectionConfig) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// After a pause, client-go would go on trying to renew a Lease that it sees another hold.
	var led atomic.Bool
	config.Callbacks.OnNewLeader = func(identity string) {
		if identity == l.lock.Identity() {
			led.Store(true)
		} else if led.Load() {
			cancel()
		}
	}
	leaderelection.RunOrDie(ctx, config) // it dies only of a wrong constant above
}

// release spares the next leader the wait for the Lease to expire.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	record, _, err := l.lock.Get(ctx)
	if err == nil && record.HolderIdentity == l.lock.Identity() {
		record.HolderIdentity = ""
		err = l.lock.Update(ctx, *record)
	}
	if err != nil {
		l.log.Debug("the Lease is left to expire", "error", err)
	}
}
