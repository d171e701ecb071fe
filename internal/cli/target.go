package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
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
	files        []string
	platform     platform.Options
	timeout      time.Duration
	probeTimeout time.Duration
	// quiet is set where nobody can be asked for a password.
	quiet bool
}

// target gives a command the flags that point at a control plane.
func (a *app) target(cmd *cobra.Command) *target {
	t := &target{app: a, cmd: cmd, where: pflag.NewFlagSet("where", pflag.ContinueOnError)}
	f := t.where
	f.SortFlags = false
	f.StringArrayVarP(&t.files, "file", "f", nil, "inventory `FILE`, or kops manifests (also a folder, or repeated); - for standard input")
	f.StringSliceVar(&t.conn.Endpoints, "endpoints", nil, "etcd client `URLs`; one that answers is enough [$ETCDCTL_ENDPOINTS]")
	f.StringVar(&t.conn.CACert, "cacert", "", "`FILE` with the CA that signed etcd's certificates [$ETCDCTL_CACERT]")
	f.StringVar(&t.conn.Cert, "cert", "", "`FILE` with the client certificate [$ETCDCTL_CERT]")
	f.StringVar(&t.conn.Key, "key", "", "`FILE` with its key [$ETCDCTL_KEY]")
	f.StringVar(&t.conn.User, "user", "", "etcd user as `NAME[:PASSWORD]`; a missing password is asked for [$ETCDCTL_USER]")
	t.platformFlags()
	cmd.Flags().AddFlagSet(f)
	t.completePlatforms()

	f = cmd.Flags()
	f.StringVar(&t.conn.Password, "password", "", "the etcd user's `PASSWORD` [$ETCDCTL_PASSWORD]")
	f.DurationVar(&t.timeout, "timeout", 10*time.Minute, "how long the whole run may take")
	f.DurationVar(&t.probeTimeout, "probe-timeout", etcdadmin.DefaultProbeTimeout, "how long a member has to answer [$QUORATE_PROBE_TIMEOUT]")
	return t
}

// checkFlags rejects flags that make no sense, alone or together.
func (t *target) checkFlags() error {
	// Behind a slow link every command needs this, pasted remedies too.
	if value := t.Getenv("QUORATE_PROBE_TIMEOUT"); value != "" && !t.cmd.Flags().Changed("probe-timeout") {
		if err := t.cmd.Flags().Set("probe-timeout", value); err != nil {
			return fmt.Errorf("QUORATE_PROBE_TIMEOUT: %w", err)
		}
	}
	if t.timeout <= 0 || t.probeTimeout <= 0 {
		return errors.New("--timeout and --probe-timeout must be above zero")
	}
	for _, name := range []string{"file", "endpoints", "platform", "root", "kubeconfig", "context", "workload-cluster"} {
		// An unset shell variable must not fall back on some other control plane.
		if flag := t.where.Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), "[]") == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return t.checkClusterAPIFlags()
}

// controlPlane reads what the flags point at. It does not touch etcd.
func (t *target) controlPlane(ctx context.Context) (*controlplane.ControlPlane, error) {
	if err := t.checkFlags(); err != nil {
		return nil, err
	}
	flags, ambient, err := t.connections(ctx)
	if err != nil {
		return nil, err
	}
	if len(t.files) > 0 {
		return t.fromFiles(ctx, flags, ambient)
	}
	conn := flags.Or(ambient)
	return t.detected(ctx, t.platformOptions(conn), func() (*controlplane.ControlPlane, error) { return controlplane.Bare(conn) })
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

// connections returns what the flags say of the connection, and what etcdctl's
// variables do. The user, with a password, is always in the first.
func (t *target) connections(ctx context.Context) (flags, ambient controlplane.Connection, err error) {
	env := func(name string) string { return t.Getenv("ETCDCTL_" + name) }
	ambient = controlplane.Connection{CACert: env("CACERT"), Cert: env("CERT"), Key: env("KEY")}
	if endpoints := env("ENDPOINTS"); endpoints != "" {
		ambient.Endpoints = strings.Split(endpoints, ",")
	}

	flags = t.conn.Or(controlplane.Connection{User: env("USER")})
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

// remedyFlags repeats the flags that reach this control plane, less any password.
func (t *target) remedyFlags() string {
	var words []string
	t.where.VisitAll(func(f *pflag.Flag) {
		if !f.Changed {
			return
		}
		name, value := "--"+f.Name, f.Value.String()
		if f.Shorthand != "" {
			name = "-" + f.Shorthand
		}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		switch {
		case f.Value.Type() == "bool":
			words = append(words, name+"="+value)
			return
		case f.Name == "file":
			for _, file := range t.files {
				words = append(words, name, membership.Quote(file))
			}
			return
		case f.Name == "user":
			value, _, _ = strings.Cut(value, ":")
		}
		words = append(words, name, membership.Quote(value))
	})
	return strings.Join(words, " ")
}
