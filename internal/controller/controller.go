// Package controller runs the planner and its loop for ever, under
// controller-runtime. It decides nothing: [deletion.NewSchedule] does.
//
// Each control plane has a [worker], a goroutine that looks at its etcd and acts
// on it. Reconcilers only start, wake and stop workers and keep hooks in place;
// they never wait for etcd, so no cluster can hold up another.
package controller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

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
	Log                           *slog.Logger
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

// Run runs the controller until ctx ends or it loses its leadership.
func Run(ctx context.Context, opts Options) error {
	mgr, err := newManager(opts)
	if err != nil {
		return err
	}
	recorder, stop, err := newRecorder(mgr)
	if err != nil {
		return err
	}
	defer stop()
	pool := newPool(opts.Policy, opts.Platform.ProbeTimeout, recorder, opts.Log)
	if err := errors.Join(mgr.Add(pool), ctrlmetrics.Registry.Register(pool.metrics)); err != nil {
		return fmt.Errorf("set up the controller: %w", err)
	}

	if opts.Platform.Platform.ManagesClusters() {
		err = watchFleet(ctx, mgr, pool, opts)
	} else {
		err = watchNodes(ctx, mgr, pool, opts)
	}
	if err != nil {
		return err
	}
	opts.Log.Info("starting", "platform", opts.Platform.Platform, "deadAfter", opts.DeadAfter.String(), "dryRun", opts.DryRun)
	return mgr.Start(ctx)
}

func newManager(opts Options) (manager.Manager, error) {
	logger := logr.FromSlogHandler(opts.Log.Handler())
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)
	scheme, err := clusterapi.NewScheme()
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(opts.Platform.REST)
	config.UserAgent, config.QPS = "quorate", -1 // the API server's own fairness does the limiting

	cached := cache.Options{DefaultTransform: trim}
	for _, namespace := range opts.Namespaces {
		if cached.DefaultNamespaces == nil {
			cached.DefaultNamespaces = map[string]cache.Config{}
		}
		cached.DefaultNamespaces[namespace] = cache.Config{}
	}
	if opts.Platform.Platform.ManagesClusters() {
		if cached.ByObject, err = fleetCache(config); err != nil {
			return nil, err
		}
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme: scheme, Logger: logger, Cache: cached,
		Client:         client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		LeaderElection: opts.LeaseNamespace != "", LeaderElectionNamespace: opts.LeaseNamespace, LeaderElectionID: opts.leaseName(),
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: opts.MetricsAddress},
		HealthProbeBindAddress:        opts.HealthAddress,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the controller: %w", err)
	}
	return mgr, errors.Join(mgr.AddHealthzCheck("running", healthz.Ping), mgr.AddReadyzCheck("watching", synced(mgr.GetCache())))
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

// synced does not ask etcd: a controller is most needed when that is unwell.
func synced(c cache.Cache) healthz.Checker {
	return func(r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), 500*time.Millisecond)
		defer cancel()
		if !c.WaitForCacheSync(ctx) {
			return errors.New("the first listing is not complete")
		}
		return nil
	}
}

func trim(cached any) (any, error) {
	if object, ok := cached.(client.Object); ok {
		clusterapi.Trim(object)
	}
	return cached, nil
}
