//go:build e2e

package kops_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Only etcd-manager's own hosts files have the members' names, and events is on plain HTTP.
func TestLiveMemberWithoutANode(t *testing.T) {
	s := startWith(t, "http", "a", "b", "c")
	s.startAPI()
	s.on("a", "quorate status").Want(t, 0, "etcd-events-c", "No findings")
	s.fromWorkstation("status --platform kops").Want(t, 0, "etcd-events-c", "No findings")
	s.fromWorkstation("status -f "+withoutGroups(t, "d", "e")).Want(t, 0, "etcd-events-c", "No findings")

	s.api.DeleteNode(t, nodeOf("c"))
	s.wantHealth("a", "healthy", "etcd-c", "etcd-events-c")
	s.on("a", "quorate apply --yes")
	s.wantVoters("a", "b", "c")

	// Without a file of the kubelet's, a manager's process leads to the same text.
	for _, c := range s.Clusters {
		private := filepath.Join(t.TempDir(), "hosts")
		sandboxtest.Check(t, os.Rename(s.managersHosts("a", c), private))
		s.runManager(private)
	}
	s.wantHealth("a", "healthy", "etcd-c", "etcd-events-c")

	// Down takes a refusal on the peer port too, at an address that was resolved.
	s.Kill("c")
	s.awaitHealthy("a", "b")
	s.wantHealth("b", "down", "etcd-c", "etcd-events-c")

	// Once the managers have dropped its name, only the operator can say that it is gone.
	delete(s.managers, "c")
	s.writeHosts()
	s.wantHealth("b", "unverified", "etcd-c", "etcd-events-c")
	s.on("b", "quorate apply --yes").Want(t, 3, "does not resolve")
	s.wantVoters("a", "b", "c")
	s.on("b", "quorate remove c --yes").Want(t, 0)
	s.wantVoters("a", "b")
}

func TestRecoverSeesTheMajority(t *testing.T) {
	s := startWith(t, "http", "a", "b", "c")
	s.Kill("a")
	s.awaitHealthy("b", "c")
	for _, c := range s.Clusters {
		s.on("a", "quorate recover --yes --data-dir "+c.Member("a").DataDir+" --out "+filepath.Join(t.TempDir(), "out")).Want(t, 3, "has quorum")
	}
}

// runManager starts a process that is called etcd-manager, and has a hosts file of its own.
func (s *site) runManager(hosts string) {
	t := s.t
	sleep, err := exec.LookPath("sleep")
	sandboxtest.Check(t, err)
	manager := filepath.Join(t.TempDir(), "etcd-manager")
	sandboxtest.Check(t, os.Symlink(sleep, manager))
	sandboxtest.Daemon(t, exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec", `mount --bind "$0" /etc/hosts; exec "$1" 600`, hosts, manager))
}

// wantHealth waits until quorate, on a machine, says that of the members.
func (s *site) wantHealth(machine, health string, members ...string) {
	t := s.t
	t.Helper()
	sandboxtest.Eventually(t, "the members are "+health, func() error {
		var report sandboxtest.Report
		result := s.on(machine, "quorate status -o json")
		result.JSON(t, &report)
		for _, name := range members {
			if got := report.Member(t, name).Health; got != health {
				return fmt.Errorf("%s is %s:\n%s", name, got, result)
			}
		}
		return nil
	})
}
