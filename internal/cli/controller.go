package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controller"
)

func (a *app) controllerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controller --platform NAME",
		Short: "Repair membership automatically, and make Machine deletion safe",
		Long: `Repair membership continuously, in a Pod or anywhere that has a kubeconfig.

With kubeadm, kops, k3s or rke2, it watches the cluster's own Nodes. It removes a
member that has had no Node and has not answered for the --dead-after time. It also
removes the member of a Node annotated quorate/leave=true.

With cluster-api, it does the same for each Cluster labelled quorate/managed=true.
It also delays the deletion of a control-plane Machine until its member can be
removed safely.`,
		Example: `  quorate controller --platform kubeadm --cacert ca.crt --cert client.crt --key client.key --dry-run
  quorate controller --platform cluster-api --selector region=west`,
		Args: noArgs,
	}
	t, c, f := a.target(cmd), &controllerFlags{}, cmd.Flags()
	for _, name := range oneRunFlags {
		f.Lookup(name).Hidden = true
	}
	spanFlag(f, &c.DeadAfter, "dead-after", 5*time.Minute, "how long a member must have no machine and not answer before it is removed")
	spanFlag(f, &c.Interval, "interval", 30*time.Second, "time between checks of a control plane that needs no change")
	f.Var((*tolerance)(&c.MinTolerance), "min-tolerance", minToleranceUsage)
	f.BoolVar(&c.Defrag, "defrag", false, "defragment members that have much unused space, one in each --interval")
	f.BoolVar(&c.DryRun, "dry-run", false, "report in logs, Events and metrics, but do not change etcd or Machines")
	f.StringVar(&c.MetricsAddress, "metrics-bind-address", ":9746", "`ADDRESS` of /metrics, or 0 for none")
	f.StringVar(&c.HealthAddress, "health-probe-bind-address", ":9747", "`ADDRESS` of /healthz and /readyz, or 0 for none")
	f.StringVar(&c.StateDir, "state-dir", "", "`DIR` in which to keep the members' addresses, for a restart while the API server is down")
	f.Var((*objectName)(&c.DrainGuard), "drain-guard", "hold drains up with the PodDisruptionBudget and PodTemplate `NAMESPACE/NAME`, which the chart makes")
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
		if a.Getenv("KUBERNETES_SERVICE_HOST") != "" {
			// Whoever reads an Event does not have the Pod's files.
			c.Invocation = t.invocation(certificateFlags...)
		}
		if err := c.settle(a); err != nil {
			return err
		}
		return controller.Run(ctx, c.Options)
	})
	cmd.AddCommand(a.releaseHooksCommand(), a.guardCommand())
	return cmd
}
