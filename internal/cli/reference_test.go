package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var rewrite = flag.Bool("rewrite", false, "rewrite docs/commands.md")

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
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Made by `make docs` from the commands' own help. -->\n\n" +
		"Every command takes `-o json`; [scripting](scripting.md) has the document and the exit codes.\n" +
		"`quorate completion bash|zsh|fish` prints shell completion, which offers live member names.\n\n" +
		"## Connection flags\n\nThese say which control plane is meant. With none, it is detected from this host's files.\n")
	writeFlags(&page, status, isConnection)
	for _, cmd := range commands(root) {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if cmd.Long == "" {
			cmd.Long = cmd.Short + "."
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n```\n%s\n\n%s\n```\n",
			strings.TrimPrefix(cmd.CommandPath(), "quorate "), indentCode(cmd.Long), cmd.UseLine(), cmd.Example)
		if len(flagDefinitions(cmd, isConnection)) > 0 {
			page.WriteString("\nIt takes the [connection flags](#connection-flags).\n")
		}
		writeFlags(&page, cmd, func(f *pflag.Flag) bool { return !isConnection(f) && f.Name != "output" })
	}

	const path = "../../docs/commands.md"
	if *rewrite {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	have, err := os.ReadFile(path)
	if diff := cmp.Diff(page.String(), string(have)); err != nil || diff != "" {
		t.Errorf("docs/commands.md is out of date; run make docs (%v):\n%s", err, diff)
	}
}

// indentCode keeps the lists that help texts align with spaces.
func indentCode(text string) string { return strings.ReplaceAll(text, "\n  ", "\n    ") }

func writeFlags(page *strings.Builder, cmd *cobra.Command, wanted func(*pflag.Flag) bool) {
	header := "\n| Flag | Meaning |\n|---|---|\n"
	escape := strings.NewReplacer("|", `\|`, "$", `\$`, "<", `\<`)
	for _, flag := range flagDefinitions(cmd, wanted) {
		fmt.Fprintf(page, "%s| `%s` | %s |\n", header, strings.ReplaceAll(flag.Term, "|", `\|`), escape.Replace(flag.Text))
		header = ""
	}
}
