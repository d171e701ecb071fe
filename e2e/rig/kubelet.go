//go:build e2e || bench

package rig

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

//go:embed kubelet.sh
var kubeletScript string

const containerdConfig = `version = 2
root = %q
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true
disable_apparmor = true
`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/manifests
fileCheckFrequency: 2s
containerRuntimeEndpoint: ` + criSocket + `
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: "0%"}
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
authentication:
  x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
`

func (m *Machine) startKubelet() {
	m.t.Helper()
	cgroups, err := ownCgroups()
	sandboxtest.Check(m.t, err)
	sandboxtest.WriteFile(m.t, filepath.Join(m.dir, "containerd.toml"), fmt.Sprintf(containerdConfig, filepath.Join(m.dir, "containerd"), pauseImage))
	for _, program := range []string{"containerd-shim-runc-v2", "containerd", "ctr", "runc"} {
		sandboxtest.Tool(m.t, program)
	}
	m.Daemon("kubelet", "env",
		"PATH="+filepath.Dir(sandboxtest.Tool(m.t, "kubelet"))+":"+os.Getenv("PATH"),
		"CGROUPS="+strings.Join(cgroups, " "),
		"sh", sandboxtest.WriteFile(m.t, filepath.Join(m.dir, "kubelet.sh"), kubeletScript),
		m.dir, cgroupPrefix+os.Getenv(ownerVariable)+"/"+m.link(), m.rig.images(),
		"--config", sandboxtest.WriteFile(m.t, filepath.Join(m.dir, "kubelet.yaml"), kubeletConfig),
		"--kubeconfig", m.copyKubeconfig("kubelet.conf", filepath.Join(m.dir, "kubelet.conf")),
		"--node-ip", m.Address)
}
