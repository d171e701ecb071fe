package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// completeFlag offers a flag's fixed values.
func completeFlag(cmd *cobra.Command, name string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// completeFlag offers the values that the control plane has now.
func (t *target) completeFlag(name string, values func(*membership.View) []string) {
	_ = t.cmd.RegisterFlagCompletionFunc(name, t.complete(values)) // as above
}

// complete looks at the control plane, briefly, for words that are not yet typed.
func (t *target) complete(words func(*membership.View) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp
		if slices.Contains(t.files, document.Stdin) || t.talosSecrets == document.Stdin {
			return nil, directive // that is the keyboard now
		}
		t.quiet = true
		// cobra parses the flags twice to complete, which repeats every -f.
		t.files = slices.Compact(slices.Sorted(slices.Values(t.files)))
		t.timeout = t.probeTimeout * 2
		t.probeTimeout /= 4 // a name is wanted now, not a verdict on health
		s, err := t.open(cmd.Context())
		if err != nil {
			return nil, directive
		}
		defer s.Close()
		ctx, cancel := t.bounded(cmd.Context())
		defer cancel()
		view, err := s.Look(ctx, nil)
		if err != nil {
			return nil, directive
		}
		// Shells differ in how they would quote a word that needs it.
		return slices.DeleteFunc(words(view), func(word string) bool { return slices.Contains(typed, word) || shell.Quote(word) != word }), directive
	}
}

func memberNames(view *membership.View) []string {
	var names []string
	for _, c := range view.Clusters {
		for _, m := range c.Members {
			if name := m.Handle(); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func clusterNames(view *membership.View) []string {
	var names []string
	for _, c := range view.Clusters {
		names = append(names, c.Spec.Name)
	}
	return names
}
