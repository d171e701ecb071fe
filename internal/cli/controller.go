package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quorate-etcd/quorate/internal/controller"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/render"
)

// controllerFlags are those that a controller and the release of its hooks share.
type controllerFlags struct {
	controller.Options
	selector            string
	leaderElect         bool
	logFormat, logLevel string
}

func (c *controllerFlags) bind(f *pflag.FlagSet) {
	f.StringVarP(&c.selector, "selector", "l", "", "cluster-api: manage only the Clusters that this label `SELECTOR` picks")
	f.StringSliceVarP(&c.Namespaces, "namespace", "n", nil, "cluster-api: watch only these `NAMESPACES`")
	f.BoolVar(&c.leaderElect, "leader-elect", true, "act only while holding a Lease")
	f.StringVar(&c.LeaseNamespace, "leader-election-namespace", "", "`NAMESPACE` of the Lease; the default is kube-system [$POD_NAMESPACE]")
	f.StringVar(&c.LeaseName, "leader-election-id", "", "`NAME` of the Lease; the default differs from shard to shard")
	f.StringVar(&c.logFormat, "log-format", "json", "`FORMAT` of the log, json or text")
	f.StringVar(&c.logLevel, "log-level", "info", "least `LEVEL` to log: debug, info, warn or error")
}

// settle checks the flags and turns them into options.
func (c *controllerFlags) settle(a *app) (err error) {
	if c.Selector, err = labels.Parse(c.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	slices.Sort(c.Namespaces)
	for _, namespace := range c.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--namespace: %q is not the name of a namespace", namespace)
		}
	}
	if c.LeaseNamespace = cmp.Or(c.LeaseNamespace, a.Getenv("POD_NAMESPACE"), "kube-system"); !c.leaderElect {
		c.LeaseNamespace = ""
	}

	var level slog.Level
	if level.UnmarshalText([]byte(c.logLevel)) != nil {
		return fmt.Errorf("--log-level must be debug, info, warn or error, not %q", c.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level, ReplaceAttr: asText}); c.logFormat {
	case "json":
		c.Log = slog.New(slog.NewJSONHandler(a.Err, options))
	case "text":
		c.Log = slog.New(slog.NewTextHandler(a.Err, options))
	default:
		return fmt.Errorf("--log-format must be json or text, not %q", c.logFormat)
	}
	c.Platform.REST, err = kube.LoadConfig(c.Platform.Kubeconfig, c.Platform.Context)
	return err
}

// asText logs a value as it prints. controller-runtime logs some that have no JSON form.
func asText(_ []string, attr slog.Attr) slog.Attr {
	if value, ok := attr.Value.Any().(fmt.Stringer); ok && attr.Value.Kind() == slog.KindAny {
		return slog.String(attr.Key, fmt.Sprint(value))
	}
	return attr
}

// oneRunFlags are the target's flags that mean nothing to a controller.
var oneRunFlags = []string{"file", "timeout", "workload-cluster"}

func (a *app) controllerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controller --platform NAME",
		Short: "Repair membership unattended, and make Machine deletion safe",
		Long: `Run the planner for ever, in a Pod or anywhere that has a kubeconfig.

With kubeadm, kops, k3s or rke2 it watches the cluster's own Nodes. It removes a
member that has been without a Node, and silent, for all of --dead-after, and the
member of a Node annotated quorate/leave=true.

With cluster-api it looks after each Cluster labelled quorate/managed=true in the
same way, and holds a deleted control-plane Machine until its member can go.`,
		Example: `  quorate controller --platform kubeadm --cacert ca.crt --cert client.crt --key client.key --dry-run
  quorate controller --platform cluster-api --selector region=west`,
		Args: noArgs,
	}
	t, c, f := a.target(cmd), &controllerFlags{}, cmd.Flags()
	for _, name := range oneRunFlags {
		f.Lookup(name).Hidden = true
	}
	spanFlag(f, &c.DeadAfter, "dead-after", 5*time.Minute, "how long a member must be without a machine, and silent, before it is removed")
	spanFlag(f, &c.Interval, "interval", 30*time.Second, "time between looks at a control plane where nothing is pending")
	f.Var((*tolerance)(&c.MinTolerance), "min-tolerance", minToleranceUsage)
	f.BoolVar(&c.DryRun, "dry-run", false, "report in logs, Events and metrics, and change neither etcd nor Machines")
	f.StringVar(&c.MetricsAddress, "metrics-bind-address", ":9746", "`ADDRESS` of /metrics, or 0 for none")
	f.StringVar(&c.HealthAddress, "health-probe-bind-address", ":9747", "`ADDRESS` of /healthz and /readyz, or 0 for none")
	c.bind(f)

	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		if err := cmp.Or(t.checkFlags(), c.check(t)); err != nil {
			return err
		}
		flags, ambient, err := t.connections(ctx)
		if err != nil {
			return err
		}
		c.Platform, c.Invocation = t.platformOptions(flags.Or(ambient)), t.invocation()
		if err := c.settle(a); err != nil {
			return err
		}
		return controller.Run(ctx, c.Options)
	})
	cmd.AddCommand(a.releaseHooksCommand())
	return cmd
}

func (c *controllerFlags) check(t *target) error {
	f := t.cmd.Flags()
	given := func(names ...string) string {
		if i := slices.IndexFunc(names, f.Changed); i >= 0 {
			return names[i]
		}
		return ""
	}
	fleet := t.platform.Platform == platform.ClusterAPI
	switch {
	case !slices.Contains(platform.Names(), string(t.platform.Platform)):
		return fmt.Errorf("--platform must be one of %s", strings.Join(platform.Names(), ", "))
	case given(oneRunFlags...) != "":
		return fmt.Errorf("--%s does not apply to the controller", given(oneRunFlags...))
	case !fleet && given("selector", "namespace") != "":
		return fmt.Errorf("--%s picks Clusters, so it needs --platform cluster-api", given("selector", "namespace"))
	}
	return nil
}

func (a *app) releaseHooksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release-hooks",
		Short: "Take the controller's deletion hooks off Machines, once it has stopped",
		Long: `Take quorate's pre-terminate hook off every Cluster API Machine, without contacting
etcd. With no controller to release them, those Machines could never be deleted.
The Helm chart runs this when it is uninstalled.

Give the controller's own --selector, --namespace and leader election flags: this
waits for its Lease, and leaves other shards' Machines alone.`,
		Example: `  quorate controller release-hooks --leader-election-namespace quorate`,
		Args:    noArgs,
	}
	c, f := &controllerFlags{}, cmd.Flags()
	c.Platform.Platform = platform.ClusterAPI
	f.StringVar(&c.Platform.Kubeconfig, "kubeconfig", "", "kubeconfig `FILE` of the management cluster [$KUBECONFIG]")
	f.StringVar(&c.Platform.Context, "context", "", "`NAME` of the kubeconfig's context")
	var timeout time.Duration
	spanFlag(f, &timeout, "timeout", 3*time.Minute, "how long the whole run may take")
	c.bind(f)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		if err := c.settle(a); err != nil {
			return err
		}
		ctx, cancel := within(ctx, timeout)
		defer cancel()
		released, err := controller.ReleaseHooks(ctx, c.Options)
		for _, machine := range released {
			a.note(render.Plain, "Released Machine "+machine.String()+".")
		}
		if len(released) == 0 && err == nil {
			a.note(render.Plain, "No Machine had the hook.")
		}
		return err
	})
	return cmd
}
