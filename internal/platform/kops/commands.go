package kops

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Target is how kops changes the cloud, as in kops update cluster --target.
type Target string

// A task without a target is for both.
const (
	Direct    Target = "direct"
	Terraform Target = "terraform"
)

// Task is one thing for the operator to do.
type Task struct {
	Target Target
	// Text says what and why, without a full stop.
	Text string
	// Commands are to be pasted into a shell, in order. A task may have none.
	Commands []string
}

// managerExpiry is the minute after which etcd-manager forgets a silent peer, and
// a margin for its ten-second loop, in seconds.
const managerExpiry = 90

// Summary says in a few words what the stage does.
func (s *Stage) Summary() string {
	list := func(groups []*Group) string {
		var names []string
		for _, g := range groups {
			if g.Zone == "" {
				names = append(names, g.Name)
			} else {
				names = append(names, g.Name+" ("+g.Zone+")")
			}
		}
		return strings.Join(names, " and ")
	}
	switch {
	case len(s.Leaving) > 0 && len(s.Joining) > 0:
		return "replace " + list(s.Leaving) + " with " + list(s.Joining)
	case len(s.Leaving) > 0:
		return "drop " + list(s.Leaving)
	case len(s.Joining) > 0:
		return "add " + list(s.Joining)
	}
	return "no change to the members"
}

// Tasks returns the way to carry out the stage, whose file is in dir.
func (s *Stage) Tasks(dir string) []Task {
	m := s.edit.New
	path := filepath.Join(dir, s.File)
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	file := shell.Quote(path)
	inventory := "-f " + file
	if m.namesByVolume() {
		inventory = "--platform kops"
	}

	var tasks []Task
	if len(s.Leaving) > 0 {
		tasks = s.departure(inventory)
	}
	store := Task{Text: "Store the stage", Commands: []string{"kops replace --force -f " + file}}
	if len(s.Joining) > 0 && !m.hasGroups() {
		store.Text += ". It has no InstanceGroups, so then create " + strings.Join(Names(s.Joining), " and ") + " yourself"
	}
	if m.hadKeysets {
		store.Text += ". The input's Keysets are left out of it, and stay as they are in the state store"
	}
	return append(tasks, store,
		Task{Direct, "apply it", []string{"kops update cluster --name " + m.Name + " --yes"}},
		Task{Terraform, "apply it, unless the plan destroys a listed member", []string{
			"kops update cluster --name " + m.Name + " --target terraform --out .",
			"terraform plan -out stage.tfplan",
			"terraform show -json stage.tfplan | quorate check terraform - " + inventory + " && terraform apply stage.tfplan",
		}},
		Task{Text: fmt.Sprintf("Continue only when each etcd cluster has %d of %[1]d voters healthy", len(s.groups)), Commands: []string{
			"kops validate cluster --name " + m.Name + " --wait 15m",
			"quorate status " + inventory,
		}},
	)
}

// departure takes the leaving machines out in the one order that etcd-manager
// does not answer with an eviction.
func (s *Stage) departure(inventory string) []Task {
	old := s.edit.Old
	groups := Names(s.Leaving)
	remove := "quorate apply " + inventory
	rebuilt := len(s.Joining) > 0 && s.Joining[0].Name == groups[0]
	switch {
	case old.namesByVolume():
		remove = "quorate remove " + strings.Join(groups, " ") + " " + inventory
	case rebuilt: // the stage still lists the group, so apply might see nothing to do
		remove = "quorate remove " + strings.Join(old.memberNames(s.Leaving[0]), " ") + " --ignore-not-found " + inventory
	}
	tasks := []Task{{Text: "Remove the members while their machines still run", Commands: []string{remove}}}

	var stop, wait, volumes []string
	for _, g := range s.Leaving {
		if !g.Missing {
			// The live cluster is asked because a machine can hold the volume of
			// another group in its zone.
			stop = append(stop, fmt.Sprintf("quorate check destroy %s --platform kops && kops delete instancegroup %[1]s --name %s --yes", g.Name, old.Name))
			wait = append(wait, "kubectl wait node --for delete --timeout 15m -l "+groupLabel+"="+g.Name)
		}
		for _, c := range old.Clusters {
			if member := old.member(c.Name, g.Name); member.node != nil {
				volumes = append(volumes, member.Name+".etcd-"+c.Name)
			}
		}
	}
	if len(stop) > 0 {
		tasks = append(tasks, Task{Text: "Stop the machines", Commands: stop})
	}
	tasks = append(tasks,
		Task{Text: "Let their managers expire", Commands: slices.Concat(wait, []string{fmt.Sprint("sleep ", managerExpiry)})},
		Task{Target: Direct, Text: "delete the volumes " + strings.Join(volumes, ", ") + " at your cloud provider: kops leaves them, and a machine in their zone could attach one"},
	)
	if rebuilt {
		tasks = append(tasks, Task{Target: Terraform, Text: "the plan below must replace or delete the volumes " + strings.Join(volumes, ", ") +
			". If it keeps one, plan again with -replace: a removed member's volume never rejoins"})
	}
	return tasks
}

// Names returns the groups' names. It is never nil.
func Names(groups []*Group) []string {
	return seq.Map(groups, func(g *Group) string { return g.Name })
}
