package cli

import (
	"fmt"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/talos"
)

// certificateFlags are the flags in whose place a certificate is minted.
var certificateFlags = []string{"cacert", "cert", "key"}

// checkTalosFlags lets --talos-secrets name the platform.
func (t *target) checkTalosFlags() error {
	if t.talosSecrets == "" {
		return nil
	}
	if named := t.platform.Platform; named != "" && named != platform.Talos {
		return fmt.Errorf("--talos-secrets is for Talos, but --platform is %s", named)
	}
	for _, name := range certificateFlags {
		if t.where.Changed(name) {
			return fmt.Errorf("give --talos-secrets or --%s, not both", name)
		}
	}
	t.platform.Platform = platform.Talos
	return nil
}

// mint puts a certificate from --talos-secrets in the connection. It reads the file
// only once, since that may be a pipe.
func (t *target) mint(conn *controlplane.Connection) error {
	if t.talosSecrets == "" || conn.Minted != nil {
		return nil
	}
	t.nameUnused("The certificates come from --talos-secrets", certificateFlags...)
	file, err := document.Read(t.talosSecrets, t.stdin(t.talosSecrets))
	if err == nil {
		conn.Minted, err = talos.Mint(file)
	}
	if err != nil {
		return fmt.Errorf("--talos-secrets: %w", err)
	}
	return nil
}
