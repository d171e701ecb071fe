package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/platform/kubespray"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Options say which control plane to open. The zero value detects this host's.
type Options struct {
	Platform Name
	// Root is where a control-plane host's file system is mounted.
	Root string
	// Kubeconfig and Context are kubectl's. On a control-plane host the default
	// is the host's own kubeconfig, not the user's.
	Kubeconfig, Context string
	// Manifests, if set, say which machines a kops control plane should have.
	Manifests *kops.Manifest
	// Ansible, if set, says which machines kubespray's etcd should have.
	Ansible *kubespray.Listing
	// AskCluster has the kubeconfig's cluster tell its platform, if none is named
	// and this is not a control-plane host.
	AskCluster bool
	// File, if set, gives the machines and hooks in place of Nodes.
	File *inventory.File
	// WorkloadCluster names a Cluster of [ClusterAPI], as [NAMESPACE/]NAME.
	WorkloadCluster string
	// Connection overrides what is detected, field by field.
	Connection controlplane.Connection
	// ProbeTimeout is the session's, and scales the patience with the API server.
	ProbeTimeout time.Duration

	// REST, if set, is used in place of any kubeconfig.
	REST *rest.Config

	// apiDown, if set, is why no API server is to be asked.
	apiDown error
}

// Open finds a control plane. On one of its hosts that takes no API server.
//
// When its Nodes cannot be listed, the inventory's source is
// [membership.NoInventory] and its Unseen says why, so that whatever needs only
// etcd goes on and nothing is taken for an orphan.
func Open(ctx context.Context, opts Options) (*controlplane.ControlPlane, error) {
	opts.ProbeTimeout = cmp.Or(opts.ProbeTimeout, etcdadmin.DefaultProbeTimeout)
	p, err := choose(ctx, opts)
	if isUndetected(err) && opts.Platform == "" && !opts.AskCluster && opts.REST == nil {
		return guessService(ctx, opts, err)
	}
	if err != nil {
		return nil, err
	}
	opts.Platform = p.name
	return p.Open(ctx, opts)
}

// nodeProvider is the [Provider] of a platform whose machines are the cluster's own Nodes.
type nodeProvider struct{ layout.Reader }

func (p nodeProvider) Recovery() (layout.Recovery, error) { return p.Reader, nil }

func (p nodeProvider) Open(ctx context.Context, opts Options) (*controlplane.ControlPlane, error) {
	_, evidence, err := detect(opts.Platform, layout.Root(opts.Root))
	if err != nil {
		return nil, err
	}
	s := &site{opts: opts, name: opts.Platform, root: layout.Root(opts.Root), onHost: evidence != ""}
	if s.onHost {
		err = s.readHost(p)
	} else {
		err = s.discover(ctx, p)
	}
	if err == nil && opts.Manifests != nil {
		err = opts.Manifests.Fit(s.layout)
	}
	if err != nil {
		return nil, err
	}
	return s.open(ctx, evidence)
}

// open joins the site's layout with what the operator gave.
func (s *site) open(ctx context.Context, evidence string) (*controlplane.ControlPlane, error) {
	opts := s.opts
	s.dialer = kube.NewDialer(kube.DialerConfig{
		Forwarder: s.api, Pod: s.podAt, Resolve: s.layout.Resolve,
		OnControlPlane: s.runsOnHost(), Timeout: opts.ProbeTimeout * 3 / 4,
	})
	cp := &controlplane.ControlPlane{Description: s.describe(evidence), Inventory: s.inventory, Notes: s.notes, DefaultCluster: s.layout.DefaultCluster}
	cp.NoShell, cp.AnnounceRemoval = s.layout.NoShell, s.announceRemoval
	if opts.Manifests != nil {
		s.declareManifests(cp)
	}
	if opts.File != nil {
		s.declareFile(cp, opts.File)
	}
	if self := (membership.Self{Name: s.layout.SelfName, PeerURLs: s.layout.SelfPeerURLs}); self.Known() {
		cp.Self = &self
	}
	for _, cluster := range s.layout.Clusters {
		config, spec, err := s.connect(ctx, cluster)
		if err != nil {
			return nil, err
		}
		cp.Connections, s.specs = append(cp.Connections, config), append(s.specs, spec)
		s.canStart = s.canStart || len(config.Endpoints) > 0 || opts.apiDown != nil
	}
	cp.Specs = s.specs
	return cp, nil
}

func (s *site) readHost(p layout.Reader) (err error) {
	if s.layout, err = p.ReadHost(s.root); err != nil {
		return fmt.Errorf("reading this %s host: %w", s.name, err)
	}
	if s.opts.REST == nil && s.opts.Kubeconfig == "" && s.opts.Context == "" {
		s.api = hostAPI(s.root, s.layout, s.opts.apiTimeout())
		return nil
	}
	if s.api, err = chosenAPI(s.opts, s.opts.apiTimeout()); err != nil {
		return err
	}
	s.suspectAPI = !s.api.sharesCA(hostAPI(s.root, s.layout, s.opts.apiTimeout()))
	return nil
}

func (s *site) discover(ctx context.Context, p layout.Reader) (err error) {
	s.api, err = chosenAPI(s.opts, s.opts.apiTimeout())
	if errors.Is(err, kube.ErrNoKubeconfig) && len(s.opts.Connection.Endpoints) > 0 {
		s.api, err = &apiServers{unusable: err}, nil
	}
	if err != nil {
		return fmt.Errorf("this is not a %s control-plane host, so a kubeconfig is needed: %w", s.name, err)
	}
	if s.opts.Manifests != nil {
		s.layout = s.opts.Manifests.Layout()
		return nil
	}
	s.layout, err = p.Discover(ctx, s.api)
	if errors.Is(err, layout.ErrUncovered) {
		return err
	}
	if err != nil && (len(s.opts.Connection.Endpoints) > 0 || s.opts.apiDown != nil) {
		// The platform's usual layout will do; the inventory reports the rest.
		var blindErr error
		if s.layout, blindErr = p.Discover(ctx, emptyAPI{}); blindErr == nil {
			return nil
		}
	}
	if err != nil {
		return withoutAPIServer(err)
	}
	return nil
}

// noAPIServerError is a failure to read from the API server, with the way round it.
type noAPIServerError struct{ error }

func (e noAPIServerError) Error() string {
	return e.error.Error() + ". To work from etcd alone, give --endpoints, or run quorate on one of its hosts"
}

func (e noAPIServerError) Unwrap() error { return e.error }

func withoutAPIServer(err error) error { return noAPIServerError{err} }

// apiTimeout leaves an API server time for a read of its own from etcd.
func (o Options) apiTimeout() time.Duration { return o.ProbeTimeout * 3 / 2 }

func (s *site) describe(evidence string) string {
	if !s.onHost {
		return fmt.Sprintf("Reading %s through %s", s.name, cmp.Or(s.api.host(), "etcd alone"))
	}
	host := strings.TrimSpace("host " + s.layout.SelfName)
	return fmt.Sprintf("Detected %s %s from %s", s.name, host, evidence)
}
