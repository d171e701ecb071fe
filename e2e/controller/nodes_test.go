//go:build e2e

package controller_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const (
	// ofMain is the labels of the cluster's own etcd, and leading the Lease's series. A value follows each.
	ofMain  = `{control_plane="local",etcd_cluster="main"} `
	leading = `leader_election_master_status{name="quorate"} `
)

// The API server is stored in the very etcd that the controller changes.
func TestOwnCluster(t *testing.T) {
	etcd := startEtcd(t, 5)
	sandboxtest.Check(t, etcd.Main().MoveLeaderTo(sandboxtest.Context(t), "cp-1"))
	api := rig.StartAPIServer(t, etcd).API
	for _, m := range etcd.Machines() {
		createNode(t, api, m)
	}
	const deadAfter = 4 * time.Second
	page := manual.Open(t, map[string]string{
		"--set platform=kubeadm": "--set platform=kubeadm --set deadAfter=" + deadAfter.String(),
		"cp-3":                   "cp-1", // the leader
	})
	setUp, retire := page.Commands(manual.ControllerInstall), page.Commands(manual.ControllerRetire)
	shell := adminShell(t, api)
	shell.StandIn("make", `test "$1" = dist`) // e2e/install makes a release
	shell.StandIn("docker", `case $1 in build) test -f "$3" ;; push) printf %s "$2" ;; esac`)
	pushed := shell.Run(setUp[0]).Want(t, 0).Stdout
	shell.Run(setUp[1]).Want(t, 0)
	pod := deployedPod(t, api, metav1.NamespaceSystem)
	if image := pod.Spec.Containers[0].Image; image != pushed {
		t.Errorf("the Pod runs %s, but %s was pushed", image, pushed)
	}
	start := func(t *testing.T, flags ...string) *replica {
		return startReplica(t, api, pod, append(flags, etcd.ClientCert.ClientFlags()...)...)
	}

	step(t, "a member whose Node goes while it reboots is kept", func(t *testing.T) {
		r := start(t, "--dead-after=1h", "--dry-run=false")
		etcd.Kill("cp-3")
		api.DeleteNode(t, "cp-3")
		waitEvent(t, api, "kube-system", "OrphanMember", "due for removal once that has lasted 1h")
		sandboxtest.Check(t, etcd.Main().Member("cp-3").Restart(sandboxtest.Context(t)))
		r.waitMetrics(t, "quorate_healthy_voters"+ofMain+"5", "quorate_orphan_members"+ofMain+"1")
		r.stop(t)
	})

	step(t, "a dry run says what it would do", func(t *testing.T) {
		r := start(t)
		waitEvent(t, api, "kube-system", "OrphanMember", "cp-3 has no machine, but is healthy and so is kept")
		etcd.Kill("cp-4", "cp-5")
		api.DeleteNode(t, "cp-4")
		api.DeleteNode(t, "cp-5")
		waitEvent(t, api, "kube-system", "DryRun", "Would remove cp-5 from main")
		adminShell(t, api).Run(setUp[2]).Want(t, 0, "DryRun")
		r.waitMetrics(t, "quorate_fault_tolerance"+ofMain+"0")
		r.stop(t)
		sandboxtest.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3", "cp-4", "cp-5")
	})

	shell.Run(setUp[3]).Want(t, 0)
	pod = deployedPod(t, api, metav1.NamespaceSystem)
	step(t, "five heal to three, after a wait that a restart begins again", func(t *testing.T) {
		began := time.Now()
		r := start(t)
		r.WaitForStderr("sending a step")
		if waited := time.Since(began); waited < deadAfter {
			t.Errorf("a removal began after %s", waited)
		}
		waitEvent(t, api, "kube-system", "MemberRemoved", "remove cp-4 from main")
		waitEvent(t, api, "kube-system", "MemberRemoved", "remove cp-5 from main")
		// cp-3 has been without a Node all along, but it answers.
		sandboxtest.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3")
		r.waitMetrics(t, "quorate_voters"+ofMain+"3", "quorate_fault_tolerance"+ofMain+"1",
			`quorate_steps_total{action="remove",control_plane="local",etcd_cluster="main",state="done"} 2`)
		r.stop(t)
		createNode(t, api, etcd.Machine("cp-3"))
	})

	step(t, "renewed certificates are picked up", func(t *testing.T) { renewCertificates(t, api, pod, etcd) })
	step(t, "lost quorum is exported, also after a restart, and nothing is changed", func(t *testing.T) { loseQuorum(t, api, pod, etcd) })

	step(t, "a third member can restart, and a leaver waits for it", func(t *testing.T) {
		leader := start(t)
		leader.waitMetrics(t, leading+"1", "quorate_healthy_voters"+ofMain+"3")
		standby := start(t)
		etcd.Kill("cp-3")
		api.WaitWritable(t)

		shell := adminShell(t, api)
		shell.Run(retire[0]).Want(t, 0)
		watch := shell.Start(retire[1])
		watch.WaitForStdout("Held")
		waitEvent(t, api, "cp-1", "Held", "removing cp-1 would leave main without quorum")
		leader.waitMetrics(t, `quorate_held_machines{control_plane="local"} 1`, `quorate_refusals_total{code="would-lose-quorum",control_plane="local"} 1`)
		if strings.Contains(standby.Output(), "Held") {
			t.Error("the standby is acting too")
		}
		leader.stop(t)
		standby.WaitForStderr("Held")
		sandboxtest.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3")

		sandboxtest.Check(t, etcd.Main().Member("cp-3").Restart(sandboxtest.Context(t)))
		waitEvent(t, api, "cp-1", "MemberRemoved", "its machine is leaving")
		watch.WaitForStdout("MemberRemoved")
		sandboxtest.WantVoters(t, etcd, "cp-2", "cp-3")
		api.WaitWritable(t)
		standby.waitMetrics(t, fmt.Sprint("quorate_voters", ofMain, 2))
		standby.stop(t)
	})

	step(t, "the chart's CronJob saves a backup", func(t *testing.T) {
		adminShell(t, api).Run(manual.Open(t, nil).Commands(manual.BackupChart)[0]).Want(t, 0)
		runBackupJob(t, api, metav1.NamespaceSystem, "s3://backups/prod", etcd.ClientCert.ClientFlags()...)
	})

	step(t, "a removal from the command line leaves an Event, if it may", func(t *testing.T) {
		remove := func(node, kubeconfig string) sandboxtest.Result {
			createNode(t, api, sandboxtest.AddMachine(t, etcd, node, "c"))
			defer api.DeleteNode(t, node)
			_, _, err := etcd.Main().AddLearner(sandboxtest.Context(t), node)
			sandboxtest.Check(t, err)
			flags := append(etcd.ClientCert.ClientFlags(), "--platform=kubeadm", "--kubeconfig", kubeconfig, "--probe-timeout=10s")
			return sandboxtest.Run(t, append(flags, "remove", node, "--yes")...).Want(t, 0)
		}
		remove("cp-6", api.Kubeconfig)
		waitEvent(t, api, "cp-6", "MemberRemoved", "Done by quorate remove (root@")
		remove("cp-7", api.ServiceAccountKubeconfig(t, metav1.NamespaceSystem, "quorate-backup")).WantStderr(t, "no Event")
	})

	step(t, "it also runs outside the cluster", func(t *testing.T) {
		shell := sandboxtest.NewShell(t)
		shell.Link("admin.conf", api.Kubeconfig)
		shell.LinkClientCert("", etcd.ClientCert)
		r := &replica{Program: shell.Start(setUp[4])}
		api.Kubectl(t, "annotate", "node", "cp-2", "quorate/leave=true").Want(t, 0)
		r.WaitForStderr("MemberRemoved")
		sandboxtest.WantVoters(t, etcd, "cp-3")
		r.stop(t)
	})
}
