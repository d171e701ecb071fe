package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controller"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/render"
)

func (a *app) releaseHooksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release-hooks",
		Short: "Remove the deletion hooks from Machines, after the controller has stopped",
		Long: `Remove quorate's pre-terminate hook from every Cluster API Machine. etcd is not
contacted. Without a running controller, a Machine with this hook can never be
deleted. The Helm chart runs this command when it is uninstalled. Run it yourself
after clusterctl move, if the target cluster has no controller.

Pass the same --selector, --namespace and leader election flags as the controller.
This command waits for that controller's Lease, and does not change the Machines
of other shards.`,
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
		if errors.Is(err, clusterapi.ErrNotInstalled) { // an uninstall must still succeed
			a.note(render.Warn, "Nothing was released: the API server at "+c.Platform.REST.Host+" has no Machines of Cluster API 1.11 or later.")
			return nil
		}
		for _, machine := range released {
			text := "Released Machine " + machine.Namespace + "/" + machine.Name + "."
			if machine.DeletionTimestamp != nil {
				a.note(render.Warn, text+" Its deletion now goes on, without a check of etcd.")
			} else {
				a.note(render.Plain, text)
			}
		}
		if len(released) == 0 && err == nil {
			a.note(render.Plain, "No Machine had the hook.")
		}
		return err
	})
	return cmd
}
