package platform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/packaged"
)

// serviceProvider is the [Provider] of an etcd that no platform runs. Every platform's
// hosts have an etcd, so it detects nothing, and [Open] turns to it last.
type serviceProvider struct{}

func (serviceProvider) Detect(layout.Root) string { return "" }

func (serviceProvider) Marks(*corev1.Node) bool { return false }

// Recovery has nothing to add to the steps that [Guide] makes from the host's units.
func (serviceProvider) Recovery() (layout.Recovery, error) { return nil, nil } //nolint:nilnil // as the interface allows

func (serviceProvider) Open(ctx context.Context, opts Options) (*controlplane.ControlPlane, error) {
	etcd, l, err := readService(layout.Root(opts.Root))
	if err != nil {
		return nil, err
	}
	return openService(ctx, opts, etcd, l)
}

func readService(root layout.Root) (packaged.Etcd, layout.Layout, error) {
	etcd, err := packaged.Find(root)
	if err != nil {
		return etcd, layout.Layout{}, err
	}
	l, err := etcd.Layout()
	return etcd, l, err
}

func openService(ctx context.Context, opts Options, etcd packaged.Etcd, l layout.Layout) (*controlplane.ControlPlane, error) {
	if opts.File != nil && slices.ContainsFunc(opts.File.Machines, func(m inventory.Machine) bool { return len(m.Addresses) > 0 }) {
		// The machines are the way in. This host's etcd may be a stray, with a cluster of its own.
		l.Clusters[0].Endpoints, l.Clusters[0].Fallbacks = nil, nil
	}
	opts.Platform = Etcd
	cp, err := openWithoutNodes(ctx, opts, l, etcd.Source())
	if err == nil {
		cp.Plain = true
	}
	return cp, err
}

// PassedOver is an [ErrNotDetected] on a host that has an etcd, and says why that is not used.
type PassedOver struct{ Reason error }

func (e PassedOver) Error() string { return e.Reason.Error() }

// Is makes it an [ErrNotDetected].
func (PassedOver) Is(target error) bool { return target == ErrNotDetected }

// guessService opens the host's etcd, unless the operator may well mean another. Then
// it returns undetected, or a [PassedOver].
func guessService(ctx context.Context, opts Options, undetected error) (*controlplane.ControlPlane, error) {
	etcd, l, err := readService(layout.Root(opts.Root))
	switch {
	case errors.Is(err, packaged.ErrNone):
		return nil, undetected
	case opts.Root != "" && err != nil:
		return nil, err
	case opts.Root != "":
	case err != nil:
		return nil, PassedOver{err}
	case opts.File != nil && !listsHost(opts.File, etcd.Settings):
		return nil, undetected
	case opts.File == nil && usualPortTaken(ctx, opts, etcd):
		return nil, PassedOver{fmt.Errorf("they are for %s, and something else listens on localhost. To use them, pass --platform %s", etcd.Settings.ClientListeners(), Etcd)}
	}
	return openService(ctx, opts, etcd, l)
}

// listsHost reports whether an etcd is that of one of the file's machines. A
// workstation may run one that has nothing to do with them.
func listsHost(file *inventory.File, settings layout.Settings) bool {
	peer := settings.Peer()
	return !peer.Localhost() && slices.ContainsFunc(file.Machines, func(m inventory.Machine) bool {
		return m.IsAt(peer.Host) || len(m.Addresses) == 0 && m.IsCalled(settings.Name())
	})
}

// usualPortTaken reports whether etcdctl, told nothing, would reach something other than
// this etcd, such as a tunnel or a container's port.
func usualPortTaken(ctx context.Context, opts Options, etcd packaged.Etcd) bool {
	// Only root can tell which process is that etcd's.
	running := etcd.PID != 0 || os.Geteuid() != 0 && len(etcd.Root.Processes("etcd")) > 0
	if _, ours := etcd.Settings.ListensOn(packaged.UsualPort); ours && running {
		return false
	}
	return anyListens(ctx, opts, []string{"127.0.0.1"}, packaged.UsualPort)
}

// openWithoutNodes opens a layout whose hosts need not be Nodes, and so asks no API
// server. evidence is empty if this is none of them.
func openWithoutNodes(ctx context.Context, opts Options, l layout.Layout, evidence string) (*controlplane.ControlPlane, error) {
	if opts.Kubeconfig != "" || opts.Context != "" {
		// They may name another cluster than this one.
		return nil, fmt.Errorf("--kubeconfig and --context cannot apply to platform %s, whose hosts need not be Nodes. Leave them out, or choose another with --platform", opts.Platform)
	}
	s := &site{opts: opts, name: opts.Platform, root: layout.Root(opts.Root), onHost: evidence != "", layout: l, api: &apiServers{unusable: layout.ErrExternal}}
	s.canStart = true
	cp, err := s.open(ctx, evidence)
	if err == nil {
		cp.Notes = func() []string { return s.layout.Notes }
	}
	return cp, err
}
