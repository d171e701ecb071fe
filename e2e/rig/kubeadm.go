//go:build e2e || bench

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The static Pod manifests, as a machine sees them.
const (
	EtcdManifest      = "/etc/kubernetes/manifests/etcd.yaml"
	APIServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
)

const criSocket = "unix:///run/containerd/containerd.sock"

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
		r.version = strings.TrimSpace(m.Kubeadm("version", "--output=short").Want(m.t, 0).Stdout)
		// A distributor's build may add a suffix that names no release.
		r.version = regexp.MustCompile(`^v\d+\.\d+\.\d+`).FindString(r.version)
	}
	writeFile(m.t, filepath.Join(m.dir, "init.yaml"), fmt.Sprintf(initConfig, m.Address, m.Name, criSocket, r.version, r.endpoint()))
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
		writeFile(m.t, filepath.Join(m.rig.sharedPKI(), name), m.read(pkiDir+"/"+name))
	}
}

// EditFile replaces text, which must be there, in one of the machine's files.
// A kubelet never sees the file half written.
func (m *Machine) EditFile(path, old, replacement string) {
	m.t.Helper()
	content := m.read(path)
	if !strings.Contains(content, old) {
		m.t.Fatalf("%s on %s lacks %q:\n%s", path, m.Name, old, content)
	}
	edited := writeFile(m.t, filepath.Join(m.dir, "edited"), strings.ReplaceAll(content, old, replacement))
	sandboxtest.Check(m.t, os.Rename(edited, m.Path(path)))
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

// Join runs the etcd phase of kubeadm join. If that succeeds the machine has a
// voting member, a Node and mirror Pods. A refusal takes kubeadm two minutes.
func (m *Machine) Join() sandboxtest.Result {
	m.t.Helper()
	if m.rig.opts.Kubelet {
		m.startKubelet()
	}
	m.createNode()
	// Without what this phase publishes, discovery hangs.
	m.initPhase("bootstrap-token")
	config := writeFile(m.t, filepath.Join(m.dir, "join.yaml"), fmt.Sprintf(joinConfig, m.Address, m.Name, criSocket))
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
	for ; kubeadm.Running(); time.Sleep(20 * time.Millisecond) {
		if info, err := os.Stat(m.Path(EtcdManifest)); err == nil && info.Size() > 0 {
			m.StartEtcd()
			return
		}
	}
}

// copyKubeconfig copies one of the machine's kubeconfigs, and points the copy at
// the load balancer.
func (m *Machine) copyKubeconfig(name, to string) string {
	m.t.Helper()
	content := m.read("/etc/kubernetes/" + name)
	return writeFile(m.t, to, regexp.MustCompile(`server: \S+`).ReplaceAllString(content, "server: https://"+m.rig.endpoint()))
}
