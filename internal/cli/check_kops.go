package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/render"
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

// kopsResult is the JSON result of check kops. With two manifests, the layout is
// the new one's.
type kopsResult struct {
	Name         string        `json:"name"`
	EtcdClusters []kopsCluster `json:"etcdClusters"`
	Stages       []kopsStage   `json:"stages"`
}

type kopsCluster struct {
	Name           string       `json:"name"`
	FaultTolerance int          `json:"faultTolerance"`
	Members        []kopsMember `json:"members"`
}

type kopsMember struct {
	Name          string `json:"name"`
	InstanceGroup string `json:"instanceGroup"`
	GroupMissing  bool   `json:"groupMissing"`
	Zone          string `json:"zone"`
}

type kopsStage struct {
	Summary string   `json:"summary"`
	Leaving []string `json:"leaving"`
	Joining []string `json:"joining"`
	// File and Tasks are set only if the stage was written.
	File  string     `json:"file"`
	Tasks []kopsTask `json:"tasks"`
}

type kopsTask struct {
	Target   kops.Target `json:"target"`
	Text     string      `json:"text"`
	Commands []string    `json:"commands"`
}

func (a *app) showKopsLayout(m *kops.Manifest, findings []membership.Finding) *kopsResult {
	result := &kopsResult{Name: m.Name, Stages: []kopsStage{}}
	for _, c := range m.Clusters {
		cluster := kopsCluster{Name: c.Name, FaultTolerance: c.Tolerance()}
		table := render.Table{Header: []string{"MEMBER", "INSTANCE GROUP", "ZONE"}}
		for _, member := range c.Members {
			name, g := kops.MemberName(c.Name, member.Name), member.Group
			group := render.Cell{Text: g.Name}
			if g.Missing {
				group = render.Cell{Text: g.Name + " (missing)", Tone: render.Bad}
			}
			table.Rows = append(table.Rows, []render.Cell{{Text: name}, group, {Text: cmp.Or(g.Zone, "-")}})
			cluster.Members = append(cluster.Members, kopsMember{name, g.Name, g.Missing, g.Zone})
		}
		result.EtcdClusters = append(result.EtcdClusters, cluster)
		a.out.Textf(0, render.Strong, "%s of %s: can lose %d of %d", c.Name, m.Name, c.Tolerance(), len(c.Members))
		a.out.Table(table)
		a.out.Blank()
	}
	a.report.Result, a.report.Findings = result, findings
	if len(findings) == 0 {
		a.out.Text(0, render.Good, "No findings.")
	} else {
		a.out.Text(0, render.Strong, "Findings")
		a.out.Findings(findings)
	}
	return result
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
		a.note(render.Good, "Safe: no member loses its place or its volume, so the edit can be applied in one go.")
	case refusal != nil:
		a.refuse(membership.Refusals{refusal})
	case dir == "":
		command := membership.Invocation{Program: a.program()}.Command("check", "kops", args[0], args[1], "--stages", "stages")
		a.refuse(membership.Refusals{edit.Refusal(membership.Remedy{Text: "Write the stages, and see their commands", Commands: []string{command}})})
	default:
		a.refuse(membership.Refusals{edit.Refusal(membership.Remedy{Text: "Carry out the stages in " + dir + " instead, one at a time, and stop at the first command that fails"})})
	}
	return nil
}

func (a *app) showKopsStage(s *kops.Stage, number int, dir string) kopsStage {
	stage := kopsStage{Summary: s.Summary(), Leaving: kops.Names(s.Leaving), Joining: kops.Names(s.Joining), Tasks: []kopsTask{}}
	a.out.Textf(0, render.Strong, "Stage %d: %s", number, stage.Summary)
	if dir == "" {
		return stage
	}
	stage.File = filepath.Join(dir, s.File)
	lead := map[kops.Target]string{kops.Direct: "Without Terraform: ", kops.Terraform: "With Terraform: "}
	for _, task := range s.Tasks(dir) {
		stage.Tasks = append(stage.Tasks, kopsTask{task.Target, task.Text, append([]string{}, task.Commands...)})
		a.out.Text(2, render.Plain, lead[task.Target]+task.Text+".")
		for _, command := range task.Commands {
			a.out.Command(4, command)
		}
	}
	a.out.Blank()
	return stage
}
