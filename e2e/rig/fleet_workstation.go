//go:build e2e || bench

package rig

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func (f *Fleet) setUpWorkstation(t testing.TB) {
	t.Helper()
	f.Home = filepath.Join(f.dir, "home")
	// ssh takes the home directory from here, and not from the environment.
	sandboxtest.WriteFile(t, filepath.Join(f.dir, "passwd"), "root:x:0:0::"+f.Home+":/bin/sh\n")
	sandboxtest.WriteFile(t, f.SSHFile("config"), sshConfig)
	makeKey(t, f.SSHFile(sshKey))
}

// onWorkstation is the command that runs its arguments with the fleet's names and
// home directory. Otherwise they see this machine's files.
func (f *Fleet) onWorkstation() []string {
	return []string{"unshare", "--mount", "sh", "-ec", `for file in hosts passwd; do mount --bind "$0/$file" "/etc/$file"; done; exec "$@"`, f.dir}
}

// Command prepares a command that runs on the workstation. Signals reach it.
func (f *Fleet) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := command(sandboxtest.Environ(t, "HOME="+f.Home), slices.Concat(f.onWorkstation(), []string{program}, args)...)
	cmd.Dir = f.Home
	return cmd
}

// Run runs a program on the workstation to its end.
func (f *Fleet) Run(t testing.TB, program string, args ...string) sandboxtest.Result {
	t.Helper()
	return sandboxtest.Spawn(t, f.Command(t, program, args...)).Wait()
}

// StartQuorate starts the binary under test on the workstation.
func (f *Fleet) StartQuorate(t testing.TB, args ...string) *sandboxtest.Program {
	t.Helper()
	return sandboxtest.Spawn(t, f.Command(t, sandboxtest.Quorate(t), args...))
}

// Quorate runs the binary under test on the workstation, to its end.
func (f *Fleet) Quorate(t testing.TB, args ...string) sandboxtest.Result {
	t.Helper()
	return f.StartQuorate(t, args...).Wait()
}

// Shell returns a new shell on the workstation, in a directory of its own.
func (f *Fleet) Shell(t testing.TB) sandboxtest.Shell {
	t.Helper()
	return sandboxtest.NewShell(t).Via(f.onWorkstation()...).With("HOME=" + f.Home)
}

// Inventory says what an inventory file is to ask for.
type Inventory struct {
	// Present and Leaving are host names. Present defaults to all but the spares.
	Present, Leaving []string
	// More is further YAML for the top level, such as "ssh: {user: admin}".
	More string
	// On is the host that gets the file, in /root. By default it is the workstation.
	On *Host
}

// WriteInventory writes inventory.yaml in a home directory, and returns its path.
func (f *Fleet) WriteInventory(t testing.TB, inv Inventory) string {
	t.Helper()
	if inv.Present == nil {
		inv.Present = names(f.Hosts()[:f.opts.Members])
	}
	var machines, tls string
	var endpoints []string
	for _, name := range slices.Concat(inv.Present, inv.Leaving) {
		h, state := f.Host(name), ""
		if slices.Contains(inv.Leaving, name) {
			state = ", state: leaving"
		}
		machines += fmt.Sprintf("  - {name: %s, address: %s%s}\n", name, h.Address, state)
		endpoints = append(endpoints, h.ClientURL())
	}
	if f.opts.TLS {
		tls = "    tls: {cacert: pki/ca.crt, cert: pki/client.crt, key: pki/client.key}\n"
	}
	text := fmt.Sprintf("apiVersion: quorate/v1\nkind: ControlPlane\nclusters:\n  - name: main\n    endpoints: [%s]\n%smachines:\n%s%s\n",
		strings.Join(endpoints, ", "), tls, machines, inv.More)

	if inv.On == nil {
		return sandboxtest.WriteFile(t, filepath.Join(f.Home, "inventory.yaml"), text)
	}
	if pair := f.ClientCert; f.opts.TLS {
		for _, file := range []string{pair.CAFile, pair.CertFile, pair.KeyFile} {
			inv.On.WriteFile(t, "/root/pki/"+filepath.Base(file), sandboxtest.ReadFile(t, file))
		}
	}
	inv.On.WriteFile(t, "/root/inventory.yaml", text)
	return "/root/inventory.yaml"
}
