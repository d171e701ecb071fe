package cli

import (
	"cmp"
	"path/filepath"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/platform/kops"
	"github.com/quorate-etcd/quorate/internal/render"
)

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

func (a *app) showKopsLayout(m *kops.Manifest, findings []advice.Finding) *kopsResult {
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
