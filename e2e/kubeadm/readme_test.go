//go:build e2e

package kubeadm_test

import (
	"path/filepath"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestREADME(t *testing.T) {
	r := rig.Start(t, rig.Options{Machines: sandbox.Machines(5)})
	r.Machine("cp-1").Lead()
	use := manual.Open(t, nil).Commands(manual.ReadmeUse)
	host, leaver := r.Machine("cp-1").Shell(), r.Machine("cp-4")

	host.Run(use[0]).Want(t, 0, "cp-5")
	host.Run(use[1]).Want(t, 0)
	r.WantVoters("cp-1", "cp-2", "cp-4", "cp-5")

	// The second time, it has been removed already.
	for range 2 {
		leaver.Shell().Run(use[2]).Want(t, 0)
		r.WantVoters("cp-1", "cp-2", "cp-5")
	}

	host.Run(use[3]).Want(t, 0)
	r.Machine("cp-5").KillEtcd()
	host.Run(use[3]).Want(t, 3)

	sandboxtest.WriteFile(t, filepath.Join(host.Dir, "inventory.yaml"),
		"{apiVersion: quorate/v1, kind: ControlPlane, machines: [{name: cp-1}, {name: cp-2, state: leaving}]}")
	host.Run(use[4]).Want(t, 0)
	r.WantVoters("cp-1")
}
