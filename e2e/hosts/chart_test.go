//go:build e2e

package hosts_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The release's image runs under the chart, on the control plane that it looks after.
// The steps build on each other, and the last ones take its machines away.
func TestChartOnKubeadm(t *testing.T) {
	f := kubeadm.Keep(t)
	f.ShowPodsOnFailure(t)
	image := f.LoadImage(t)
	step := func(name string, test func(t *testing.T)) {
		if !t.Run(name, test) {
			t.FailNow()
		}
	}

	step("the chart's defaults run the release's image", func(t *testing.T) {
		f.InstallChart(t)

		pods := controllerPods(t, f)
		if len(pods) != 2 || pods[0].Spec.NodeName == pods[1].Spec.NodeName {
			t.Fatalf("want two Pods on two Nodes, not %v", pods)
		}
		if got := pods[0].Spec.Containers[0].Image; got != image {
			t.Errorf("the chart runs %s, but a release makes %s", got, image)
		}
		waitThreeVoters(t, f)
	})

	step("an ordinary user on the hosts' network watches etcd and backs it up", func(t *testing.T) {
		kubectl := func(args ...string) sandboxtest.Result {
			t.Helper()
			return f.API.Kubectl(t, append(args, "--namespace=kube-system")...).Want(t, 0)
		}
		store, pair := f.Host("cp-2"), f.ClientCert
		store.Do(t, "mkdir /srv/backups")
		kubectl("create", "--filename", sandboxtest.WriteFile(t, filepath.Join(t.TempDir(), "volume.yaml"), backupVolume))
		kubectl("create", "secret", "generic", "etcd", "--from-file=ca.crt="+pair.CAFile, "--from-file=tls.crt="+pair.CertFile, "--from-file=tls.key="+pair.KeyFile)

		// The CronJob must not start a second backup by itself.
		f.InstallChart(t, "etcd.secretName=etcd", "hostNetwork=true", "backup.enabled=true", "backup.claimName=backups", "backup.schedule=0 0 29 2 *")

		waitThreeVoters(t, f)
		kubectl("create", "job", "quorate-now", "--from=cronjob/quorate-backup")
		kubectl("wait", "job/quorate-now", "--for=condition=Complete", "--timeout", sandboxtest.Patience.String())
		store.Quorate(t, "backup", "verify", "/srv/backups").Want(t, 0)
		kubectl("delete", "job", "quorate-now")
	})

	step("drains take turns", func(t *testing.T) { drainsTakeTurns(t, f) })
	step("a drain has a way out when the controller is gone", func(t *testing.T) { drainWithoutController(t, f) })

	step("an uninstall leaves no Pod", func(t *testing.T) {
		installGuarded(t, f)

		f.UninstallChart(t)

		wantGuards(t, f)
		f.API.Kubectl(t, "wait", "pods", "--namespace=kube-system", "--selector", rig.ChartPods, "--for=delete", "--timeout", sandboxtest.Patience.String()).Want(t, 0)
	})

	step("the member goes with the machine on which the controller and etcd led", func(t *testing.T) {
		installGuarded(t, f)
		lost := f.Host(leadingPod(t, f).Spec.NodeName)
		left := slices.DeleteFunc(f.Hosts(), func(h *rig.Host) bool { return h == lost })
		lost.Lead(t)
		writer := f.StartWriter(t, left...)

		lost.PowerOff(t)
		onlyTheDeadNodeDrains(t, f, lost, left[0])
		insist(t, f, "delete", "node", lost.Name, "--ignore-not-found")

		wantWhole(t, f, writer, left[0].Name, left[1].Name)
		waitEvent(t, f, "MemberRemoved", "remove "+lost.Name+" from main")
		// What an Event advises must work outside the Pod.
		remedy := waitEvent(t, f, "NoTolerance", "quorate remove "+lost.Name+".*")
		left[0].Shell(t).Run(remedy+" --ignore-not-found").Want(t, 0, "Detected kubeadm host")
	})

	step("two machines have no guards", func(t *testing.T) { wantGuards(t, f) })

	step("a container that restarts after quorum is lost says so", func(t *testing.T) {
		pod := leadingPod(t, f)
		survivor := f.Host(pod.Spec.NodeName)
		for _, h := range f.Hosts() {
			if h != survivor && h.On() {
				h.PowerOff(t)
			}
		}

		if survivor.Signal("quorate", syscall.SIGKILL) == 0 {
			t.Fatal("no controller ran there")
		}

		sandboxtest.Eventually(t, "the metric", func() error {
			return scrape(t, f, pod, `quorate_quorum{control_plane="local",etcd_cluster="main"} 0`)
		})
	})
}

// waitEvent waits until the message of one of quorate's Events matches, and returns the match.
func waitEvent(t *testing.T, f *rig.Fleet, reason, pattern string) (match string) {
	t.Helper()
	sandboxtest.Eventually(t, fmt.Sprintf("a %s Event with %q", reason, pattern), func() error {
		events := f.API.Kubectl(t, "get", "events", "--all-namespaces", "--field-selector=source=quorate,reason="+reason, "--output=custom-columns=:message")
		if match = regexp.MustCompile(pattern).FindString(events.Stdout); match == "" {
			return fmt.Errorf("there is only %v", events)
		}
		return nil
	})
	return match
}

const backupVolume = `apiVersion: v1
kind: PersistentVolume
metadata: {name: backups}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  local: {path: /srv/backups}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [cp-2]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: backups}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  volumeName: backups
`

// waitThreeVoters waits until the metrics of the [leadingPod] show three healthy voters.
func waitThreeVoters(t *testing.T, f *rig.Fleet) {
	t.Helper()
	const want = `quorate_healthy_voters{control_plane="local",etcd_cluster="main"} 3`
	sandboxtest.Eventually(t, want, func() error { return scrape(t, f, leadingPod(t, f), want) })
}

// scrape fails unless the Pod's metrics have the sample. Only its own host reaches a Pod,
// and a host need not have curl.
func scrape(t *testing.T, f *rig.Fleet, pod corev1.Pod, sample string) error {
	t.Helper()
	metrics := f.Host(pod.Spec.NodeName).Run(t, "bash", "-c",
		`exec <>"/dev/tcp/$0/9746" && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&0 && grep ^quorate_`, pod.Status.PodIP)
	if !strings.Contains(metrics.Stdout, sample) {
		return fmt.Errorf("there is only %v", metrics)
	}
	return nil
}

// controllerPods lists the controller's Pods, but for those that are being deleted.
func controllerPods(t *testing.T, f *rig.Fleet) []corev1.Pod {
	t.Helper()
	var pods *corev1.PodList
	sandboxtest.Eventually(t, "the controller's Pods", func() (err error) {
		pods, err = f.API.Client.CoreV1().Pods(metav1.NamespaceSystem).List(sandboxtest.Context(t), metav1.ListOptions{LabelSelector: rig.ChartPods})
		return err
	})
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// leadingPod waits until one of [controllerPods] holds the Lease.
func leadingPod(t *testing.T, f *rig.Fleet) (leader corev1.Pod) {
	t.Helper()
	sandboxtest.Eventually(t, "a Pod to hold the Lease", func() error {
		holder := f.API.Kubectl(t, "get", "lease", "quorate", "--namespace=kube-system", "--output=jsonpath={.spec.holderIdentity}")
		hostname, _, _ := strings.Cut(holder.Stdout, "_")
		for _, leader = range controllerPods(t, f) {
			if hostname == leader.Name || leader.Spec.HostNetwork && hostname == leader.Spec.NodeName {
				return nil
			}
		}
		return fmt.Errorf("its holder is %v", holder)
	})
	return leader
}
