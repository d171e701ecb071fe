//go:build e2e

// Package install_test installs quorate by each road and uses it away from the checkout.
package install_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { st.Main(m) }

func run(t *testing.T, dir string, env []string, args ...string) st.Result {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(cmd.Environ(), env...)
	return st.Spawn(t, cmd).Wait()
}

// use runs the demo and an apply with an installed binary.
func use(t *testing.T, quorate string) {
	t.Helper()
	away := t.TempDir()
	commit := strings.TrimSpace(run(t, st.Root(t), nil, "git", "rev-parse", "HEAD").Want(t, 0).Stdout)
	run(t, away, nil, quorate, "version").Want(t, 0, commit)
	run(t, away, nil, quorate, "demo", "last-member").Want(t, 0, "Passed")

	cp := st.Start(t, sandbox.Options{Flags: []string{"--strict-reconfig-check=false"}})
	file := st.WriteInventory(t, cp, sandbox.Inventory{Present: []string{"cp-1", "cp-2"}})
	run(t, away, nil, quorate, "apply", "--yes", "-f", file).Want(t, 0).WantStderr(t, "remove cp-3")
	st.WantVoters(t, cp, "cp-1", "cp-2")
}

func TestREADMEFromAClone(t *testing.T) {
	commands := manual.Open(t, nil).Commands(manual.ReadmeTry)
	run(t, st.Root(t), []string{"QUORATE_PROBE_TIMEOUT=5s"}, "sh", "-c", commands[0]).Want(t, 0, "Passed")
	manual.LeaveOut(t, commands[1], "go test", "it is the tests")
}

func TestGoInstall(t *testing.T) {
	bin := t.TempDir()
	run(t, st.Root(t), []string{"GOBIN=" + bin}, "go", "install", "-buildvcs=true", "./cmd/quorate").Want(t, 0)
	use(t, filepath.Join(bin, "quorate"))
}

func TestRelease(t *testing.T) {
	dist := t.TempDir()
	helm := st.Tool(t, "helm")
	run(t, st.Root(t), []string{"DIST=" + dist, "VERSION=1.2.3", "PLATFORMS=linux/" + runtime.GOARCH}, "hack/dist").Want(t, 0)
	archive, deb := "quorate_1.2.3_linux_"+runtime.GOARCH, "quorate_1.2.3_"+runtime.GOARCH+".deb"
	run(t, dist, nil, "sha256sum", "--check", "SHA256SUMS").Want(t, 0, archive+".tar.gz: OK", deb+": OK", "quorate-1.2.3.tgz: OK")

	run(t, dist, nil, "tar", "-xzf", archive+".tar.gz").Want(t, 0)
	use(t, filepath.Join(dist, archive, "quorate"))

	run(t, dist, nil, "dpkg-deb", "--extract", deb, "root").Want(t, 0)
	run(t, dist, nil, "ls", archive+"/systemd/quorate-backup.timer", "root/usr/lib/systemd/system/quorate-backup.timer", "root/usr/lib/systemd/system/quorate-backup.service").Want(t, 0)
	path := "PATH=" + filepath.Join(dist, "root", "usr", "bin")
	run(t, dist, []string{path}, st.Tool(t, "kubectl"), "quorate", "version").Want(t, 0, "quorate v1.2.3")

	st.Tool(t, "buildah")
	image := run(t, st.Root(t), []string{"DIST=" + dist}, "hack/image", "1.2.3", filepath.Join(dist, "image.tar")).Want(t, 0).Stdout
	run(t, dist, nil, helm, "template", "quorate-1.2.3.tgz").Want(t, 0, fmt.Sprintf("image: %q", strings.TrimSpace(image)))
	// The largest blob is the one layer.
	run(t, dist, nil, "sh", "-ec", `tar -xf image.tar
		tar -xzf "$(ls -S blobs/sha256/* | head -n 1)" etc/ssl/certs/ca-certificates.crt quorate
		cmp quorate "$0/quorate"`, archive).Want(t, 0)
}

func TestATagMustMatchTheChart(t *testing.T) {
	// It has no network, in case it goes on to publish.
	run(t, st.Root(t), []string{"DIST=" + t.TempDir(), "PLATFORMS=linux/" + runtime.GOARCH}, "unshare", "--net", "hack/publish", "v0.0.1").
		Want(t, 1).WantStderr(t, "set version to 0.0.1 in deploy/chart/Chart.yaml")
}
