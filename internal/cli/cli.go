// Package cli is quorate's command line: flags in, text or JSON and an exit code
// out. It decides nothing about membership.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/render"
)

// Env is the world outside one run of the command line.
type Env struct {
	// Program is the name that the binary was started under.
	Program  string
	In       io.Reader
	Out, Err io.Writer
	Getenv   func(string) string
}

// app is one run of the command line.
type app struct {
	Env
	// out takes results, and discards them under -o json. log takes progress.
	out, log *render.Printer
	output   outputFormat
	// report is printed under -o json, and its outcome is the exit code.
	report render.Report
	// ran is set once a command has got past its flags and arguments.
	ran bool
}

// Main runs one command and returns its exit code. When ctx ends, a command that
// changes things stops between two steps.
func Main(ctx context.Context, env Env, args []string) int {
	a := &app{Env: env, log: render.NewPrinter(env.Err, env.Getenv), output: textOutput, report: render.Report{Outcome: advice.OK}}
	if a.asKubectlCompleter() {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := a.rootCommand()
	_ = (*writeOut)(&a.output).Set(a.Getenv("ETCDCTL_WRITE_OUT")) // etcdctl's other formats are text here
	root.SetArgs(append([]string{}, args...))                     // nil would mean os.Args

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil {
		a.fail(a.suggestCommand(err, args))
		if !a.ran {
			a.log.Textf(0, render.Plain, "See '%s --help'.", cmd.CommandPath())
		}
	}
	if a.output == jsonOutput && (a.ran || err != nil) || err != nil && !a.ran && asksForJSON(args) {
		if err := a.report.WriteJSON(a.Out); err != nil {
			a.fail(fmt.Errorf("writing the result: %w", err))
		}
	}
	return exitCode(a.report.Outcome)
}

// run adapts a command's body to cobra, once its flags are parsed.
func (a *app) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.ran = true
		a.out = render.NewPrinter(a.Out, a.Getenv)
		if a.output != textOutput {
			a.out = render.NewPrinter(io.Discard, a.Getenv)
		}
		return body(cmd.Context(), args)
	}
}
