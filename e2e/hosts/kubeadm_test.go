//go:build e2e

package hosts_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestKubeadmStatus(t *testing.T) {
	f := kubeadmFleet(t)

	onHost := manual.Open(t, nil).Commands(manual.PlatformsPlaces)[0]
	f.Run(t, "ssh", "cp-2", onHost).Want(t, 0, "Detected kubeadm host cp-2", rig.EtcdManifest)
	for _, h := range f.Hosts() {
		rig.WantStatus(t, func(args ...string) sandboxtest.Result { return h.Quorate(t, args...) },
			"cp-1 healthy on cp-1", "cp-2 healthy on cp-2", "cp-3 healthy on cp-3")
	}
}
