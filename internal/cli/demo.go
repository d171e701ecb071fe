package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/demo"
	"github.com/quorate-etcd/quorate/internal/render"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [SCENARIO]",
		Short: "Watch quorate repair real etcd clusters that it starts on this machine",
		Long: `Show real failures on real etcd, which runs inside this process. Each scenario
shows the failure, the plan, the repair, and a check of the result. The demo uses
only the loopback interface and a temporary directory, which it deletes. On a
terminal, it waits for Enter between scenarios.

The scenarios are:
`,
		Example: "  quorate demo\n  quorate demo stale-members",
		Args:    cobra.MaximumNArgs(1),
	}
	for _, s := range demo.Scenarios() {
		cmd.Long += fmt.Sprintf("\n  %-14s %s", s.Name, s.Summary)
		cmd.ValidArgs = append(cmd.ValidArgs, s.Name)
	}
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		scenarios := slices.DeleteFunc(demo.Scenarios(), func(s demo.Scenario) bool { return len(args) > 0 && s.Name != args[0] })
		if len(scenarios) == 0 {
			return fmt.Errorf("there is no scenario %q; the scenarios are %s", args[0], strings.Join(cmd.ValidArgs, ", "))
		}
		// The demo's commands must not pick up the user's own clusters.
		env := Env{In: strings.NewReader(""), Out: a.Out, Err: a.Err, Getenv: func(name string) string {
			if strings.HasPrefix(name, "ETCD") {
				return ""
			}
			return a.Getenv(name)
		}}
		if a.output == jsonOutput {
			env.Out = a.Err
		}
		screen := render.NewPrinter(env.Out, a.Getenv)
		var result struct {
			Passed []string `json:"passed"`
		}
		a.report.Result = &result
		for i, s := range scenarios {
			if i > 0 {
				if err := a.pause(ctx, "Press Enter for the next scenario ("+s.Name+"), or Ctrl-C to stop. "); err != nil {
					return err
				}
			}
			err := s.Run(ctx, screen, func(ctx context.Context, args []string) int { return Main(ctx, env, args) })
			if err != nil {
				return fmt.Errorf("demo %s: %w", s.Name, err)
			}
			result.Passed = append(result.Passed, s.Name)
		}
		screen.Text(0, render.Good, "Passed: "+strings.Join(result.Passed, ", ")+".")
		return nil
	})
	return cmd
}
