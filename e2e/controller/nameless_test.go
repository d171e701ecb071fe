//go:build e2e

package controller_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// A Machine is deleted that never reported a Node or an address, while its member is
// a live voter.
func TestMachineThatNeverReportedMayHoldAMember(t *testing.T) {
	management := rig.InstallClusterAPI(t, rig.StartAPIServer(t, startEtcd(t, 1)).API)
	etcd := startEtcd(t, 3)
	management.CreateSecrets(t, "prod", etcd.PKI.CA, management.Kubeconfig)
	w := newWorkload(t, management, "prod", "")
	for _, m := range etcd.Machines() {
		w.addMachine(t, m.Name, m.Address, m.Zone, "finalizers: [quorate.test/slow]")
	}
	for _, m := range etcd.Machines()[:2] {
		status := fmt.Appendf(nil, `{"status":{"nodeRef":{"name":%q},"addresses":[{"type":"InternalIP","address":%q}]}}`, m.Name, m.Address)
		sandboxtest.Check(t, w.Objects.Status().Patch(t.Context(), w.machine(m.Name), client.RawPatch(types.MergePatchType, status)))
	}
	w.deleteMachines(t, "cp-3")

	check := []string{"check", "destroy", "prod-cp-3", "--platform", "cluster-api", "--kubeconfig", w.Kubeconfig}
	sandboxtest.Run(t, check...).Want(t, 3, "it is not clear whether member", "(cp-3)")
	sandboxtest.Check(t, etcd.Main().Remove(sandboxtest.Context(t), etcd.Main().Member("cp-3").ID()))
	sandboxtest.Run(t, check...).Want(t, 0, "holds no member")
}
