//go:build bench

package fleet_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// A cluster has three Machines, of which the third may be deleted.
type cluster struct {
	name string
	// providerHook has quorate hand the Machine over, instead of removing its member.
	providerHook bool
	// listed reports whether the third member still is.
	listed func() bool
}

// populate makes the fleet. Packets to a silent cluster are dropped, those for its
// API server too. The others' kubeconfigs lead to a server that has no etcd Pods.
func populate(t *testing.T, m *rig.Management) (answering, silent, genuine []cluster) {
	rig.Configure(t, `nft 'add table ip fleet
		add chain ip fleet in { type filter hook input priority 0; }
		add rule ip fleet in ip daddr 127.8.0.0/14 drop'`)
	dir := t.TempDir()
	pki, err := sandbox.NewPKI(dir)
	sandboxtest.Check(t, err)
	etcd := startSimulated(t, pki)
	nowhere := sandboxtest.WriteFile(t, filepath.Join(dir, "kubeconfig"),
		`{clusters: [{name: c, cluster: {server: "https://127.11.0.1:6443"}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`)

	var creating errgroup.Group
	creating.SetLimit(8)
	add := func(c cluster, ca sandbox.KeyPair, kubeconfig string, addresses []string) {
		creating.Go(func() error {
			m.CreateSecrets(t, c.name, ca, kubeconfig)
			create(t, m, c, addresses)
			return nil
		})
	}
	for i := range *simulatedClusters {
		block, kubeconfig, isSilent := 4, m.Kubeconfig, i%10 == 9
		if isSilent {
			block, kubeconfig = 8, nowhere
		}
		var addresses []string
		for member := range 3 {
			addresses = append(addresses, fmt.Sprintf("127.%d.%d.%d", block+member, i/250, 1+i%250))
		}
		c := cluster{name: fmt.Sprint("simulated-", i), providerHook: i%2 == 0, listed: func() bool { return etcd.listed(addresses[2]) }}
		if add(c, pki.CA, kubeconfig, addresses); isSilent {
			silent = append(silent, c)
		} else {
			etcd.add(t, addresses)
			answering = append(answering, c)
		}
	}
	sandboxtest.Check(t, creating.Wait())
	for i := range *realClusters {
		cp := sandboxtest.Start(t, sandbox.Options{Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 2379, PeerPort: 2380}}})
		var addresses []string
		for _, machine := range cp.Machines() {
			addresses = append(addresses, machine.Address)
		}
		c := cluster{name: fmt.Sprint("real-", i), listed: func() bool { return slices.Contains(sandboxtest.Voters(t, cp.Main()), "cp-3") }}
		add(c, cp.PKI.CA, m.Kubeconfig, addresses)
		genuine = append(genuine, c)
	}
	sandboxtest.Check(t, creating.Wait())
	return answering, silent, genuine
}

// create writes what Cluster API's managers would have, none of which run here.
func create(t *testing.T, m *rig.Management, c cluster, addresses []string) {
	m.Create(t, `{apiVersion: %s/v1beta2, kind: KubeadmControlPlane, metadata: {name: %s},
  spec: {version: v1.34.3, machineTemplate: {spec: {infrastructureRef: {apiGroup: %s, kind: RigMachine, name: none}}}}}`,
		rig.ControlPlaneGroup, c.name, rig.InfrastructureGroup)
	m.Create(t, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: %s, labels: {quorate/managed: "true"}},
  spec: {controlPlaneRef: {apiGroup: %s, kind: KubeadmControlPlane, name: %[1]s}}}`, c.name, rig.ControlPlaneGroup)
	hook := ""
	if c.providerHook {
		hook = clusterv1.PreTerminateDeleteHookAnnotationPrefix + `/kcp-cleanup: ""`
	}
	for i, address := range addresses {
		machine := m.Create(t, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine,
  metadata: {name: %[1]s-%[2]d, finalizers: [machine.cluster.x-k8s.io], annotations: {%[3]s},
    labels: {cluster.x-k8s.io/cluster-name: %[1]s, cluster.x-k8s.io/control-plane: ""}},
  spec: {clusterName: %[1]s, bootstrap: {dataSecretName: none}, infrastructureRef: {apiGroup: %[4]s, kind: RigMachine, name: none}}}`,
			c.name, i+1, hook, rig.InfrastructureGroup)
		setStatus(t, m, machine, fmt.Sprintf(`{"nodeRef": {"name": "cp-%d"}, "addresses": [{"type": "InternalIP", "address": %q}]}`, i+1, address))
	}
}

func setStatus(t *testing.T, m *rig.Management, machine client.Object, status string) {
	sandboxtest.Check(t, m.Objects.Status().Patch(t.Context(), machine, client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))))
}
