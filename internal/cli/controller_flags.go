package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quorate-etcd/quorate/internal/controller"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform"
)

// controllerFlags are those that a controller and the release of its hooks share.
type controllerFlags struct {
	controller.Options
	selector            string
	leaderElect         bool
	logFormat, logLevel string
}

func (c *controllerFlags) bind(f *pflag.FlagSet) {
	f.StringVarP(&c.selector, "selector", "l", "", "cluster-api: manage only the Clusters that match this label `SELECTOR`")
	f.StringSliceVarP(&c.Namespaces, "namespace", "n", nil, "cluster-api: watch only these `NAMESPACES`")
	f.BoolVar(&c.leaderElect, "leader-elect", true, "act only while holding a Lease")
	f.StringVar(&c.LeaseNamespace, "leader-election-namespace", "", "`NAMESPACE` of the Lease; the default is kube-system [$POD_NAMESPACE]")
	f.StringVar(&c.LeaseName, "leader-election-id", "", "`NAME` of the Lease; each shard has its own default")
	f.StringVar(&c.logFormat, "log-format", "json", "`FORMAT` of the log, json or text")
	f.StringVar(&c.logLevel, "log-level", "info", "lowest `LEVEL` to log: debug, info, warn or error")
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

func (c *controllerFlags) check(t *target) error {
	f := t.cmd.Flags()
	given := func(names ...string) string {
		if i := slices.IndexFunc(names, f.Changed); i >= 0 {
			return names[i]
		}
		return ""
	}
	fleet := t.platform.Platform.ManagesClusters()
	switch {
	case !slices.Contains(platform.Names(), string(t.platform.Platform)):
		return fmt.Errorf("--platform must be one of %s", strings.Join(platform.Names(), ", "))
	case given(oneRunFlags...) != "":
		return fmt.Errorf("--%s does not apply to the controller", given(oneRunFlags...))
	case !fleet && given("selector", "namespace") != "":
		return fmt.Errorf("--%s selects Clusters, so it needs --platform cluster-api", given("selector", "namespace"))
	case fleet && given("drain-guard") != "":
		return errors.New("--drain-guard does not apply to --platform cluster-api, whose Machines have hooks")
	case fleet && given("state-dir") != "":
		return errors.New("--state-dir does not apply to --platform cluster-api, whose etcd credentials are never stored")
	}
	return nil
}
