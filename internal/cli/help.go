package cli

import (
	"fmt"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorate-etcd/quorate/internal/render"
)

// helpTemplate puts the examples first. cobra's own wraps nothing.
const helpTemplate = `{{paragraphs . (or .Long .Short)}}
Usage:
{{if .HasAvailableSubCommands}}  {{.CommandPath}} COMMAND
{{end}}
{{- if or (not .HasAvailableSubCommands) (ne .Use .Name)}}{{usage .}}{{end}}
{{- with examples .}}
Examples:
{{.}}{{end}}
{{- range .Groups}}
{{.Title}}:
{{commands $ .ID}}{{end}}
{{- with commands . ""}}
{{if $.Groups}}Other commands{{else}}Commands{{end}}:
{{.}}{{end}}
{{- with flags . false}}
Flags:
{{.}}{{end}}
{{- with flags . true}}
Connection flags:
{{.}}{{end}}
{{- if .HasAvailableSubCommands}}
See '{{.CommandPath}} COMMAND --help'.
{{end}}`

func init() {
	cobra.AddTemplateFuncs(template.FuncMap{
		"paragraphs": helpParagraphs,
		"usage": func(cmd *cobra.Command) string {
			return render.Sprint(cmd.OutOrStdout(), func(p *render.Printer) { p.Text(2, render.Plain, cmd.UseLine()) })
		},
		"examples": helpExamples,
		"commands": helpCommands,
		"flags": func(cmd *cobra.Command, connection bool) string {
			return helpList(cmd, flagDefinitions(cmd, func(f *pflag.Flag) bool { return isConnection(f) == connection }))
		},
	})
}

// connectionAnnotation marks the flags that point at a control plane. Nearly every
// command has them, so help lists them apart from its own.
const connectionAnnotation = "quorate/connection"

func markConnection(f *pflag.Flag) { f.Annotations = map[string][]string{connectionAnnotation: {}} }

func isConnection(f *pflag.Flag) bool {
	_, marked := f.Annotations[connectionAnnotation]
	return marked
}

// helpParagraphs wraps paragraphs. An indented one is a list of names and their meanings.
func helpParagraphs(cmd *cobra.Command, text string) string {
	var paragraphs []string
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		paragraphs = append(paragraphs, render.Sprint(cmd.OutOrStdout(), func(p *render.Printer) {
			if !strings.HasPrefix(paragraph, "  ") {
				p.Text(0, render.Plain, strings.ReplaceAll(paragraph, "\n", " "))
				return
			}
			var entries []render.Definition
			for line := range strings.Lines(paragraph) {
				term, meaning, _ := strings.Cut(strings.TrimSpace(line), " ")
				entries = append(entries, render.Definition{Term: term, Text: strings.TrimSpace(meaning)})
			}
			p.Definitions(entries)
		}))
	}
	return strings.Join(paragraphs, "\n")
}

// helpExamples uses the name that quorate was started under, so that they can be pasted.
func helpExamples(cmd *cobra.Command) string {
	return render.Sprint(cmd.OutOrStdout(), func(p *render.Printer) {
		for line := range strings.Lines(cmd.Example) {
			p.Command(2, strings.ReplaceAll(strings.TrimSpace(line), "quorate ", cmd.Root().DisplayName()+" "))
		}
	})
}

func helpCommands(cmd *cobra.Command, group string) string {
	var entries []render.Definition
	for _, sub := range cmd.Commands() {
		if sub.GroupID == group && sub.IsAvailableCommand() {
			entries = append(entries, render.Definition{Term: sub.Name(), Text: sub.Short})
		}
	}
	return helpList(cmd, entries)
}

func helpList(cmd *cobra.Command, entries []render.Definition) string {
	if len(entries) == 0 {
		return ""
	}
	return render.Sprint(cmd.OutOrStdout(), func(p *render.Printer) { p.Definitions(entries) })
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
