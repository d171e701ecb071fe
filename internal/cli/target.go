package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/platform"
)

// A target is the control plane that a command's flags point at.
type target struct {
	*app
	cmd *cobra.Command
	// where holds the flags that say which control plane and how to reach it.
	// Remedies repeat those that were given.
	where *pflag.FlagSet

	conn         controlplane.Connection
	habits       habits
	files        []string
	talosSecrets string
	platform     platform.Options
	timeout      time.Duration
	probeTimeout time.Duration
	hosts        hostOptions
	// ansibleSources are for ansible-inventory's -i.
	ansibleSources []string
	// quiet is set where nobody can be asked for a password.
	quiet bool
}

// target gives a command the flags that point at a control plane.
func (a *app) target(cmd *cobra.Command) *target {
	t := &target{app: a, cmd: cmd, where: pflag.NewFlagSet("where", pflag.ContinueOnError)}
	f := t.where
	f.SortFlags = false
	f.StringArrayVarP(&t.files, "file", "f", nil, "inventory `FILE`, the output of ansible-inventory --list, or kops manifests (also a folder, or repeated); - for standard input")
	f.StringSliceVar(&t.conn.Endpoints, "endpoints", nil, "etcd client `URLs` or unix:// sockets; one that answers is enough [$ETCDCTL_ENDPOINTS]")
	f.StringVar(&t.conn.CACert, "cacert", "", "`FILE` with the CA that signed etcd's certificates [$ETCDCTL_CACERT]")
	f.StringVar(&t.conn.Cert, "cert", "", "`FILE` with the client certificate [$ETCDCTL_CERT]")
	f.StringVar(&t.conn.Key, "key", "", "`FILE` with the client certificate's key [$ETCDCTL_KEY]")
	f.StringVar(&t.conn.User, "user", "", "etcd user as `NAME[:PASSWORD]`; quorate asks for a missing password [$ETCDCTL_USER]")
	f.StringVar(&t.conn.Password, "password", "", "the etcd user's `PASSWORD` [$ETCDCTL_PASSWORD]")
	t.habits.define(f)
	f.StringVar((*string)(&t.platform.Platform), "platform", "", "`NAME` of the platform ("+strings.Join(platform.Names(), ", ")+"); detected if not given")
	f.StringVar(&t.platform.Root, "root", "", "`DIRECTORY` where a control-plane host's files are mounted")
	f.StringVar(&t.platform.Kubeconfig, "kubeconfig", "", "kubeconfig `FILE`; on a control-plane host, the default is the host's own [$KUBECONFIG]")
	f.StringVar(&t.platform.Context, "context", "", "`NAME` of the kubeconfig's context")
	f.StringVar(&t.platform.WorkloadCluster, "workload-cluster", "", "cluster-api: the Cluster, as `[NAMESPACE/]NAME`; not needed if there is only one")
	f.StringArrayVar(&t.ansibleSources, "ansible-inventory", nil, "kubespray: take the machines from the Ansible inventory at `PATH` (may be repeated)")
	f.StringVar(&t.talosSecrets, "talos-secrets", "", "talos: `FILE` with the secrets or a control-plane machine's configuration; - for standard input")
	spanFlag(f, &t.probeTimeout, "probe-timeout", etcdadmin.DefaultProbeTimeout, "how long to wait for each reply of a member [$QUORATE_PROBE_TIMEOUT]")
	f.VisitAll(markConnection)
	cmd.Flags().AddFlagSet(f)
	completeFlag(cmd, "platform", platform.Names()...)

	spanFlag(cmd.Flags(), &t.timeout, "timeout", 10*time.Minute, "how long the whole run may take")
	return t
}

// checkFlags fills in from the environment, and rejects flags that make no sense.
func (t *target) checkFlags() error {
	if err := t.readVariables(); err != nil {
		return err
	}
	if err := rejectEmpty(t.cmd, "file", "endpoints", "discovery-srv", "platform", "root", "kubeconfig", "context", "workload-cluster", "ansible-inventory", "talos-secrets", "snapshot-dir", "ssh-user"); err != nil {
		return err
	}
	if dir := t.cmd.Flag("snapshot-dir"); dir != nil {
		if err := checkLocal(dir.Value.String(), useBackupTo); err != nil {
			return fmt.Errorf("--snapshot-dir: %w", err)
		}
	}
	return cmp.Or(t.checkTalosFlags(), t.checkClusterAPIFlags())
}

// connections returns what the flags say of the connection, and what etcdctl's
// variables do. The user, with a password, is always in the first.
func (t *target) connections(ctx context.Context) (flags, ambient controlplane.Connection, err error) {
	if err := t.mint(&t.conn); err != nil {
		return flags, ambient, err
	}
	env := func(name string) string { return t.Getenv("ETCDCTL_" + name) }
	ambient = controlplane.Connection{CACert: env("CACERT"), Cert: env("CERT"), Key: env("KEY")}
	if endpoints := env("ENDPOINTS"); endpoints != "" {
		ambient.Endpoints = strings.Split(endpoints, ",")
	}

	flags = t.conn.Or(controlplane.Connection{User: env("USER"), Secure: !t.habits.allowPlain, SkipVerify: t.habits.skipVerify})
	if t.nameUnhonoured(); t.platform.Platform.ManagesClusters() {
		return controlplane.Connection{}, controlplane.Connection{}, nil
	}
	if flags.SkipVerify {
		t.caution("etcd's certificates are not checked (--insecure-skip-tls-verify). Anybody on the way can pose as a member, and see any password or snapshot.")
	}
	if t.habits.discovery.Domain != "" {
		found, err := t.habits.discovery.Connection(ctx)
		if err != nil {
			return flags, ambient, err
		}
		if t.where.Changed("discovery-srv") {
			flags = flags.Or(found)
		} else {
			t.nameUnused("ETCDCTL_DISCOVERY_SRV comes first, as in etcdctl", "endpoints")
			ambient = found.Or(ambient)
		}
	}
	if flags.User == "" && flags.Password != "" {
		return flags, ambient, errors.New("--password needs --user")
	}
	if flags.Password == "" {
		flags.User, flags.Password, _ = strings.Cut(flags.User, ":")
	}
	if flags = flags.Or(controlplane.Connection{Password: env("PASSWORD")}); flags.User != "" && flags.Password == "" && !t.quiet {
		flags.Password, err = t.askPassword(ctx, flags.User)
	}
	return flags, ambient, err
}

// checkClusterAPIFlags rejects flags that would otherwise be ignored.
func (t *target) checkClusterAPIFlags() error {
	if !t.platform.Platform.ManagesClusters() {
		if t.where.Changed("workload-cluster") {
			return errors.New("--workload-cluster needs --platform cluster-api")
		}
		return nil
	}
	for _, name := range append(addressingFlags(), "root") {
		if t.where.Changed(name) {
			return errors.New("--platform cluster-api takes addresses from Machines and credentials from Secrets, so --" + name + " cannot apply")
		}
	}
	return nil
}
