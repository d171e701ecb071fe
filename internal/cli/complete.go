package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// completeMembers completes the names of the members that are listed now.
func (t *target) completeMembers(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp
	if slices.Contains(t.files, document.Stdin) {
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
	view, err := s.Look(ctx)
	if err != nil {
		return nil, directive
	}
	var names []string
	for _, c := range view.Clusters {
		for _, m := range c.Members {
			if name := view.Handle(m); !slices.Contains(args, name) && !slices.Contains(names, name) && membership.Quote(name) == name {
				names = append(names, name)
			}
		}
	}
	return names, directive
}

// completeFlag offers a flag's fixed values.
func completeFlag(cmd *cobra.Command, name string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
