package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controller"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/render"
)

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
