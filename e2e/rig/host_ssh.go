//go:build e2e || bench

package rig

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// SSHUser is an ordinary user on every host, whose sudo wants no password. That
// is set in /etc/sudoers.d/admin.
const SSHUser = "admin"

const (
	sshKey    = "id_ed25519"
	hostKey   = "/etc/ssh/ssh_host_ed25519_key"
	sshConfig = "User " + SSHUser + "\nStrictHostKeyChecking yes\n"
)

// SSHFile returns the path of a file in the workstation's ~/.ssh: config,
// id_ed25519 or known_hosts.
func (f *Fleet) SSHFile(name string) string { return filepath.Join(f.Home, ".ssh", name) }

func makeKey(t testing.TB, path string) {
	t.Helper()
	Configure(t, fmt.Sprintf(`ssh-keygen -q -t ed25519 -N '' -C '' -f %q`, path))
}

// setUpSSH lets the workstation's key in, and gives it to root and [SSHUser].
func (h *Host) setUpSSH(t testing.TB) {
	t.Helper()
	makeKey(t, h.Path(hostKey))
	for name, source := range map[string]string{"config": "config", sshKey: sshKey, "authorized_keys": sshKey + ".pub"} {
		h.WriteFile(t, "/root/.ssh/"+name, sandboxtest.ReadFile(t, h.fleet.SSHFile(source)))
	}
	h.chroot(t, fmt.Sprintf("chmod -R go= /root; cp -a /root/.ssh ~%[1]s; chown -R %[1]s: ~%[1]s/.ssh", SSHUser)).Want(t, 0)
}

// introduce tells the workstation and each host of every host's name and key.
func (f *Fleet) introduce(t testing.TB) {
	t.Helper()
	var names, keys strings.Builder
	names.WriteString("127.0.0.1 localhost\n")
	for _, h := range f.Hosts() {
		fmt.Fprintln(&names, h.Address, h.Name)
		fmt.Fprintf(&keys, "%s,%s %s", h.Name, h.Address, h.ReadFile(t, hostKey+".pub"))
	}
	sandboxtest.WriteFile(t, filepath.Join(f.dir, "hosts"), names.String())
	sandboxtest.WriteFile(t, f.SSHFile("known_hosts"), keys.String())
	for _, h := range f.Hosts() {
		h.WriteFile(t, "/etc/hosts", names.String())
		h.WriteFile(t, "/root/.ssh/known_hosts", keys.String())
		h.WriteFile(t, "/home/"+SSHUser+"/.ssh/known_hosts", keys.String())
	}
}

// CutSSH closes the host's ssh connections and refuses new ones, until
// [Host.RestoreSSH]. What they started there goes on, without its streams.
func (h *Host) CutSSH(t testing.TB) {
	t.Helper()
	h.Do(t, "systemctl stop ssh")
	h.Kill(t, "sshd")
}

// RestoreSSH undoes [Host.CutSSH].
func (h *Host) RestoreSSH(t testing.TB) {
	t.Helper()
	// systemd would take frequent starts for a crash loop.
	h.Do(t, "systemctl reset-failed ssh; systemctl start ssh")
	h.waitSSH(t)
}

// ChangeHostKey gives the host a key that nobody knows, until the test ends.
func (h *Host) ChangeHostKey(t testing.TB) {
	t.Helper()
	known := h.ReadFile(t, hostKey)
	other := filepath.Join(t.TempDir(), "key")
	makeKey(t, other)
	// sshd reads its key again for each connection.
	h.WriteFile(t, hostKey, sandboxtest.ReadFile(t, other))
	t.Cleanup(func() { h.WriteFile(t, hostKey, known) })
}
