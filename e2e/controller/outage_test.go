//go:build e2e

package controller_test

import (
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// loseQuorum kills two of the three members in which the API server is stored, and
// brings them back.
func loseQuorum(t *testing.T, api rig.API, pod corev1.Pod, etcd *sandbox.ControlPlane) {
	flags := append(etcd.ClientCert.ClientFlags(), "--interval=1s", "--probe-timeout=2s")
	const readable = `quorate_readable{control_plane="local"} `
	leader := startReplica(t, api, pod, flags...)
	leader.waitMetrics(t, leading+"1", "quorate_quorum"+ofMain+"1", readable+"1")
	standby := startReplica(t, api, pod, flags...)
	standby.waitMetrics(t, leading+"0", "quorate_quorum"+ofMain+"1", readable+"1")

	etcd.Kill("cp-2", "cp-3")
	lost := []string{leading + "0", "quorate_quorum" + ofMain + "0", readable + "0"}
	standby.waitMetrics(t, lost...)
	standby.Signal(syscall.SIGKILL)
	standby.Wait()
	standby.startContainer(t)
	for _, r := range []*replica{leader, standby} {
		r.waitMetrics(t, lost...)
		r.WaitForStderr("NoQuorum")
		sandboxtest.Check(t, r.probe(t, r.container.LivenessProbe))
	}
	standby.stop(t)

	for _, name := range []string{"cp-2", "cp-3"} {
		sandboxtest.Check(t, etcd.Main().Member(name).Start())
	}
	leader.waitMetrics(t, leading+"1", "quorate_healthy_voters"+ofMain+"3", readable+"1")
	leader.stop(t)
	api.WaitWritable(t)
	sandboxtest.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3")
}

const prodReadable = `quorate_readable{control_plane="default/prod"} `

// loseManagement freezes the etcd of the management cluster. The workload's has one member.
func loseManagement(t *testing.T, w *workload, pod corev1.Pod, store, etcd *sandbox.ControlPlane) {
	flags := []string{"--interval=300ms", "--probe-timeout=2s"}
	leader := startReplica(t, w.API, pod, flags...)
	leader.waitMetrics(t, leading+"1", prodReadable+"1")
	standby := startReplica(t, w.API, pod, flags...)
	standby.waitMetrics(t, leading+"0", prodReadable+"1")

	// An earlier step has removed a member by hand. That outlasts a crash only once an entry follows it.
	_, err := etcd.Main().Member("cp-1").Client().Put(sandboxtest.Context(t), "flush", "")
	sandboxtest.Check(t, err)

	sandboxtest.Check(t, store.Main().Member("cp-1").Freeze())
	standby.Signal(syscall.SIGKILL)
	standby.Wait()
	standby.startContainer(t)
	etcd.Kill("cp-1")
	leader.waitMetrics(t, leading+"0", prodReadable+"0")
	sandboxtest.Check(t, etcd.Main().Member("cp-1").Start())
	leader.waitMetrics(t, leading+"0", prodReadable+"1") // with the credentials that it had
	standby.waitMetrics(t, leading+"0")

	sandboxtest.Check(t, store.Main().Member("cp-1").Thaw())
	standby.waitMetrics(t, prodReadable+"1")
	standby.stop(t)
	leader.stop(t)
}
