package cli

import (
	"context"
	"fmt"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/kubespray"
)

// fromAnsible has Ansible list the sources of --ansible-inventory.
func (t *target) fromAnsible(ctx context.Context, conn controlplane.Connection) (*controlplane.ControlPlane, error) {
	if len(t.files) > 0 {
		return nil, fmt.Errorf("give --ansible-inventory or -f %s, not both", t.files[0])
	}
	file, err := kubespray.List(ctx, t.ansibleSources)
	if err != nil {
		return nil, err
	}
	return t.fromListing(ctx, file, conn)
}

// fromListing opens kubespray's etcd, with the machines that Ansible has listed.
func (t *target) fromListing(ctx context.Context, file document.File, conn controlplane.Connection) (_ *controlplane.ControlPlane, err error) {
	opts := t.platformOptions(conn)
	if opts.Ansible, err = kubespray.Parse(file); err != nil {
		return nil, err
	}
	if opts.Platform != "" && opts.Platform != platform.Kubespray {
		return nil, fmt.Errorf("an Ansible inventory is for kubespray, but --platform is %s", opts.Platform)
	}
	opts.Platform = platform.Kubespray
	return platform.Open(ctx, opts)
}
