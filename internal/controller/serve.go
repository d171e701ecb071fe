package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// serve answers at an address, unless that is "0" or empty, until ctx ends.
func serve(ctx context.Context, what, address string, handler http.Handler) error {
	if address == "0" || address == "" {
		return nil
	}
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 90 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // the process is ending
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve %s: %w", what, err)
	}
	return nil
}

func metricsHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(ctrlmetrics.Registry, promhttp.HandlerOpts{}))
	return mux
}

// probesHandler asks neither etcd nor the API server: a controller is most needed when
// they are unwell. Readiness only lets a rollout see that the new Pod's rights suffice.
func (c *controller) probesHandler() http.Handler {
	mux := http.NewServeMux()
	handle := func(path string, checks map[string]healthz.Checker) {
		handler := http.StripPrefix(path, &healthz.Handler{Checks: checks})
		mux.Handle(path, handler)
		mux.Handle(path+"/", handler)
	}
	handle("/healthz", map[string]healthz.Checker{"running": healthz.Ping, "certificates": func(*http.Request) error {
		err := checkMounts(c.credentials)
		if err != nil {
			c.Log.Warn(err.Error())
		}
		return err
	}})
	handle("/readyz", map[string]healthz.Checker{"watching": func(*http.Request) error {
		if !c.listed.Load() {
			return errors.New("the first listing is not complete")
		}
		return nil
	}})
	return mux
}
