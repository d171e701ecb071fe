// Package controller runs the planner and its loop for ever. It decides nothing:
// [deletion.NewSchedule] does.
//
// Each control plane has a [worker], a goroutine that looks at its etcd and acts
// on it. Reconcilers only start, wake and stop workers and keep hooks in place;
// they never wait for etcd, so no cluster can hold up another.
//
// Every replica looks and exports metrics, with or without the API server: that is
// often stored in the etcd that has failed. Only acting needs the Lease. This is why
// there is no controller-runtime manager, which ends when it loses the Lease.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Options configures a controller.
type Options struct {
	// Platform says what to manage. Its REST is the API server to watch.
	Platform platform.Options
	// Invocation is how to reach the same Nodes by hand, for the remedies in Events.
	Invocation shell.Invocation
	// Selector and Namespaces confine a Cluster API controller to some Clusters.
	// No namespaces means all.
	Selector   labels.Selector
	Namespaces []string

	Policy

	// LeaseNamespace holds the Lease for leader election. Empty turns that off.
	LeaseNamespace string
	// LeaseName defaults to one that only controllers of the same Clusters share.
	LeaseName string
	// MetricsAddress and HealthAddress are where to listen; "0" is nowhere.
	MetricsAddress, HealthAddress string
	// DrainGuard, if it has a name, is the PodDisruptionBudget and the PodTemplate of the guards.
	DrainGuard types.NamespacedName
	// StateDir, if set, keeps the members' addresses for a restart without the API server.
	StateDir string
	Log      *slog.Logger
}

// Policy is how every control plane is looked after.
type Policy struct {
	// DeadAfter is how long a member must be without a machine, and silent.
	DeadAfter time.Duration
	// Interval is the time between looks while nothing is pending.
	Interval     time.Duration
	MinTolerance int
	// Defrag defragments bloated members, one in each look.
	Defrag bool
	// DryRun reports what would be done, and changes neither etcd nor Machines.
	DryRun bool
}

// A controller is what lasts as long as the process.
type controller struct {
	Options
	// api is the way to the API server.
	api      *rest.Config
	recorder record.EventRecorder
	metrics  *metrics
	// members and credentials are those of the cluster's own etcd, and empty for a fleet.
	members     *addressBook
	credentials []string
	// listed is set once a first listing of Nodes or Clusters is complete.
	listed atomic.Bool
}

// Run runs the controller until ctx ends. It fails only for a fault in its setup.
func Run(ctx context.Context, opts Options) (err error) {
	c := &controller{Options: opts, api: opts.apiConfig(), metrics: newMetrics()}
	if !opts.Platform.Platform.ManagesClusters() {
		if err := c.prepareOwnPlane(ctx); err != nil {
			return err
		}
	}
	var stopEvents func()
	if c.recorder, stopEvents, err = newRecorder(c.api); err != nil {
		return err
	}
	defer stopEvents()
	if err := ctrlmetrics.Registry.Register(c.metrics); err != nil {
		return fmt.Errorf("set up metrics: %w", err)
	}
	lease, err := newLease(c.api, opts)
	if err != nil {
		return err
	}

	opts.Log.Info("starting", "platform", opts.Platform.Platform, "deadAfter", opts.DeadAfter.String(), "dryRun", opts.DryRun)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, "metrics", opts.MetricsAddress, metricsHandler()) })
	group.Go(func() error { return serve(ctx, "health probes", opts.HealthAddress, c.probesHandler()) })
	group.Go(func() error {
		terms, resign := lease.campaign(ctx)
		defer resign()
		return c.follow(ctx, terms)
	})
	return group.Wait()
}

// apiConfig also has the Kubernetes libraries write to the controller's log.
func (o *Options) apiConfig() *rest.Config {
	logger := logr.FromSlogHandler(o.Log.Handler())
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)
	config := rest.CopyConfig(o.Platform.REST)
	config.UserAgent, config.QPS = "quorate", -1 // the API server's own fairness does the limiting
	return config
}

// follow begins each term with new caches and new workers, so that nothing is done on
// what was seen before it. When the term ends they go on, and only look.
func (c *controller) follow(ctx context.Context, terms <-chan term) error {
	var current term
	if c.LeaseNamespace == "" {
		current = <-terms
	}
	for {
		watching, stop := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func(t term) { ended <- c.watch(watching, t) }(current)
		select {
		case current = <-terms:
			stop()
			<-ended
		case err := <-ended:
			stop()
			return err
		}
	}
}

// watch runs workers until ctx ends, and then waits for them.
func (c *controller) watch(ctx context.Context, t term) error {
	ws := newPool(c.Policy, c.Platform.ProbeTimeout, c.recorder, c.Log)
	ws.metrics, ws.term = c.metrics, t
	defer ws.close()
	if !c.Platform.Platform.ManagesClusters() {
		return c.watchNodes(ctx, ws)
	}
	for {
		err := c.watchFleet(ctx, ws)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, clusterapi.ErrNotInstalled):
			return err
		}
		c.Log.Warn("cannot watch Clusters and Machines, and will try again", "error", err)
		select {
		case <-time.After(apiRetryInterval):
		case <-ctx.Done():
		}
	}
}
