package cli

import (
	"context"
	"fmt"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
)

// fromFiles tells by content what -f was given: one inventory file, or kops
// manifests in any number of files and folders.
func (t *target) fromFiles(ctx context.Context, flags, ambient controlplane.Connection) (*controlplane.ControlPlane, error) {
	files, err := kops.ReadFiles(t.In, t.files...)
	if err != nil {
		return nil, err
	}
	if len(t.files) == 1 && isOwnFile(files, t.files[0]) {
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
