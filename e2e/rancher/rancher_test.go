//go:build e2e

// Package rancher_test runs quorate on real etcd and a real API server, laid out
// as k3s and RKE2 lay them out. It tests their contract, not their binaries.
package rancher_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	sandboxtest.SetProbeTimeout(5 * time.Second)
	rig.Main(m)
}

func TestRKE2ShrinksFromThreeToOne(t *testing.T) {
	c := start(t, "rke2", "cp-1", "cp-2", "cp-3")
	for _, m := range c.Machines() {
		c.register(m.Name, m.Name, true)
	}
	quorate := c.on("cp-1")
	quorate("status").Want(t, 0, "Detected rke2", memberName("cp-1"))
	sandboxtest.Check(t, c.Main().MoveLeaderTo(sandboxtest.Context(t), "cp-3"))
	c.api.Kubectl(t, "annotate", "node", "cp-2", "cp-3", "quorate/leave=true").Want(t, 0)
	before := c.nodes()

	quorate("rebuild", "--yes").Want(t, 3, "manages etcd's data itself", "--cluster-reset")
	quorate("check", "destroy", "cp-2", "cp-3").Want(t, 3)
	quorate("apply", "--yes").Want(t, 0, "rke2-killall.sh", "/var/lib/rancher/rke2/server/db")
	quorate("check", "destroy", "cp-2", "cp-3").Want(t, 0)
	c.Kill("cp-2", "cp-3")
	sandboxtest.WantVoters(t, c.ControlPlane, "cp-1")
	quorate("leave", "--yes").Want(t, 0)
	sandboxtest.WantVoters(t, c.ControlPlane, "cp-1")
	if diff := cmp.Diff(before, c.nodes()); diff != "" {
		t.Errorf("Nodes were changed (-before +after):\n%s", diff)
	}
}

func TestPage(t *testing.T) {
	c := start(t, "rke2", "cp-1", "cp-2", "cp-3")
	ctx, page := sandboxtest.Context(t), manual.Open(t, nil)
	server := rig.OnHost(t, sandboxtest.NewShell(t), c.root("cp-1"))
	for _, m := range c.Machines() {
		c.register(m.Name, m.Name, true)
	}
	sandboxtest.Check(t, c.Main().MoveLeaderTo(ctx, "cp-1"))

	rebuilt, rejoin := c.Main().Member("cp-3"), page.Commands(manual.RancherRebuilt)
	sandboxtest.Check(t, rebuilt.Wipe())
	server.Run(rejoin[0]).Want(t, 2, rebuilt.Name)
	server.Run(rejoin[1]).Want(t, 0)
	sandboxtest.WantVoters(t, c.ControlPlane, "cp-1", "cp-2")
}

func TestK3sShrinksOneServerAtATime(t *testing.T) {
	c := start(t, "k3s", "cp-1", "cp-2", "cp-3")
	for _, m := range c.Machines() {
		c.register(m.Name, m.Name, true)
	}
	ctx, stays := sandboxtest.Context(t), rig.OnHost(t, sandboxtest.NewShell(t), c.root("cp-1"))
	sandboxtest.Check(t, c.Main().MoveLeaderTo(ctx, "cp-1"))

	// Without the first step, the supervisor restarts and joins under a new name.
	remove := manual.Open(t, nil).Commands(manual.RancherRemove)
	stays.Run(remove[0]).Want(t, 0, "Restart=no")
	back := c.Main().Member("cp-3")
	sandboxtest.Check(t, back.Wipe())
	back.Name = "cp-3-0badcafe"
	sandboxtest.Check(t, c.Main().AddVoter(ctx, "cp-3"))
	stays.Run(remove[1]).Want(t, 3, "still holds a member")

	for _, name := range []string{"cp-3", "cp-2"} {
		page := manual.Open(t, map[string]string{"cp-3": name})
		for _, command := range page.Commands(manual.RancherRemove) {
			stays.Run(command).Want(t, 0)
		}
		c.Kill(name)
		c.api.DeleteNode(t, name)
	}
	sandboxtest.WantVoters(t, c.ControlPlane, "cp-1")
}

// Only its listeners tell a joined server's address, and so that quorate runs on
// its network, where a refused connection means a stopped member.
func TestRecoverOnAJoinedServer(t *testing.T) {
	c := start(t, "k3s", "cp-1", "cp-2", "cp-3")
	c.api.Kill()
	root, out := c.root("cp-2"), t.TempDir()+"/out"
	sandboxtest.Check(t, os.MkdirAll(root+"/etc/systemd/system", 0o700))
	sandboxtest.WriteFile(t, root+"/etc/systemd/system/k3s.service", "[Service]\nExecStart=/usr/local/bin/k3s server '--node-name' 'cp-2' --token=hush\n")
	survivor := c.Main().Member("cp-2")
	args := []string{"recover", "--root", root, "--data-dir", survivor.DataDir, "--out", out, "--yes"}

	survivor.Stop()
	sandboxtest.Run(t, args...).Want(t, 3, "quorum")
	c.Kill("cp-1", "cp-3")
	result := sandboxtest.Run(t, args...).Want(t, 0, "/usr/local/bin/k3s server --cluster-reset --node-name cp-2 --server=")
	if text := result.String(); strings.Contains(text, "Still running") || strings.Contains(text, "hush") {
		t.Errorf("a stopped member is said to run, or the token is shown:\n%s", text)
	}
}

func TestK3sNamesAndLearners(t *testing.T) {
	c := start(t, "k3s", "cp-2", "cp-1", "cp-10")
	ctx := sandboxtest.Context(t)
	c.register("cp-2", "cp-2-5e6f7a8b", true) // as under --with-node-id
	c.register("cp-10", "cp-10", false)
	sandboxtest.Check(t, c.Main().MoveLeaderTo(ctx, "cp-2"))
	sandboxtest.AddMachine(t, c.ControlPlane, "cp-4", "")
	_, _, err := c.Main().AddLearner(ctx, "cp-4")
	sandboxtest.Check(t, err)
	c.Kill("cp-1", "cp-4")

	// cp-1 has no Node, and must not borrow that of cp-10.
	want := []string{
		" unstarted", memberName("cp-1") + " down", memberName("cp-10") + " healthy on cp-10", memberName("cp-2") + " healthy on cp-2-5e6f7a8b",
	}
	quorate := c.on("cp-2")
	rig.WantStatus(t, quorate, want...)
	workstation := []string{"--platform", "k3s", "--kubeconfig", c.api.Kubeconfig}
	sandboxtest.Run(t, append([]string{"status"}, workstation...)...).Want(t, 1).WantStderr(t, "/var/lib/rancher/k3s/server/tls/etcd/client.key")
	workstation = append(workstation, c.ClientCert.ClientFlags()...)
	rig.WantStatus(t, func(args ...string) sandboxtest.Result { return sandboxtest.Run(t, append(args, workstation...)...) }, want...)

	quorate("apply", "--yes").Want(t, 0)
	rig.WantStatus(t, quorate, want[0], want[2], want[3]) // the learner is the supervisor's

	c.api.Kill()
	c.on("cp-10")("leave", "--yes").Want(t, 0, "Nodes could not be listed", "systemctl disable --now k3s")
	sandboxtest.WantMembers(t, c.Main(), 1, "cp-2")
}
