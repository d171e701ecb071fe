//go:build e2e || bench

// Package rig builds Kubernetes control planes out of real components, with no
// container engine and no network.
//
// [StartFleet] boots hosts with systemd, sshd and sudo, and runs etcd on them as
// Debian or kubeadm does. [Start] is quicker: it makes a kubeadm control plane of
// bare namespaces. Both need root and a TestMain that calls [Main].
// [StartAPIServer] needs neither, and puts a kube-apiserver on a sandbox's etcd.
package rig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const (
	// ownerVariable is set inside the namespaces, to the ID of the process that
	// made them.
	ownerVariable = "QUORATE_RIG_OWNER"
	// scratch is a tmpfs that only the tests see, and that goes when they do.
	scratch = "/dev/shm"
)

// isolated is the first process inside. It stays a shell to reap orphans.
const isolated = `set -e
ip link set lo up
mount -t tmpfs scratch ` + scratch + `
"$@"
exit`

// Main runs the tests in network, mount and PID namespaces of their own. They
// cannot reach the host's network, and however they end, every process, link and
// mount that they made ends too. It includes [sandboxtest.Main].
func Main(m *testing.M) {
	sandboxtest.Init()
	if run, err := strconv.Atoi(os.Getenv(janitorVariable)); err == nil {
		_, _ = io.Copy(io.Discard, os.Stdin)
		removeCgroups(run)
		return
	}
	if os.Getenv(ownerVariable) != "" {
		os.Exit(m.Run())
	}
	err := runIsolated()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
}

func runIsolated() error {
	if os.Geteuid() != 0 {
		return errors.New("these tests make namespaces, which takes root")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if os.Getenv("QUORATE_TEST_BINARY") == "" {
		// Fetch quorate's modules while there is a network. If that fails, the
		// build will say why.
		_ = exec.Command("go", "list", "-deps", "github.com/quorate-etcd/quorate/cmd/quorate").Run()
	}
	args := []string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", isolated, "sh", self}
	cmd := exec.Command("unshare", append(args, os.Args[1:]...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "KUBE") || strings.HasPrefix(name, "ETCD") ||
			strings.HasPrefix(name, "SSH_")
	})
	cmd.Env = append(cmd.Env, ownerVariable+"="+strconv.Itoa(os.Getpid()))

	dismiss, err := startJanitor(self)
	if err != nil {
		return err
	}
	defer dismiss()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	child, err := sandbox.Spawn(cmd)
	if err != nil {
		return err
	}
	go func() {
		<-signals
		child.Kill()
	}()
	return child.Wait()
}

// Configure runs a script that changes the tests' own namespaces, and ends the
// test if a command in it fails.
func Configure(t testing.TB, script string) {
	t.Helper()
	wantIsolation(t)
	sandboxtest.Spawn(t, exec.Command("sh", "-ec", script)).Wait().Want(t, 0)
}

// OnHost returns a shell that sees the /etc, /mnt, /srv and /var/lib under root in
// place of this host's. It is for platforms whose hosts are only files.
func OnHost(t testing.TB, shell sandboxtest.Shell, root string) sandboxtest.Shell {
	t.Helper()
	wantIsolation(t)
	return shell.Via("unshare", "--mount", "sh", "-ec",
		`for dir in srv mnt var/lib etc; do mkdir -p "$0/$dir"; mount --bind "$0/$dir" "/$dir"; done; exec "$@"`, root)
}

func wantIsolation(t testing.TB) {
	t.Helper()
	if os.Getenv(ownerVariable) == "" {
		t.Fatal("this package's TestMain must call rig.Main")
	}
}
