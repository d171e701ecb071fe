//go:build e2e || bench

package rig

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

//go:embed boot.sh
var bootScript string

// Machine is a control-plane host: a set of namespaces with its own address,
// host name, /etc, /run and /var/lib. It shares the rest of the file system,
// the checkout and temporary directories included.
type Machine struct {
	Name, Zone, Address string
	// Root holds the machine's etc/kubernetes, etc/hostname, var/lib/etcd and
	// var/lib/kubelet, even after it has vanished.
	Root string

	rig  *Rig
	t    testing.TB
	dir  string
	host int
	// pid is the process that holds the namespaces, and network names one of them.
	pid, network string
	life         context.Context //nolint:containedctx // It is the power supply, and belongs to no call.
	endLife      context.CancelFunc
}

func (m *Machine) boot() {
	m.t.Helper()
	m.life, m.endLife = context.WithCancel(context.Background())
	cmd := exec.Command("sh", "-c", bootScript, "boot.sh", m.dir, m.Name)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS}
	sandboxtest.Spawn(m.t, cmd).WaitForStdout("booted")
	// This runs before the holder is killed, while the namespaces are still ours.
	m.t.Cleanup(m.killAll)
	m.pid = strconv.Itoa(cmd.Process.Pid)
	var err error
	m.network, err = os.Readlink("/proc/" + m.pid + "/ns/net")
	sandboxtest.Check(m.t, err)

	m.rig.plugIn(m.t, m.link(), m.pid, m.Address)
}

func (m *Machine) link() string { return fmt.Sprintf("%s-%d", m.rig.bridge(), m.host) }

// Path returns where the test finds one of the machine's files. See [Machine.Root].
func (m *Machine) Path(path string) string { return filepath.Join(m.Root, path) }

// enter returns the command that runs its arguments inside the machine.
func (m *Machine) enter() []string {
	m.t.Helper()
	if m.life.Err() != nil {
		m.t.Fatalf("%s has vanished", m.Name)
	}
	return []string{"nsenter", "--target", m.pid, "--mount", "--net", "--uts", "--"}
}

// Command prepares a command that runs inside the machine. Signals reach it.
func (m *Machine) Command(program string, args ...string) *exec.Cmd {
	m.t.Helper()
	line := slices.Concat(m.enter(), []string{program}, args)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "HOME="+m.dir)
	return cmd
}

// Run runs a program inside the machine to its end.
func (m *Machine) Run(program string, args ...string) sandboxtest.Result {
	m.t.Helper()
	return sandboxtest.Spawn(m.t, m.Command(program, args...)).Wait()
}

// Shell returns a new shell inside the machine, which has kubeadm and kubectl.
func (m *Machine) Shell() sandboxtest.Shell {
	m.t.Helper()
	shell := sandboxtest.NewShell(m.t).Via(m.enter()...)
	shell.Provide("kubeadm", "kubectl")
	return shell
}

// Quorate runs the binary under test inside the machine.
func (m *Machine) Quorate(args ...string) sandboxtest.Result {
	m.t.Helper()
	return m.Run(sandboxtest.Quorate(m.t), args...)
}

// Daemon starts a program inside the machine. Its log is shown if the test fails.
func (m *Machine) Daemon(name, program string, args ...string) *sandbox.Child {
	m.t.Helper()
	child, err := sandbox.SpawnLogged(m.Command(program, args...), filepath.Join(m.dir, name+".log"))
	sandboxtest.Check(m.t, err)
	return child
}

// Signal signals the machine's processes whose names start with program, such
// as "etcd" or "kube-apiserver", and returns how many there were. Signal 0 only
// counts them.
func (m *Machine) Signal(program string, signal syscall.Signal) int {
	return signalIn(m.network, program, signal)
}

// Kill kills what [Machine.Signal] would signal, and waits until it is gone. A
// kubelet will start etcd again.
func (m *Machine) Kill(program string) {
	m.t.Helper()
	sandboxtest.Eventually(m.t, "processes to end on "+m.Name, func() error {
		if n := m.Signal(program, syscall.SIGKILL); n > 0 {
			return fmt.Errorf("%d remain", n)
		}
		return nil
	})
}

// Vanish cuts the machine's power: it falls silent without closing a single
// connection. Its member, Node and Pods stay listed.
func (m *Machine) Vanish() {
	m.t.Helper()
	Configure(m.t, "ip link set "+m.link()+" down")
	m.killAll()
}

func (m *Machine) killAll() {
	// Once a namespace is gone, the kernel gives its number to the next one.
	if m.life.Err() == nil {
		m.endLife()
		m.Kill("")
		m.network = "gone"
	}
}

func (m *Machine) showLogs() {
	daemons, _ := filepath.Glob(filepath.Join(m.dir, "*.log"))
	pods, _ := filepath.Glob(m.Path("/var/log/pods/*/*/*.log"))
	for _, path := range append(daemons, pods...) {
		sandboxtest.LogTailOnFailure(m.t, strings.TrimPrefix(path, m.rig.Dir+"/"), path)
	}
}

func (m *Machine) read(path string) string {
	m.t.Helper()
	return sandboxtest.ReadFile(m.t, m.Path(path))
}

// EditFile replaces text, which must be there, in one of the machine's files.
// A kubelet never sees the file half written.
func (m *Machine) EditFile(path, old, replacement string) {
	m.t.Helper()
	edited := sandboxtest.WriteFile(m.t, filepath.Join(m.dir, "edited"), sandboxtest.Edited(m.t, m.Path(path), old, replacement))
	sandboxtest.Check(m.t, os.Rename(edited, m.Path(path)))
}
