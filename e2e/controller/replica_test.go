//go:build e2e

package controller_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// runPod starts a Pod's command with its account's rights. Later flags win.
func runPod(t *testing.T, api rig.API, pod corev1.Pod, flags ...string) *sandboxtest.Program {
	return runContainer(t, podArgs(t, api, pod, flags...))
}

func podArgs(t *testing.T, api rig.API, pod corev1.Pod, flags ...string) []string {
	kubeconfig := api.ServiceAccountKubeconfig(t, pod.Namespace, pod.Spec.ServiceAccountName)
	return slices.Concat(pod.Spec.Containers[0].Args, flags, []string{"--kubeconfig", kubeconfig})
}

func runContainer(t *testing.T, args []string) *sandboxtest.Program {
	program := sandboxtest.Spawn(t, sandboxtest.Command(t, args...))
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
	container       corev1.Container
	args            []string
	metrics, health string
}

var ports atomic.Int32

func startReplica(t *testing.T, api rig.API, pod corev1.Pod, flags ...string) *replica {
	t.Helper()
	port := 9800 + ports.Add(2)
	r := &replica{container: pod.Spec.Containers[0], metrics: fmt.Sprint("127.0.0.1:", port), health: fmt.Sprint("127.0.0.1:", port+1)}
	flags = slices.Concat([]string{"--probe-timeout=10s"}, flags, []string{"--metrics-bind-address=" + r.metrics, "--health-probe-bind-address=" + r.health})
	if slices.Contains(r.container.Args, "--state-dir=/dev/shm") {
		flags = append(flags, "--state-dir="+t.TempDir())
	}
	r.args = podArgs(t, api, pod, flags...)
	r.startContainer(t)
	r.waitProbe(t, r.container.ReadinessProbe)
	return r
}

// startContainer needs no API server, as a kubelet needs none to restart a container.
func (r *replica) startContainer(t *testing.T) {
	t.Helper()
	r.Program = runContainer(t, r.args)
	r.waitProbe(t, r.container.LivenessProbe)
}

func (r *replica) probe(t *testing.T, probe *corev1.Probe) error {
	_, err := sandboxtest.Fetch(t, "http://"+r.health+probe.HTTPGet.Path, nil)
	return err
}

func (r *replica) waitProbe(t *testing.T, probe *corev1.Probe) {
	t.Helper()
	sandboxtest.Eventually(t, probe.HTTPGet.Path, func() error {
		if !r.Running() {
			t.Fatal(r.Wait())
		}
		return r.probe(t, probe)
	})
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

func (r *replica) waitMetrics(t *testing.T, lines ...string) {
	t.Helper()
	sandboxtest.Eventually(t, "metrics", func() error {
		page, err := sandboxtest.Fetch(t, "http://"+r.metrics+"/metrics", nil)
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
