//go:build e2e

package kops_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func page(t *testing.T) manual.Reader {
	return manual.Open(t, map[string]string{"shop.example.com": "shop.example.test"})
}

func TestGroupsDeletedFirst(t *testing.T) {
	s := start(t)
	s.on("b", "quorate status -f - < "+withoutGroups(t)).Want(t, 0, "Detected kops host etcd-b", "etcd-events-e")
	s.deleteGroup("d")
	s.deleteGroup("e")
	s.awaitHealthy("a", "b", "c")

	// There is no API server, so etcd alone has to do.
	s.on("a", "quorate status").Want(t, 2, "dead-member", "inventory-incomplete", "no more can fail")
	s.on("a", "quorate check stop c").Want(t, 3, "without quorum")
	s.on("a", "quorate leave --yes").Want(t, 3)
	s.on("a", "quorate check destroy "+groupPrefix+"c").Want(t, 1)
	other := sandboxtest.WriteFile(t, filepath.Join(t.TempDir(), "other.yaml"), sandboxtest.Edited(t, withoutGroups(t, "d", "e"), "shop.example", "staging.example"))
	s.on("a", "quorate apply --yes -f "+other).Want(t, 1).WantStderr(t, "wrong cluster")
	s.wantVoters("a", "b", "c", "d", "e")

	// etcdMembers still lists all five.
	s.shell.StandIn("kops", `[ "$*" = "get --name shop.example.test -o yaml" ]; cat `+withoutGroups(t, "d", "e"))
	for _, command := range page(t).Commands(manual.KopsStale)[2:] { // shrinkByNodes runs the first two
		s.on("a", command).Want(t, 0)
	}
	s.wantVoters("a", "b", "c")
	sandboxtest.Run(t, "status", "--root", s.root("c"), "-f", withoutGroups(t, "d", "e")).Want(t, 0, "kops host etcd-c", "1 more can fail")
	plan := []string{"plan", "-f", withoutGroups(t, "c", "d", "e"), "--endpoints", s.Machine("a").Address + ":4001"}
	sandboxtest.Run(t, append(plan, s.ClientCert.ClientFlags()...)...).Want(t, 0, "etcd-events-c")

	// Without its volumes, a host's files do not say which member it holds.
	bare := t.TempDir()
	sandboxtest.Check(t, os.CopyFS(bare, os.DirFS(s.root("b"))))
	sandboxtest.Check(t, os.RemoveAll(bare+"/mnt"))
	sandboxtest.Run(t, "leave", "--yes", "--root", bare).Want(t, 1)

	// A newcomer is seen by its manager's port.
	s.launch("f")
	s.on("c", "quorate leave --yes").Want(t, 3, "manager of f is running")
	s.deleteGroup("f")
	s.on("c", "quorate leave --yes").Want(t, 0, "kops delete instancegroup")
	s.wantVoters("a", "b")
}

// TestWithAnAPIServer is one story because an API server is slow to start.
func TestWithAnAPIServer(t *testing.T) {
	s := start(t)
	s.startAPI()
	s.nodesAreMatchedToMembers()
	s.terraformIsGuarded()
	s.stagedZoneMove()
	s.shrinkByNodes()
}

func (s *site) nodesAreMatchedToMembers() {
	t := s.t
	s.on("a", "quorate status").Want(t, 0, nodeOf("e"), "us-east-1e", "No findings")
	s.fromWorkstation("status --platform kops").Want(t, 0, nodeOf("e"), "etcd-events-e", "No findings")
	for _, name := range []string{groupPrefix + "d", nodeOf("d"), "d"} {
		s.fromWorkstation("check destroy --platform kops "+name).Want(t, 3, "still holds a member of main and events")
	}
}

func (s *site) shrinkByNodes() {
	t := s.t
	// A machine whose etcd is down cannot say which member it holds.
	s.Kill("a-2")
	s.awaitHealthy("a", "b", "b-2", "c")
	s.fromWorkstation("check destroy --platform kops "+groupPrefix+"a-2").Want(t, 3)
	s.on("a", "quorate apply --yes").Want(t, 0)
	s.wantVoters("a", "a-2", "b", "b-2", "c")

	s.deleteGroup("a-2")
	s.deleteGroup("b-2")
	s.awaitHealthy("a", "b", "c")
	stale := page(t).Commands(manual.KopsStale)
	s.on("a", stale[0]).Want(t, 2, "etcd-a-2", "etcd-events-b-2")
	s.on("a", stale[1]).Want(t, 0)
	s.wantVoters("a", "b", "c")

	// The first machine's manager runs on, and is no newcomer's.
	s.fromWorkstation("remove --yes --platform kops "+groupPrefix+"b "+groupPrefix+"c").Want(t, 0)
	s.wantVoters("a")
}

func (s *site) terraformIsGuarded() {
	t := s.t
	members := []string{"a", "b", "c", "d", "e"}
	guard := page(t).Commands(manual.KopsTerraform)
	follow := func(plan string) sandboxtest.Result {
		t.Helper()
		s.shell.StandIn("terraform", `case "$*" in
"plan -out plan.bin") cp `+plan+` plan.bin ;;
"show -json plan.bin") cat plan.bin ;;
"apply plan.bin") echo Apply complete ;;
*) exit 9 ;;
esac`)
		s.on("a", guard[0]).Want(t, 0)
		return s.on("a", guard[1])
	}
	follow(terraformPlan(t, "shop.example.test", members)).Want(t, 0, "Apply complete")
	follow(terraformPlan(t, "shop.example.test", members, "d", "e")).Want(t, 3, "etcd-d", "aws_autoscaling_group."+groupPrefix+"e")
	// As a file, and with the platform left to be detected.
	s.on("a", "quorate check terraform "+terraformPlan(t, "staging.example.test", members)).Want(t, 1).WantStderr(t, "wrong cluster")
}

// stagedZoneMove runs the printed commands. Those of kops and Terraform are
// stubs, whose effects the test brings about.
func (s *site) stagedZoneMove() {
	t := s.t
	members := []string{"a", "b", "c", "d", "e"}
	s.shell.Link("cluster.yaml", fiveZones)
	s.shell.Link("new.yaml", threeZones)
	checks := page(t).Commands(manual.KopsStages)
	s.shell.Run(checks[0]).Want(t, 0)
	s.shell.Run(checks[1]).Want(t, 3)
	s.shell.Run(checks[2]).Want(t, 3, "stages/01.yaml")
	if _, err := os.Stat(filepath.Join(s.shell.Dir, "stages", "01.yaml")); err != nil {
		t.Error(err)
	}

	var report struct {
		Result struct {
			Stages []struct {
				File             string
				Leaving, Joining []string
				Tasks            []struct {
					Target   string
					Commands []string
				}
			}
		}
	}
	sandboxtest.Run(t, "check", "kops", fiveZones, threeZones, "--stages", t.TempDir(), "-o", "json").Want(t, 3).JSON(t, &report)
	for _, stub := range []string{"kops", "kubectl", "sleep"} {
		s.shell.StandIn(stub, "")
	}

	for i, stage := range report.Result.Stages {
		leaving, joining := strings.TrimPrefix(stage.Leaving[0], groupPrefix), strings.TrimPrefix(stage.Joining[0], groupPrefix)
		plan := terraformPlan(t, "shop.example.test", members, leaving)
		s.shell.StandIn("terraform", "[ $1 != show ] || cat "+plan)
		if i == 0 {
			// Out of order, the newcomer is there first.
			s.launch(joining)
			s.on("a", "quorate apply --yes -f "+stage.File).Want(t, 3, "manager of "+stage.Joining[0]+" is running")
			s.fromWorkstation("apply --yes -f "+stage.File).Want(t, 3, "manager of "+stage.Joining[0]+" is running")
			s.deleteGroup(joining)
			s.wantVoters(members...)
		}
		for _, task := range stage.Tasks {
			if task.Target == "direct" {
				continue
			}
			for _, command := range task.Commands {
				s.on("a", command).Want(t, 0)
				switch {
				case strings.Contains(command, "kops delete instancegroup"):
					s.deleteGroup(leaving)
				case strings.Contains(command, "terraform apply"):
					s.launch(joining)
					s.seat(joining)
				}
			}
		}
		members = append(slices.DeleteFunc(members, func(m string) bool { return m == leaving }), joining)
	}
	s.wantVoters("a", "a-2", "b", "b-2", "c")
}
