//go:build e2e || bench

package rig

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The static Pod manifests, as a machine sees them.
const (
	EtcdManifest      = "/etc/kubernetes/manifests/etcd.yaml"
	APIServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
)

func (m *Machine) manifest(path string) *corev1.Pod {
	m.t.Helper()
	var pod corev1.Pod
	sandboxtest.Check(m.t, yaml.Unmarshal([]byte(m.read(path)), &pod))
	return &pod
}

func (m *Machine) manifestFlags(path string) []string {
	m.t.Helper()
	container := m.manifest(path).Spec.Containers[0]
	return slices.Concat(container.Command[1:], container.Args)
}

// StartEtcd runs the etcd manifest's command, as a kubelet would, but only once.
// It does not wait for the member to serve.
func (m *Machine) StartEtcd() {
	m.t.Helper()
	flags := m.manifestFlags(EtcdManifest)
	if strings.HasPrefix(m.rig.opts.Etcd, "etcd-3.5") {
		flags = slices.DeleteFunc(flags, func(flag string) bool {
			return strings.HasPrefix(flag, "--feature-gates") || strings.HasPrefix(flag, "--watch-progress-notify-interval")
		})
	}
	m.Daemon("etcd", sandboxtest.Tool(m.t, m.rig.opts.Etcd), flags...)
}

// StartAPIServer runs the kube-apiserver manifest's command, which stores its
// data through this machine's member alone, and waits until it is ready.
func (m *Machine) StartAPIServer() {
	m.t.Helper()
	server := m.Daemon("kube-apiserver", sandboxtest.Tool(m.t, "kube-apiserver"), m.manifestFlags(APIServerManifest)...)
	direct := *m.rig.Config
	direct.Host = "https://" + m.Address + ":" + apiPort
	waitReady(m.t, &direct, server)
}
