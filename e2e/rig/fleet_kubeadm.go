//go:build e2e || bench

package rig

import (
	"bytes"
	_ "embed"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Where kubeadm's etcd has its data, and where each host has what kubeadm init was given.
const (
	KubeadmDataDir = etcdHome
	KubeadmConfig  = "/etc/kubeadm.yaml"
)

// KubeadmFleet is three hosts on which kubeadm init and kubeadm join ran. systemd
// runs containerd and the kubelet, and they run etcd 3.6 and Kubernetes' servers
// as static Pods. Other Pods reach the hosts and the Service "kubernetes", but no
// other Service and no Pod of another host. Starting it takes a minute, so tests
// share it. The zero value is ready.
type KubeadmFleet struct {
	// users counts the tests that are yet to end, and borrowers those that return it.
	users     atomic.Int32
	borrowers sync.WaitGroup

	turn  sync.Mutex
	fleet *Fleet
}

// Borrow makes the test parallel, and waits until the fleet is free and healthy.
// The test has it to its end. If it fails, the next gets a new fleet.
func (k *KubeadmFleet) Borrow(t *testing.T) *Fleet {
	t.Helper()
	k.borrowers.Add(1)
	t.Cleanup(k.borrowers.Done)
	k.users.Add(1)
	t.Parallel()
	return k.take(t)
}

// Keep is [KubeadmFleet.Borrow] for the one test that does not leave the fleet
// whole. Its turn is the last, so -parallel must let all the others run beside it.
func (k *KubeadmFleet) Keep(t *testing.T) *Fleet {
	t.Helper()
	k.users.Add(1)
	t.Parallel()
	k.borrowers.Wait()
	return k.take(t)
}

func (k *KubeadmFleet) take(t *testing.T) *Fleet {
	t.Helper()
	k.turn.Lock()
	t.Cleanup(func() {
		defer k.turn.Unlock()
		if f := k.fleet; (k.users.Add(-1) == 0 || t.Failed()) && f != nil {
			k.fleet = nil
			f.close(t)
		}
	})
	if k.fleet == nil {
		k.fleet = newFleet(t, FleetOptions{Members: 3, TLS: true})
		k.fleet.runKubeadm(t)
	}
	k.fleet.WaitHealthy(t)
	k.fleet.WaitKubernetes(t)
	return k.fleet
}

// WaitKubernetes waits until each host's API server is ready
// and its etcd Pod is listed as running, and the API can store something.
func (f *Fleet) WaitKubernetes(t testing.TB) {
	t.Helper()
	for _, h := range f.Hosts() {
		config := *f.API.Config
		config.Host, config.Timeout = "https://"+h.Address+":"+apiPort, 5*attemptTimeout
		client, err := kubernetes.NewForConfig(&config)
		sandboxtest.Check(t, err)
		sandboxtest.Eventually(t, "Kubernetes on "+h.Name, func() error {
			if body, err := client.RESTClient().Get().AbsPath("/readyz").DoRaw(t.Context()); err != nil {
				return fmt.Errorf("%w: %s", err, body)
			}
			pod, err := client.CoreV1().Pods(metav1.NamespaceSystem).Get(t.Context(), "etcd-"+h.Name, metav1.GetOptions{})
			if err == nil && pod.Status.Phase != corev1.PodRunning {
				err = fmt.Errorf("the Pod %s is %s", pod.Name, pod.Status.Phase)
			}
			return err
		})
	}
	f.API.WaitWritable(t)
}

//go:embed host_kubeadm.sh
var kubeadmScript string

const (
	// The checks that are left out want a kernel's configuration file, and two cores.
	preflight = " --ignore-preflight-errors=SystemVerification,NumCPU"
	// The version is pinned because kubeadm would otherwise look it up online. A kubelet
	// waits for its API server, which waits for etcd, before it stops or starts etcd's
	// Pod. With the default request-timeout that takes over half a minute each time.
	clusterConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
controlPlaneEndpoint: %s
encryptionAlgorithm: ECDSA-P256
imageRepository: rig.invalid
etcd: {local: {imageTag: 3.6.17}}
apiServer: {extraArgs: [{name: request-timeout, value: 5s}]}
dns: {disabled: true}
proxy: {disabled: true}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
evictionHard: {memory.available: "0%%"}
failSwapOn: false
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
oomScoreAdj: 0
`
)

func (f *Fleet) runKubeadm(t testing.TB) {
	t.Helper()
	f.stopBalancer = f.balanceAPI(t, func() (servers []server) {
		for _, h := range f.Hosts() {
			if b := h.boot.Load(); b != nil {
				servers = append(servers, b.server)
			}
		}
		return servers
	})
	f.makeHosts(t)
	for _, h := range f.Hosts() {
		h.removeEtcd(t)
		h.PowerOn(t)
	}
	first, kubeadm := f.Hosts()[0], HostTools+"/kubeadm"
	version := release.FindString(first.Do(t, kubeadm+" version --output=short"))
	for _, h := range f.Hosts() {
		h.WriteFile(t, KubeadmConfig, fmt.Sprintf(clusterConfig, version, f.endpoint()))
	}
	f.installKubernetes(t, strings.Fields(first.Do(t, kubeadm+" config images list --config "+KubeadmConfig)))

	printed := first.Do(t, "kubeadm init --upload-certs --config "+KubeadmConfig+preflight)
	join := regexp.MustCompile(`(?s)kubeadm join .*?--certificate-key \w+`).FindString(printed)
	for _, h := range f.Hosts()[1:] {
		h.Do(t, join+preflight)
	}

	fetch := func(from, to string) string {
		return sandboxtest.WriteFile(t, filepath.Join(f.Home, to), first.ReadFile(t, from))
	}
	f.API = openAPI(t, fetch("/etc/kubernetes/admin.conf", "admin.conf"))
	f.ClientCert = sandbox.KeyPair{
		CAFile:   fetch(pkiDir+"/etcd/ca.crt", "pki/ca.crt"),
		CertFile: fetch(pkiDir+"/etcd/healthcheck-client.crt", "pki/client.crt"),
		KeyFile:  fetch(pkiDir+"/etcd/healthcheck-client.key", "pki/client.key"),
	}
}

// installKubernetes gives each host the programs, the units and images with these tags.
func (f *Fleet) installKubernetes(t testing.TB, tags []string) {
	t.Helper()
	var images []containerImage
	var pause string
	for _, tag := range tags {
		switch name, version, _ := strings.Cut(path.Base(tag), ":"); name {
		case "pause":
			pause = tag
			images = append(images, containerImage{name, tag, sandboxtest.Build(t, "./e2e/rig/pause")})
		case "etcd":
			images = append(images, containerImage{name, tag, sandboxtest.Tool(t, "etcd-"+version)})
		default:
			images = append(images, containerImage{name, tag, sandboxtest.Tool(t, name)})
		}
	}
	sandboxtest.Tool(t, "containerd")
	f.feedHosts(t, imageArchive(t, images...), "sh", "-ec", kubeadmScript, "host_kubeadm.sh", pause, f.endpoint())
}

// feedHosts runs a command on all hosts at once, each with the same input.
func (f *Fleet) feedHosts(t testing.TB, input []byte, program string, args ...string) {
	t.Helper()
	var runs []*sandboxtest.Program
	for _, h := range f.Hosts() {
		cmd := h.Command(t, program, args...)
		cmd.Stdin = bytes.NewReader(input)
		runs = append(runs, sandboxtest.Spawn(t, cmd))
	}
	for _, run := range runs {
		run.Wait().Want(t, 0)
	}
}
