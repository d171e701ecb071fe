//go:build e2e

package rig_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestKubeadmJoinsAndResets(t *testing.T) {
	r := rig.Start(t, rig.Options{Machines: sandbox.Machines(2)})
	r.FirewallEtcd(t)
	r.AddMachine("cp-3", "c").Join().Want(t, 0)
	r.WantVoters("cp-1", "cp-2", "cp-3")
	r.Machine("cp-1").Lead()

	leaver := r.Machine("cp-2")
	leaver.Kubeadm("reset", "phase", "remove-etcd-member").Want(t, 0)
	leaver.Vanish()
	leaver.DeleteNode()
	r.WantVoters("cp-1", "cp-3")
	r.Kubectl(t, "get", "nodes", "--output=name").Want(t, 0, "node/cp-1\nnode/cp-3\n")
}

func TestKubeletRunsEtcd(t *testing.T) {
	r := rig.Start(t, rig.Options{Machines: sandbox.Machines(1), Kubelet: true})
	r.AddMachine("cp-2", "b").Join().Want(t, 0)
	r.WantVoters("cp-1", "cp-2")
	r.Kubectl(t, "logs", "--namespace=kube-system", "etcd-cp-2").Want(t, 0, "ready to serve client requests")
}

func TestAPIServerEnforcesRBAC(t *testing.T) {
	api := rig.StartAPIServer(t, sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1)}))
	api.Kubectl(t, "create", "serviceaccount", "nobody").Want(t, 0)
	api.Kubectl(t, "get", "nodes", "--kubeconfig", api.ServiceAccountKubeconfig(t, "default", "nobody")).
		Want(t, 1).WantStderr(t, `"system:serviceaccount:default:nobody" cannot list`)
}
