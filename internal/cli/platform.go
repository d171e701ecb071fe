package cli

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/platform"
)

// platformFlags adds the flags that find a control plane through its platform.
func (t *target) platformFlags() {
	f, o := t.where, &t.platform
	f.StringVar((*string)(&o.Platform), "platform", "", "`NAME` of the platform ("+strings.Join(platform.Names(), ", ")+"); detected if not given")
	f.StringVar(&o.Root, "root", "", "`DIRECTORY` at which a control-plane host's files are mounted")
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig `FILE`; on a control-plane host, the default is the host's own [$KUBECONFIG]")
	f.StringVar(&o.Context, "context", "", "`NAME` of the kubeconfig's context")
	f.StringVar(&o.WorkloadCluster, "workload-cluster", "", "cluster-api: the Cluster, as `[NAMESPACE/]NAME`; not needed if there is only one")
}

// checkClusterAPIFlags rejects flags that would otherwise be ignored.
func (t *target) checkClusterAPIFlags() error {
	if t.platform.Platform != platform.ClusterAPI {
		if t.where.Changed("workload-cluster") {
			return errors.New("--workload-cluster needs --platform cluster-api")
		}
		return nil
	}
	for _, name := range []string{"root", "endpoints", "cacert", "cert", "key", "user"} {
		if t.where.Changed(name) {
			return errors.New("--platform cluster-api takes addresses from Machines and credentials from Secrets, so --" + name + " cannot apply")
		}
	}
	return nil
}

func (t *target) completePlatforms() {
	// This fails only for a flag that does not exist.
	_ = t.cmd.RegisterFlagCompletionFunc("platform", cobra.FixedCompletions(platform.Names(), cobra.ShellCompDirectiveNoFileComp))
}

// asKubectlPlugin reports whether quorate was started as "kubectl quorate".
func (a *app) asKubectlPlugin() bool { return filepath.Base(a.Program) == "kubectl-quorate" }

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
	if errors.Is(err, platform.ErrNotDetected) {
		return plain()
	}
	return cp, err
}
