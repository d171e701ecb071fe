package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/render"
	"github.com/quorate-etcd/quorate/internal/shell"
)

func (a *app) checkKopsCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "kops OLD [NEW]",
		Short: "Is this edit of a kops cluster safe to apply in one go?",
		Long: `Check kops manifests, offline. Each argument is a file, a folder, or - for the
output of kops get -o yaml on standard input.

With one, show the etcd layout and its risks. With two, exit 0 if the edit is safe
in one go, else 3. --stages also writes the edit as safe stages, 01.yaml onward,
and prints the quorate, kops and Terraform commands for each.`,
		Example: `  kops get --name shop.example.com -o yaml | quorate check kops -
  quorate check kops cluster.yaml new.yaml
  quorate check kops cluster.yaml new.yaml --stages stages`,
		Args: cobra.MatchAll(someArgs("manifests"), cobra.MaximumNArgs(2), func(cmd *cobra.Command, args []string) error {
			switch {
			case dir != "" && len(args) == 1:
				return errors.New("--stages needs the old and the new manifests")
			case len(args) == 2 && args[0] == document.Stdin && args[1] == document.Stdin:
				return errors.New("the old and the new manifests cannot both be standard input")
			}
			return rejectEmpty(cmd, "stages")
		}),
	}
	cmd.Flags().StringVar(&dir, "stages", "", "write the edit as safe stages into `DIR`")
	cmd.RunE = a.run(func(_ context.Context, args []string) error {
		from, err := kops.Load(a.stdin(args[0]), args[0])
		if err != nil {
			return err
		}
		if len(args) == 1 {
			a.showKopsLayout(from, from.Risks())
			return nil
		}
		to, err := kops.Load(a.stdin(args[1]), args[1])
		if err != nil {
			return err
		}
		edit, err := kops.Compare(from, to)
		if err != nil {
			return err
		}
		return a.checkKopsEdit(edit, args, dir)
	})
	return cmd
}

func (a *app) checkKopsEdit(edit *kops.Edit, args []string, dir string) error {
	stages, refusal := edit.Stages()
	if dir != "" && refusal == nil {
		if err := kops.WriteStages(dir, stages); err != nil {
			return err
		}
	}
	result := a.showKopsLayout(edit.New, edit.Findings())
	a.out.Blank()
	for i := range stages {
		result.Stages = append(result.Stages, a.showKopsStage(&stages[i], i+1, dir))
	}
	if dir == "" && len(stages) > 0 {
		a.out.Blank()
	}

	switch {
	case edit.Safe() && (refusal == nil || dir == ""):
		a.note(render.Good, "Safe: no member loses its machine or its volume, so the edit can be applied in one go.")
	case refusal != nil:
		a.refuse(advice.Refusals{refusal})
	case dir == "":
		command := shell.Invocation{Program: a.program()}.Command("check", "kops", args[0], args[1], "--stages", "stages")
		a.refuse(advice.Refusals{edit.Refusal(advice.Remedy{Text: "Write the stages, and see their commands", Commands: []string{command}})})
	default:
		a.refuse(advice.Refusals{edit.Refusal(advice.Remedy{Text: "Apply the stages in " + dir + " instead, one at a time, and stop at the first command that fails"})})
	}
	return nil
}
