//go:build e2e

// Package controller_test runs the controller against real API servers, real etcd
// and Cluster API's real managers. No kubelet runs its Pod: the tests install the
// chart with Helm, and start the Pod's command under the Pod's service account.
package controller_test

import (
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	sandboxtest.SetProbeTimeout(5 * time.Second)
	rig.Main(m)
}

// startEtcd starts members on the port that every platform gives them.
func startEtcd(t *testing.T, machines int) *sandbox.ControlPlane {
	return sandboxtest.Start(t, sandbox.Options{
		Machines: sandbox.Machines(machines),
		Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 2379, PeerPort: 2380}},
		Launcher: sandbox.Process{Path: sandboxtest.Tool(t, "etcd-3.6.17")},
	})
}

// createNode registers a machine under the provider ID that its Machine will have.
func createNode(t *testing.T, api rig.API, m *sandbox.Machine) {
	t.Helper()
	node := rig.ControlPlaneNode(m.Name, m.Address)
	node.Spec.ProviderID = "rig://" + m.Name
	api.CreateNode(t, node)
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, run func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}
