//go:build e2e

// Package controller_test runs the controller against real API servers, real etcd
// and Cluster API's real managers. No kubelet runs its Pod: the tests install the
// chart with Helm, and start the Pod's command under the Pod's service account.
package controller_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const releaseNamespace = "quorate-system"

func chartDir(t *testing.T) string { return filepath.Join(sandboxtest.Root(t), "deploy", "chart") }

func helm(t *testing.T, args ...string) *sandboxtest.Program {
	cmd := exec.Command(sandboxtest.Tool(t, "helm"), args...)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir())
	return sandboxtest.Spawn(t, cmd)
}

// install installs the chart, and returns the Pod that its Deployment asks for.
func install(t *testing.T, api rig.API, values ...string) corev1.PodSpec {
	t.Helper()
	args := []string{"install", "quorate", chartDir(t), "--kubeconfig", api.Kubeconfig, "--namespace", releaseNamespace, "--create-namespace"}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	helm(t, args...).Wait().Want(t, 0)
	deployment, err := api.Client.AppsV1().Deployments(releaseNamespace).Get(t.Context(), "quorate", metav1.GetOptions{})
	sandboxtest.Check(t, err)
	return deployment.Spec.Template.Spec
}

// runPod starts a Pod's command with its account's rights. Later flags win.
func runPod(t *testing.T, api rig.API, pod corev1.PodSpec, flags ...string) *sandboxtest.Program {
	kubeconfig := api.ServiceAccountKubeconfig(t, releaseNamespace, pod.ServiceAccountName)
	program := sandboxtest.Spawn(t, sandboxtest.Command(t, slices.Concat(pod.Containers[0].Args, flags, []string{"--kubeconfig", kubeconfig})...))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("quorate said:\n%s", program.Output())
		}
	})
	return program
}

// replica is a running controller.
type replica struct {
	*sandboxtest.Program
	metrics, health string
}

var ports atomic.Int32

func startReplica(t *testing.T, api rig.API, pod corev1.PodSpec, flags ...string) *replica {
	t.Helper()
	port := 9800 + ports.Add(2)
	r := &replica{metrics: fmt.Sprint("127.0.0.1:", port), health: fmt.Sprint("127.0.0.1:", port+1)}
	r.Program = runPod(t, api, pod, append(flags, "--probe-timeout=10s", "--metrics-bind-address="+r.metrics, "--health-probe-bind-address="+r.health)...)
	for _, probe := range []*corev1.Probe{pod.Containers[0].LivenessProbe, pod.Containers[0].ReadinessProbe} {
		sandboxtest.Eventually(t, probe.HTTPGet.Path, func() error {
			if !r.Running() {
				t.Fatal(r.Wait())
			}
			_, err := fetch(r.health + probe.HTTPGet.Path)
			return err
		})
	}
	return r
}

// stop ends the controller as a kubelet would, and checks that its role sufficed.
func (r *replica) stop(t *testing.T) {
	t.Helper()
	r.Signal(syscall.SIGTERM)
	r.Wait().Want(t, 0)
	if strings.Contains(r.Output(), "forbidden") {
		t.Error("the chart's role is too narrow")
	}
}

func fetch(address string) (string, error) {
	reply, err := http.Get("http://" + address)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return string(body), err
}

func (r *replica) waitMetrics(t *testing.T, lines ...string) {
	t.Helper()
	sandboxtest.Eventually(t, "metrics", func() error {
		page, err := fetch(r.metrics + "/metrics")
		for _, line := range lines {
			if err == nil && !strings.Contains(page, "\n"+line) {
				err = fmt.Errorf("no %s among %s", line, regexp.MustCompile(`\nquorate_.*`).FindAllString(page, -1))
			}
		}
		return err
	})
}

func waitEvent(t *testing.T, api rig.API, object, reason, phrase string) {
	t.Helper()
	sandboxtest.Eventually(t, fmt.Sprintf("a %s Event on %s saying %q", reason, object, phrase), func() error {
		events, err := api.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=quorate,involvedObject.name=" + object})
		if err != nil {
			return err
		}
		seen := "there are only"
		for _, e := range events.Items {
			if e.Reason == reason && strings.Contains(e.Message, phrase) {
				return nil
			}
			seen += "\n" + e.Reason + ": " + e.Message
		}
		return errors.New(seen)
	})
}

func voters(t *testing.T, etcd *sandbox.ControlPlane) string {
	t.Helper()
	names, err := etcd.Main().Voters(sandboxtest.Context(t))
	sandboxtest.Check(t, err)
	return strings.Join(names, " ")
}

func wantVoters(t *testing.T, etcd *sandbox.ControlPlane, want string) {
	t.Helper()
	if got := voters(t, etcd); got != want {
		t.Fatalf("the voters are %s, want %s", got, want)
	}
}

// startEtcd starts members on the port that every platform gives them.
func startEtcd(t *testing.T, machines int, memberName string) *sandbox.ControlPlane {
	return sandboxtest.Start(t, sandbox.Options{
		Machines: sandbox.Machines(machines),
		Clusters: []sandbox.ClusterSpec{{Name: "main", MemberName: memberName, ClientPort: 2379, PeerPort: 2380}},
		Launcher: sandbox.Process{Path: sandboxtest.Tool(t, "etcd-3.6.17")},
	})
}

func createNode(t *testing.T, api rig.API, m *sandbox.Machine) {
	t.Helper()
	_, err := api.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
		Spec:       corev1.NodeSpec{ProviderID: "rig://" + m.Name},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.Address}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}, metav1.CreateOptions{})
	sandboxtest.Check(t, err)
}

// waitWritable waits until the API server can store something.
func waitWritable(t *testing.T, api rig.API) {
	t.Helper()
	sandboxtest.Eventually(t, "a write through the API server", func() error {
		_, err := api.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).
			Create(sandboxtest.Context(t), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "write-"}}, metav1.CreateOptions{})
		return err
	})
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, run func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

func TestChartGrantsEachModeOnlyWhatItNeeds(t *testing.T) {
	for values, c := range map[string]struct{ has, lacks []string }{
		"platform=kubeadm": {[]string{"[nodes]", "kubeadm-config", "pki/etcd/healthcheck-client.key"}, []string{"secrets", "machines", "portforward", "Job"}},
		"platform=kops":    {[]string{"[pods]", "hostNetwork: true"}, []string{"configmaps"}},
		"platform=k3s":     {[]string{"/var/lib/rancher/k3s/server/tls/etcd/client.key"}, []string{"[pods]", "hostNetwork: true"}},
		"platform=rke2,etcd.secretName=etcd,etcd.portForward=true": {[]string{"runAsNonRoot: true", "pods/portforward"}, []string{"hostPath"}},
		"platform=cluster-api,clusterAPI.namespaces={a,b}":         {[]string{"--namespace=b", "[secrets], verbs: [get]"}, []string{"ClusterRole", "[nodes]", "hostPath"}},
		"monitoring.alerts=true,monitoring.podMonitor=true":        {[]string{"PodMonitor", "QuorateQuorumLost"}, nil},
	} {
		result := helm(t, "template", chartDir(t), "--set", values).Wait().Want(t, 0, c.has...)
		for _, word := range c.lacks {
			if strings.Contains(result.Stdout, word) {
				t.Errorf("with %s the chart has %q", values, word)
			}
		}
	}
	helm(t, "template", chartDir(t), "--set", "dryrun=true").Wait().Want(t, 1, "dryrun")
}
