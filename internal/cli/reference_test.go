package cli

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var rewrite = flag.Bool("rewrite", false, "rewrite docs/commands.md, and add to internal/compat/promises.txt")

func commands(cmd *cobra.Command) []*cobra.Command {
	var all []*cobra.Command
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(append(all, sub), commands(sub)...)
		}
	}
	return all
}

// TestCommandReference keeps docs/commands.md equal to the commands' own help.
func TestCommandReference(t *testing.T) {
	root := (&app{output: textOutput}).rootCommand()
	status, _, err := root.Find([]string{"status"})
	if err != nil {
		t.Fatal(err)
	}
	all := commands(root)
	// A flag that means the same in several commands is described once.
	uses := map[string]int{}
	for _, cmd := range all {
		for _, f := range ownFlags(cmd) {
			uses[usages(f)]++
		}
	}
	shared := map[string]*pflag.Flag{}
	var sections strings.Builder
	for _, cmd := range all {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if cmd.HasSubCommands() && !cmd.HasAvailableLocalFlags() {
			continue
		}
		var own []*pflag.Flag
		var also []string
		if takesConnection(cmd) {
			also = append(also, "connection flags")
		}
		for _, f := range ownFlags(cmd) {
			if known := shared[f.Name]; uses[usages(f)] > 1 && (known == nil || usages(known) == usages(f)) {
				shared[f.Name], also = f, append(also, "`--"+f.Name+"`")
			} else {
				own = append(own, f)
			}
		}
		if cmd.Long == "" {
			cmd.Long = cmd.Short + "."
		}
		fmt.Fprintf(&sections, "\n## %s\n\n%s\n\n```\n%s\n%s```\n", strings.TrimPrefix(cmd.CommandPath(), "quorate "),
			indentCode(cmd.Long), strings.TrimSuffix(cmd.UseLine(), " [flags]"), usages(own...))
		if len(also) > 0 {
			fmt.Fprintf(&sections, "\nAlso: %s.\n", strings.Join(also, ", "))
		}
	}
	page := "# Commands\n\n<!-- Made by `make docs` from the commands' own help. -->\n\n" +
		"`quorate COMMAND --help` adds examples. Every command takes [`-o json`](scripting.md).\n" +
		"`quorate completion bash|zsh|fish` prints shell completion, with live member names.\n\n" +
		"## Connection flags\n\n```\n" + usages(flagsOf(status, isConnection)...) + "```\n\n" +
		"## Shared flags\n\n```\n" + usages(slices.Collect(maps.Values(shared))...) + "```\n" + sections.String()

	const path = "../../docs/commands.md"
	if *rewrite {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	have, err := os.ReadFile(path)
	if diff := cmp.Diff(page, string(have)); err != nil || diff != "" {
		t.Errorf("docs/commands.md is out of date; run make docs (%v):\n%s", err, diff)
	}
}

// indentCode keeps the lists that help texts align with spaces.
func indentCode(text string) string { return strings.ReplaceAll(text, "\n  ", "\n    ") }

func flagsOf(cmd *cobra.Command, wanted func(*pflag.Flag) bool) []*pflag.Flag {
	var flags []*pflag.Flag
	for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		set.VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && wanted(f) {
				flags = append(flags, f)
			}
		})
	}
	return flags
}

func takesConnection(cmd *cobra.Command) bool { return len(flagsOf(cmd, isConnection)) > 0 }

func ownFlags(cmd *cobra.Command) []*pflag.Flag {
	return flagsOf(cmd, func(f *pflag.Flag) bool { return !isConnection(f) && f.Name != "output" })
}

// usages lays flags out as pflag does.
func usages(flags ...*pflag.Flag) string {
	var set pflag.FlagSet
	set.SortFlags = true
	for _, f := range flags {
		set.AddFlag(f)
	}
	return set.FlagUsagesWrapped(120)
}
