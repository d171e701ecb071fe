//go:build e2e || bench

package rig

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// HostTools is where hosts find the programs of hack/install-tools.
const HostTools = "/opt/tools/bin"

// Host is a machine of a [Fleet]: a set of namespaces with systemd as its first
// process, and a root filesystem of its own. It has sshd, sudo, etcdctl, etcdutl
// and the quorate under test.
type Host struct {
	Name, Address string

	fleet  *Fleet
	dir    string
	number int
	boot   atomic.Pointer[boot]

	mu     sync.Mutex
	client *clientv3.Client
}

// boot is the time from power on to power off.
type boot struct {
	server
	init                 *sandbox.Child
	cut                  context.CancelFunc
	pid, namespace, link string
}

//go:embed host_boot.sh
var hostBootScript string

var boots atomic.Int32

// bootCommand prepares namespaces in which init runs on the root under dir.
func bootCommand(t testing.TB, dir string, init ...string) *exec.Cmd {
	t.Helper()
	cgroups, err := ownCgroups()
	sandboxtest.Check(t, err)
	cgroup := fmt.Sprintf("%s%s/boot-%d", cgroupPrefix, os.Getenv(ownerVariable), boots.Add(1))
	script := sandboxtest.WriteFile(t, filepath.Join(dir, "boot.sh"), hostBootScript)
	cmd := command(append(hostEnv(), "CGROUPS="+strings.Join(cgroups, " ")),
		append([]string{"sh", script, filepath.Join(dir, "root"), sandboxtest.Tools(t), cgroup}, init...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	return cmd
}

func command(env []string, line ...string) *exec.Cmd {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = env
	return cmd
}

// hostEnv is root's environment on a host, with the tests' settings for quorate.
func hostEnv() []string {
	return append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return !strings.HasPrefix(pair, "QUORATE_") }),
		"HOME=/root", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
}

// On reports whether the host has power.
func (h *Host) On() bool { return h.boot.Load() != nil }

// PowerOn boots the host from its disk, unless it is on, and waits for sshd.
// Enabled units start, but are not waited for.
func (h *Host) PowerOn(t testing.TB) {
	t.Helper()
	h.pressPower(t)
	h.waitSSH(t)
}

func (h *Host) pressPower(t testing.TB) {
	t.Helper()
	if h.On() {
		return
	}
	cmd := bootCommand(t, h.dir, "sh", "-c", "read -r plugged_in && exec /lib/systemd/systemd --unit=multi-user.target")
	pluggedIn, err := cmd.StdinPipe()
	sandboxtest.Check(t, err)
	defer pluggedIn.Close()
	b := &boot{server: server{address: h.Address}}
	b.init, err = sandbox.SpawnLogged(cmd, h.bootLog())
	sandboxtest.Check(t, err)
	b.power, b.cut = context.WithCancel(context.Background())
	b.pid = strconv.Itoa(cmd.Process.Pid)
	b.link = "host" + b.pid
	b.namespace, err = os.Readlink("/proc/" + b.pid + "/ns/net")
	h.boot.Store(b)
	sandboxtest.Check(t, err)
	h.fleet.plugIn(t, b.link, b.pid, h.Address)
	_, err = fmt.Fprintln(pluggedIn)
	sandboxtest.Check(t, err)
}

func (h *Host) bootLog() string { return filepath.Join(h.dir, "boot.log") }

func (h *Host) waitSSH(t testing.TB) {
	t.Helper()
	sandboxtest.Eventually(t, "sshd on "+h.Name, func() error {
		if !h.running(t).init.Running() {
			t.Fatalf("%s did not boot:\n%s", h.Name, sandboxtest.ReadFile(t, h.bootLog()))
		}
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(h.Address, "22"), time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// PowerOff pulls the plug: the host falls silent without closing a single
// connection. Its disk keeps all that was written, synced or not.
func (h *Host) PowerOff(t testing.TB) {
	t.Helper()
	if b := h.boot.Swap(nil); b != nil {
		defer b.init.Kill()
		b.cut()
		if b.init.Running() {
			Configure(t, "ip link set "+b.link+" down")
		}
	}
}

func (h *Host) running(t testing.TB) *boot {
	t.Helper()
	b := h.boot.Load()
	if b == nil {
		t.Fatalf("%s is off", h.Name)
	}
	return b
}

func (h *Host) enter(t testing.TB) []string {
	t.Helper()
	return []string{"nsenter", "--target", h.running(t).pid, "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup", "--"}
}

// Command prepares a command that root runs at the host's console, in /. To
// signal it, use [Host.Signal].
func (h *Host) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	return command(hostEnv(), slices.Concat(h.enter(t), []string{program}, args)...)
}

// Run runs a [Host.Command] to its end.
func (h *Host) Run(t testing.TB, program string, args ...string) sandboxtest.Result {
	t.Helper()
	return sandboxtest.Spawn(t, h.Command(t, program, args...)).Wait()
}

// Do runs a script as root and returns its output. The test ends if it fails.
func (h *Host) Do(t testing.TB, script string) string {
	t.Helper()
	return h.Run(t, "sh", "-ec", script).Want(t, 0).Stdout
}

// Quorate runs the binary under test as root on the host.
func (h *Host) Quorate(t testing.TB, args ...string) sandboxtest.Result {
	t.Helper()
	return h.Run(t, "quorate", args...)
}

// Shell returns root's shell on the host, in /root. It sees only the host's
// files, so it has no use for stand-ins or links.
func (h *Host) Shell(t testing.TB) sandboxtest.Shell {
	t.Helper()
	shell := sandboxtest.NewShell(t).Via(h.enter(t)...).With(hostEnv()...)
	shell.Dir = "/root"
	return shell
}

// Signal signals the host's processes whose names start with program, those in
// Pods too, and returns how many there were. Signal 0 only counts them.
func (h *Host) Signal(program string, signal syscall.Signal) int {
	b := h.boot.Load()
	if b == nil {
		return 0
	}
	return signalIn(b.namespace, program, signal)
}

// Kill kills what [Host.Signal] would signal. systemd or a kubelet may start it again.
func (h *Host) Kill(t testing.TB, program string) {
	t.Helper()
	sandboxtest.Eventually(t, program+" to end on "+h.Name, func() error {
		if n := h.Signal(program, syscall.SIGKILL); n > 0 {
			return fmt.Errorf("%d processes remain", n)
		}
		return nil
	})
}

// showLogs prints the end of the host's journal and of its etcd Pods' logs.
func (h *Host) showLogs(t testing.TB) {
	t.Helper()
	t.Logf("the journal of %s ends:\n%s", h.Name, h.chroot(t,
		`journalctl --directory=/var/log/journal | grep -v -e '"level":"info"' -e rafthttp -e sshd -e pam_ -e "single port" -e "simple token" | tail -n 25 | cut -c -300`).Stdout)
	for _, path := range h.Glob(t, "/var/log/pods/*/etcd/*.log") {
		sandboxtest.LogTailOnFailure(t, h.Name+":"+path, h.Path(path))
	}
}

// WaitJournal waits until a unit has logged a phrase.
func (h *Host) WaitJournal(t testing.TB, unit, phrase string) {
	t.Helper()
	sandboxtest.Spawn(t, h.Command(t, "journalctl", "--unit", unit, "--follow", "--lines=all", "--output=cat")).WaitForStdout(phrase)
}
