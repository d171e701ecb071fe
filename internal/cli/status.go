package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/gauges"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/render"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the members, how many more can fail, and what to fix",
		Long: `Show each etcd cluster's members and their machines, and how many more voters can
fail. Each problem is listed with the command that fixes it. Nothing is changed.
It needs no inventory, quorum or API server.

Exits 2 if a finding is a warning or critical, and 4 if quorum is lost.

With -o prometheus it prints metrics for node_exporter's textfile collector, whatever
the exit code. With --watch it runs until Ctrl-C, and exits as its last look would.`,
		Example: `  quorate status
  quorate status -f inventory.yaml --watch
  quorate status -o prometheus
  quorate status --endpoints https://192.0.2.1:2379 --cacert ca.crt --cert client.crt --key client.key`,
		Args: noArgs,
	}
	t := a.target(cmd)
	cmd.Flags().VarP((*statusFormat)(&a.output), "output", "o", "output format; json and prometheus print even after an error")
	completeFlag(cmd, "output", string(textOutput), string(jsonOutput), string(prometheusOutput))
	watch := cmd.Flags().Bool("watch", false, "look again and again, until Ctrl-C")
	var interval time.Duration
	spanFlag(cmd.Flags(), &interval, "interval", 2*time.Second, "time between two looks of --watch")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		switch {
		case *watch && a.output != textOutput:
			return fmt.Errorf("--watch shows only text, and -o %s prints once", a.output)
		case *watch:
			return t.watch(ctx, interval)
		case cmd.Flags().Changed("interval"):
			return errors.New("--interval needs --watch")
		}
		view, err := t.inspect(ctx, withQuotas)
		if a.output == prometheusOutput {
			err = errors.Join(err, gauges.WriteText(a.Out, cmp.Or(t.platform.WorkloadCluster, gauges.LocalPlane), view))
		}
		if err == nil {
			a.showStatus(view)
		}
		return err
	})
	return cmd
}

func withQuotas(*membership.View) membership.Concern { return membership.Concern{Quotas: true} }

func (a *app) showStatus(view *membership.View) {
	a.out.Status(view)
	a.report.Outcome = advice.Status(view)
	for _, f := range advice.Findings(view) {
		if f.Code == advice.CodeUnreachable && a.report.Error == "" {
			a.report.Error = f.Message
			if !a.out.IsTerminal() { // else the finding is on the screen
				a.log.Failure(advice.Failed, errors.New(f.Message))
			}
		}
	}
}

// watch shows the status until it is interrupted. Only a --timeout that was given ends it.
func (t *target) watch(ctx context.Context, interval time.Duration) error {
	s, err := t.open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if t.cmd.Flags().Changed("timeout") {
		var cancel context.CancelFunc
		ctx, cancel = t.bounded(ctx)
		defer cancel()
	}
	screen := render.NewScreen(t.Out, t.Getenv)
	defer screen.Close()
	t.report.Outcome = advice.Waiting
	for {
		view, err := s.Look(ctx, withQuotas)
		if ctx.Err() != nil {
			return nil // that is how a watch ends
		}
		screen.Show(fmt.Sprintf("As of %s. Every %s, until Ctrl-C.", time.Now().Format(time.DateTime), interval), func(p *render.Printer) {
			if t.report.Outcome = advice.Failed; err != nil {
				p.Failure(advice.Failed, err)
				return
			}
			t.report.Outcome = advice.Status(view)
			p.Status(view)
		})
		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
}

// statusFormat is the value of -o for status, which alone has metrics to print.
type statusFormat outputFormat

const prometheusOutput outputFormat = "prometheus"

func (f statusFormat) String() string { return string(f) }
func (statusFormat) Type() string     { return "text|json|prometheus" }

func (f *statusFormat) Set(value string) error {
	if outputFormat(value) != prometheusOutput && new(outputFormat).Set(value) != nil {
		return errors.New("it must be text, json or prometheus")
	}
	*f = statusFormat(value)
	return nil
}
