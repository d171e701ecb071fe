// Package cli is quorate's command line: flags in, text or JSON and an exit code
// out. It decides nothing about membership.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/membership"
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
	a := &app{Env: env, log: render.NewPrinter(env.Err, env.Getenv), output: textOutput, report: render.Report{Outcome: membership.OK}}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil {
		a.fail(err)
		if !a.ran {
			a.log.Textf(0, render.Plain, "See '%s --help'.", cmd.CommandPath())
		}
	}
	if a.output == jsonOutput && a.ran || err != nil && !a.ran && asksForJSON(args) {
		if err := a.report.WriteJSON(a.Out); err != nil {
			a.fail(fmt.Errorf("writing the result: %w", err))
		}
	}
	return exitCode(a.report.Outcome)
}

// fail reports the error that ended a command. A refusal brings its own outcome.
func (a *app) fail(err error) {
	if refusal, ok := errors.AsType[*membership.Refusal](err); ok {
		a.refuse(membership.Refusals{refusal})
		return
	}
	if a.report.Outcome == membership.OK {
		a.report.Outcome = membership.Failed
	}
	a.report.Error = strings.TrimPrefix(a.report.Error+"; "+err.Error(), "; ")
	a.log.Failure(a.report.Outcome, err)
}

// refuse reports refusals. They are results, unless the input was bad.
func (a *app) refuse(refusals membership.Refusals) {
	a.report.Outcome = membership.Worst(a.report.Outcome, refusals.Outcome())
	for _, r := range refusals {
		a.report.Refusals = append(a.report.Refusals, r)
		a.report.Error = strings.TrimPrefix(a.report.Error+"; "+r.Error(), "; ")
		if r.Outcome == membership.Failed || a.output == jsonOutput {
			a.log.Refusal(r)
		} else {
			a.out.Refusal(r)
		}
	}
}

// note says something that is neither a finding nor a step.
func (a *app) note(tone render.Tone, text string) {
	if text != "" && !slices.Contains(a.report.Notes, text) {
		a.report.Notes = append(a.report.Notes, text)
		a.out.Text(0, tone, text)
	}
}

func exitCode(outcome membership.Outcome) int {
	switch outcome {
	case membership.OK:
		return 0
	case membership.Attention:
		return 2
	case membership.Refused:
		return 3
	case membership.QuorumLost:
		return 4
	case membership.Waiting, membership.Unsettled:
		return 5
	case membership.Failed:
	}
	return 1
}

// outputFormat is the value of -o.
type outputFormat string

const (
	textOutput outputFormat = "text"
	jsonOutput outputFormat = "json"
)

func (f outputFormat) String() string { return string(f) }
func (outputFormat) Type() string     { return "text|json" }

func (f *outputFormat) Set(value string) error {
	if format := outputFormat(value); format == textOutput || format == jsonOutput {
		*f = format
		return nil
	}
	return errors.New("it must be text or json")
}

// asksForJSON finds -o json on a command line that could not be parsed.
func asksForJSON(args []string) bool {
	for i, arg := range args {
		switch {
		case arg == "--":
			return false
		case arg == "-ojson", arg == "-o=json", arg == "--output=json",
			arg == "json" && i > 0 && (args[i-1] == "-o" || args[i-1] == "--output"):
			return true
		}
	}
	return false
}

// run adapts a command's body to cobra, once its flags are parsed.
func (a *app) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.ran = true
		a.out = render.NewPrinter(a.Out, a.Getenv)
		if a.output == jsonOutput {
			a.out = render.NewPrinter(io.Discard, a.Getenv)
		}
		return body(cmd.Context(), args)
	}
}
