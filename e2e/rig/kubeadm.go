//go:build e2e || bench

package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const criSocket = "unix:///run/containerd/containerd.sock"

// release finds kubeadm's version, without the suffix that a distributor may add.
var release = regexp.MustCompile(`^v\d+\.\d+\.\d+`)

// The version is pinned because kubeadm would otherwise look it up online.
const initConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %[1]s}
nodeRegistration: {name: %[2]q, criSocket: %[3]q}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %[4]s
controlPlaneEndpoint: %[5]s
encryptionAlgorithm: ECDSA-P256
`

const joinConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
controlPlane: {localAPIEndpoint: {advertiseAddress: %[1]s}}
nodeRegistration: {name: %[2]q, criSocket: %[3]q}
discovery: {file: {kubeConfigPath: /etc/kubernetes/admin.conf}}
`

// Kubeadm runs kubeadm inside the machine, as in
//
//	m.Kubeadm("reset", "phase", "remove-etcd-member")
func (m *Machine) Kubeadm(args ...string) sandboxtest.Result {
	m.t.Helper()
	return m.Run(sandboxtest.Tool(m.t, "kubeadm"), args...)
}

func (m *Machine) initPhase(phase ...string) {
	m.t.Helper()
	m.Kubeadm(slices.Concat([]string{"init", "phase"}, phase, []string{"--config", filepath.Join(m.dir, "init.yaml")})...).Want(m.t, 0)
}

func (m *Machine) prepare() {
	m.t.Helper()
	r := m.rig
	first := m == r.Machines()[0]
	if first {
		r.version = release.FindString(m.Kubeadm("version", "--output=short").Want(m.t, 0).Stdout)
	}
	sandboxtest.WriteFile(m.t, filepath.Join(m.dir, "init.yaml"), fmt.Sprintf(initConfig, m.Address, m.Name, criSocket, r.version, r.endpoint()))
	if !first {
		sandboxtest.Check(m.t, os.CopyFS(m.Path(pkiDir), os.DirFS(r.sharedPKI())))
	}
	m.initPhase("certs", "all")
	if first {
		m.sharePKI()
	}
	m.initPhase("kubeconfig", "all")
	m.initPhase("control-plane", "apiserver")
	// The rig runs kube-apiserver itself; a kubelet is only to mirror its Pod.
	m.EditFile(APIServerManifest, "imagePullPolicy: IfNotPresent", "imagePullPolicy: Never")
}

const pkiDir = "/etc/kubernetes/pki"

func (r *Rig) sharedPKI() string { return filepath.Join(r.Dir, "pki") }

// sharePKI keeps what all machines have in common, which must outlast a reset
// of the first one.
func (m *Machine) sharePKI() {
	m.t.Helper()
	for _, name := range []string{
		"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.pub", "sa.key",
	} {
		sandboxtest.WriteFile(m.t, filepath.Join(m.rig.sharedPKI(), name), m.read(pkiDir+"/"+name))
	}
}

// writeEtcdManifest lets the founders start together, which is quicker than
// joining them one by one.
func (m *Machine) writeEtcdManifest(founders []*Machine) {
	m.t.Helper()
	m.initPhase("etcd", "local")
	var peers []string
	for _, founder := range founders {
		peers = append(peers, founder.Name+"="+founder.PeerURL())
	}
	m.EditFile(EtcdManifest, "--initial-cluster="+m.Name+"="+m.PeerURL(), "--initial-cluster="+strings.Join(peers, ","))
}

// Join runs the etcd phase of kubeadm join. If that succeeds the machine has a
// voting member, a Node and mirror Pods.
func (m *Machine) Join() sandboxtest.Result {
	m.t.Helper()
	if m.rig.opts.Kubelet {
		m.startKubelet()
	}
	m.createNode()
	// Without what this phase publishes, discovery hangs.
	m.initPhase("bootstrap-token")
	config := sandboxtest.WriteFile(m.t, filepath.Join(m.dir, "join.yaml"), fmt.Sprintf(joinConfig, m.Address, m.Name, criSocket))
	join := sandboxtest.Spawn(m.t, m.Command(sandboxtest.Tool(m.t, "kubeadm"), "join", "phase", "etcd-join", "--config", config))
	if !m.rig.opts.Kubelet {
		m.startEtcdFor(join)
	}
	result := join.Wait()
	if result.Code == 0 {
		m.WaitEtcd()
		m.mirrorPods()
	}
	return result
}

// startEtcdFor starts etcd when kubeadm has written its manifest, if it ever does.
func (m *Machine) startEtcdFor(kubeadm *sandboxtest.Program) {
	m.t.Helper()
	written := false
	sandboxtest.Eventually(m.t, "kubeadm to write "+EtcdManifest, func() error {
		info, err := os.Stat(m.Path(EtcdManifest))
		if written = err == nil && info.Size() > 0; !written && kubeadm.Running() {
			return errors.New("it has not:\n" + kubeadm.Output())
		}
		return nil
	})
	if written {
		m.StartEtcd()
	}
}

// copyKubeconfig copies one of the machine's kubeconfigs, and points the copy at
// the load balancer.
func (m *Machine) copyKubeconfig(name, to string) string {
	m.t.Helper()
	content := m.read("/etc/kubernetes/" + name)
	return sandboxtest.WriteFile(m.t, to, regexp.MustCompile(`server: \S+`).ReplaceAllString(content, "server: https://"+m.rig.endpoint()))
}
