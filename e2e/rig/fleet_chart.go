//go:build e2e || bench

package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// ChartPods selects the controller's Pods, which [Fleet.InstallChart] puts in kube-system.
const ChartPods = "app.kubernetes.io/instance=quorate,app.kubernetes.io/component=controller"

func chartDir(t testing.TB) string { return filepath.Join(sandboxtest.Root(t), "deploy", "chart") }

// LoadImage builds deploy/Dockerfile around the binary under test, as a release of
// the chart's version would, and gives every host the image. It returns the name.
func (f *Fleet) LoadImage(t testing.TB) string {
	t.Helper()
	var chart struct{ Version string }
	sandboxtest.Check(t, yaml.Unmarshal([]byte(sandboxtest.ReadFile(t, filepath.Join(chartDir(t), "Chart.yaml"))), &chart))
	dist := t.TempDir()
	archive := filepath.Join(dist, "image.tar")
	sandboxtest.Tool(t, "buildah")
	// hack/dist would link the binary again, and pack what nothing here reads.
	build := exec.Command("sh", "-ec", `install -D "$1" "$DIST/image/linux/$2/quorate"
		install -m 644 LICENSE /etc/ssl/certs/ca-certificates.crt "$DIST/image"
		hack/image "$3" "$4"`, "sh", sandboxtest.Quorate(t), runtime.GOARCH, chart.Version, archive)
	build.Dir, build.Env = sandboxtest.Root(t), append(os.Environ(), "DIST="+dist)
	name := strings.TrimSpace(sandboxtest.Spawn(t, build).Wait().Want(t, 0).Stdout)

	image, err := os.ReadFile(archive)
	sandboxtest.Check(t, err)
	f.feedHosts(t, image, "ctr", "--namespace", "k8s.io", "images", "import", "-")
	return name
}

// InstallChart installs the checkout's chart as quorate in kube-system, or upgrades
// it, and waits until its Pods are ready. Each value is one of helm's --set, and those
// of an earlier call are forgotten. There is no registry, so call [Fleet.LoadImage] first.
func (f *Fleet) InstallChart(t testing.TB, values ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "--reset-values", "quorate", chartDir(t)}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	f.helm(t, args...)
	// helm is content with as few Pods as a rolling update must keep.
	f.API.Kubectl(t, "rollout", "status", "deployment/quorate", "--namespace=kube-system", "--timeout", sandboxtest.Patience.String()).Want(t, 0)
}

// UninstallChart undoes [Fleet.InstallChart].
func (f *Fleet) UninstallChart(t testing.TB) {
	t.Helper()
	f.helm(t, "uninstall", "quorate")
	// The Pods lose their rights before they can give the Lease up, and the next would wait for it.
	f.API.Kubectl(t, "delete", "lease", "quorate", "--namespace=kube-system", "--ignore-not-found").Want(t, 0)
}

func (f *Fleet) helm(t testing.TB, args ...string) {
	t.Helper()
	args = append(args, "--kubeconfig", f.API.Kubeconfig, "--namespace=kube-system", "--wait", "--timeout", sandboxtest.Patience.String())
	f.Run(t, sandboxtest.Tool(t, "helm"), args...).Want(t, 0)
}

// ShowPodsOnFailure logs the Pods, the last Events and the controller's output if the
// test fails. The output is read from the hosts' disks, so it needs no API server.
func (f *Fleet) ShowPodsOnFailure(t testing.TB) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, h := range f.Hosts() {
			for _, path := range h.Glob(t, "/var/log/pods/*_quorate-*/*/*.log") {
				sandboxtest.LogTailOnFailure(t, h.Name+":"+path, h.Path(path))
			}
		}
		t.Log(f.API.Kubectl(t, "get", "nodes,pods", "--all-namespaces", "--output=wide", "--request-timeout=10s").Stdout)
		events := strings.Split(f.API.Kubectl(t, "events", "--all-namespaces", "--request-timeout=10s").Stdout, "\n")
		t.Log(strings.Join(events[max(0, len(events)-30):], "\n"))
	})
}
