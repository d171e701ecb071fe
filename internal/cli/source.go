package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/platform/kubespray"
)

// controlPlane reads what the flags point at. It does not touch etcd.
func (t *target) controlPlane(ctx context.Context) (*controlplane.ControlPlane, error) {
	if err := t.checkFlags(); err != nil {
		return nil, err
	}
	flags, ambient, err := t.connections(ctx)
	if err != nil {
		return nil, err
	}
	if len(t.ansibleSources) > 0 {
		return t.fromAnsible(ctx, flags.Or(ambient))
	}
	if len(t.files) > 0 {
		return t.fromFiles(ctx, flags, ambient)
	}
	conn := flags.Or(ambient)
	return t.detected(ctx, t.platformOptions(conn), func() (*controlplane.ControlPlane, error) { return controlplane.Bare(conn) })
}

// fromFiles tells by content what -f was given: one inventory file, Ansible's listing,
// or kops manifests in any number of files and folders.
func (t *target) fromFiles(ctx context.Context, flags, ambient controlplane.Connection) (*controlplane.ControlPlane, error) {
	files, err := kops.ReadFiles(t.stdin(t.files...), t.files...)
	if err != nil {
		return nil, err
	}
	if len(t.files) == 1 && isOwnFile(files, t.files[0]) {
		if kubespray.Recognize(files[0]) {
			return t.fromListing(ctx, files[0], flags.Or(ambient))
		}
		return t.fromFile(ctx, files[0], flags, ambient)
	}
	opts := t.platformOptions(flags.Or(ambient))
	if opts.Manifests, err = kops.Parse(files...); err != nil {
		return nil, err
	}
	if opts.Platform != "" && opts.Platform != platform.Kops {
		return nil, fmt.Errorf("-f gives kops manifests, but --platform is %s", opts.Platform)
	}
	opts.Platform = platform.Kops
	return platform.Open(ctx, opts)
}

// isOwnFile reports whether path was one file, not a folder, and not kops's.
func isOwnFile(files []document.File, path string) bool {
	return len(files) == 1 && (path == document.Stdin || files[0].Name == path) && !kops.Recognize(files[0])
}

func (t *target) fromFile(ctx context.Context, file document.File, flags, ambient controlplane.Connection) (*controlplane.ControlPlane, error) {
	inv, err := inventory.Parse(file, filepath.Dir(t.files[0]))
	if err != nil {
		return nil, err
	}
	plain := func() (*controlplane.ControlPlane, error) {
		cp, err := controlplane.Declared(inv, flags, ambient)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		return cp, nil
	}
	switch {
	case len(inv.Clusters) == 0:
		opts := t.platformOptions(flags.Or(ambient))
		opts.File = inv
		return t.detected(ctx, opts, plain)
	case t.namesPlatform():
		return nil, fmt.Errorf("%s describes its own clusters, so --platform, --root, --kubeconfig and --context cannot apply", file.Name)
	}
	return plain()
}

// detected opens the platform that the flags name, or else this host's. Where
// there is none it falls back on plain.
//
// Endpoints alone turn detection off. They may be any cluster's, and this host's
// machines and identity would then be the wrong ones.
func (t *target) detected(ctx context.Context, opts platform.Options, plain func() (*controlplane.ControlPlane, error)) (*controlplane.ControlPlane, error) {
	if len(opts.Connection.Endpoints) > 0 && !t.namesPlatform() {
		return plain()
	}
	cp, err := platform.Open(ctx, opts)
	if passed, ok := errors.AsType[platform.PassedOver](err); ok {
		t.caution("This host's etcd settings are not used: " + passed.Error() + ".")
	}
	if errors.Is(err, platform.ErrNotDetected) {
		return plain()
	}
	return cp, err
}

// namesPlatform reports whether any flag asks for a platform.
func (t *target) namesPlatform() bool {
	o := t.platform
	return o.Platform != "" || o.Root != "" || o.Kubeconfig != "" || o.Context != ""
}

// platformOptions is what the flags say, for a connection that they and the
// environment have settled.
func (t *target) platformOptions(conn controlplane.Connection) platform.Options {
	o := t.platform
	o.Connection, o.ProbeTimeout = conn, t.probeTimeout
	o.AskCluster = o.Kubeconfig != "" || o.Context != "" || t.asKubectlPlugin()
	return o
}
