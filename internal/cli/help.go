package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorate-etcd/quorate/internal/render"
)

// connectionAnnotation marks the flags that point at a control plane. Nearly every
// command has them, so help lists them apart from its own.
const connectionAnnotation = "quorate/connection"

func markConnection(f *pflag.Flag) { f.Annotations = map[string][]string{connectionAnnotation: {}} }

func isConnection(f *pflag.Flag) bool {
	_, marked := f.Annotations[connectionAnnotation]
	return marked
}

// help writes a command's help to fit the terminal, examples first. cobra's own
// wraps nothing.
func (a *app) help(cmd *cobra.Command, _ []string) {
	p := render.NewPrinter(cmd.OutOrStdout(), a.Getenv)
	heading := func(text string) {
		p.Blank()
		p.Text(0, render.Strong, text+":")
	}
	section := func(title string, entries []render.Definition) {
		if len(entries) > 0 {
			heading(title)
			p.Definitions(entries)
		}
	}
	describe(p, cmd)

	heading("Usage")
	if cmd.HasAvailableSubCommands() {
		p.Command(2, cmd.CommandPath()+" COMMAND")
	}
	if cmd.Runnable() && cmd.Annotations[groupOnlyAnnotation] == "" {
		p.Verbatim(2, cmd.UseLine())
	}
	if cmd.Example != "" {
		heading("Examples")
		for line := range strings.Lines(cmd.Example) {
			p.Command(2, a.inOwnName(strings.TrimSpace(line)))
		}
	}
	ungrouped := &cobra.Group{Title: "Commands"}
	if len(cmd.Groups()) > 0 {
		ungrouped.Title = "Other commands"
	}
	for _, group := range append(cmd.Groups(), ungrouped) {
		var entries []render.Definition
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID && sub.IsAvailableCommand() {
				entries = append(entries, render.Definition{Term: sub.Name(), Text: sub.Short})
			}
		}
		section(group.Title, entries)
	}
	section("Flags", flagDefinitions(cmd, func(f *pflag.Flag) bool { return !isConnection(f) }))
	section("Connection flags", flagDefinitions(cmd, isConnection))
	if cmd.HasAvailableSubCommands() {
		p.Blank()
		p.Textf(0, render.Plain, "See '%s COMMAND --help'.", cmd.CommandPath())
	}
}

// groupOnlyAnnotation marks a command that does nothing without a subcommand.
const groupOnlyAnnotation = "quorate/group-only"

// describe fills a command's paragraphs. Indented lines are kept as they are.
func describe(p *render.Printer, cmd *cobra.Command) {
	if cmd.Long == "" {
		p.Text(0, render.Plain, cmd.Short)
		return
	}
	for i, paragraph := range strings.Split(strings.TrimSpace(cmd.Long), "\n\n") {
		if i > 0 {
			p.Blank()
		}
		if strings.HasPrefix(paragraph, " ") || strings.HasPrefix(paragraph, "\t") {
			p.Verbatim(0, paragraph)
		} else {
			p.Text(0, render.Plain, strings.ReplaceAll(paragraph, "\n", " "))
		}
	}
}

// inOwnName makes an example one that the plugin's user can paste.
func (a *app) inOwnName(example string) string {
	if a.asKubectlPlugin() {
		return strings.ReplaceAll(example, "quorate ", "kubectl quorate ")
	}
	return example
}

// flagDefinitions describes the wanted flags of a command, its own first.
func flagDefinitions(cmd *cobra.Command, wanted func(*pflag.Flag) bool) []render.Definition {
	var entries []render.Definition
	add := func(f *pflag.Flag) {
		if f.Hidden || !wanted(f) {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		term := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			term = "-" + f.Shorthand + ", " + term
		}
		switch f.DefValue {
		case "", "false", "0", "[]":
		default:
			usage += fmt.Sprintf(" (default %s)", f.DefValue)
		}
		entries = append(entries, render.Definition{Term: term, Text: usage})
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	return entries
}
