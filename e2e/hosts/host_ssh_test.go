//go:build e2e

package hosts_test

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// onHost runs a script as root now, and another when the test ends.
func onHost(t *testing.T, h *rig.Host, do, undo string) {
	t.Helper()
	h.Do(t, do)
	t.Cleanup(func() { h.Do(t, undo) })
}

// The hosts have no quorate of their own, so every run must copy it.
func TestHostFaultsShowBeforeAnyChange(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Members: 1, Spares: 1, NoQuorate: true, Disk: rig.MemoryDisk, Settings: []string{"ETCD_STRICT_RECONFIG_CHECK=false"}})
	cp1, spare := f.Host("cp-1"), f.Host("cp-2")
	inventory := f.WriteInventory(t, rig.Inventory{Present: []string{"cp-1", "cp-2"}})
	settings := spare.ReadFile(t, rig.EtcdDefaults)
	const home, keys = "/home/" + rig.SSHUser, "/home/" + rig.SSHUser + "/.ssh/authorized_keys"
	noexec := func(t *testing.T, dirs string) {
		onHost(t, spare, "for d in "+dirs+"; do mount --bind $d $d; mount -o remount,bind,noexec $d; done", "umount --lazy "+dirs)
	}

	for _, c := range []struct {
		name  string
		stage func(*testing.T) (flags []string)
		want  []string
	}{
		{"a wrong host key", func(t *testing.T) []string { spare.ChangeHostKey(t); return nil }, []string{"Host key verification failed", "known_hosts"}},
		{"an unknown user", func(*testing.T) []string { return []string{"--ssh-user", "nobody"} }, []string{"Permission denied", "ssh-agent"}},
		{"sudo wants a password", func(t *testing.T) []string {
			onHost(t, spare, "sed -i s/NOPASSWD/PASSWD/ /etc/sudoers.d/admin", "sed -i s/PASSWD/NOPASSWD/ /etc/sudoers.d/admin")
			return nil
		}, []string{"a password is required", "without a password"}},
		{"another CPU", func(t *testing.T) []string {
			onHost(t, spare, "cp -p "+keys+" /root/keys; "+`sed -i 's/^/command="linux32 sh -c \\"$SSH_ORIGINAL_COMMAND\\"" /' `+keys, "cp -p /root/keys "+keys)
			return nil
		}, []string{"cannot be copied to it", "Install the same release"}},
		{"nowhere to run a copy", func(t *testing.T) []string { noexec(t, "/tmp /var/tmp "+home); return nil }, []string{"mounted noexec"}},
		{"a full data disk", func(t *testing.T) []string { spare.LimitDisk(t, "/var/lib/etcd", 0); return nil }, []string{"/var/lib/etcd is full"}},
		{"a full root disk", func(t *testing.T) []string { spare.LimitDisk(t, "/etc", 0); return nil }, []string{"/etc/default is full"}},
		{"a disk that is not mounted", func(t *testing.T) []string {
			// The line that stays is for a disk that is mounted, and must hold nothing up.
			onHost(t, spare, "echo '/dev/sdb "+rig.EtcdDataDir+" ext4 noauto' >/etc/fstab", "echo 'tmpfs /var/lib/etcd tmpfs noauto' >/etc/fstab")
			return nil
		}, []string{"is not mounted"}},
		{"a masked unit", func(t *testing.T) []string {
			onHost(t, spare, "systemctl mask etcd", "systemctl unmask etcd")
			return nil
		}, []string{"no etcd is set up there"}},
		{"ssh leads elsewhere", func(t *testing.T) []string {
			config := sandboxtest.ReadFile(t, f.SSHFile("config"))
			sandboxtest.WriteFile(t, f.SSHFile("config"), config+"Host "+spare.Address+"\nHostName "+cp1.Address+"\n")
			t.Cleanup(func() { sandboxtest.WriteFile(t, f.SSHFile("config"), config) })
			return nil
		}, []string{"ssh led to cp-1, which is not cp-2"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := f.Quorate(t, append([]string{"apply", "--ssh", "--yes", "-f", inventory}, c.stage(t)...)...)
			said := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
			for _, want := range c.want {
				if result.Code != 1 || !strings.Contains(said, want) {
					t.Errorf("want an error with %q from %v", want, result)
				}
			}
			if len(f.Members(t)) != 1 || spare.ReadFile(t, rig.EtcdDefaults) != settings {
				t.Fatalf("something was changed by %v", result)
			}
		})
	}

	t.Run("a banner, a noexec /tmp and another build are no obstacle", func(t *testing.T) {
		noexec(t, "/tmp")
		spare.WriteFile(t, home+"/.bashrc", `printf 'Welcome\n{"motd": '; echo 'be careful' >&2`+"\n")
		spare.WriteFile(t, "/usr/local/bin/quorate", "#!/bin/sh\necho another build\n")
		sandboxtest.WriteFile(t, f.Home+"/inventory.yaml", sandboxtest.ReadFile(t, inventory)+"ssh: {user: admin, args: [-F, .ssh/config]}\n")

		f.Quorate(t, "apply", "--yes", "-f", inventory).Want(t, 0)

		f.WaitHealthy(t, "cp-1", "cp-2")
		spare.Run(t, "systemctl", "is-enabled", "etcd").Want(t, 0)
	})
	for _, h := range f.Hosts() {
		if left := h.Do(t, "find /tmp /var/tmp "+home+" -name 'quorate.*'"); left != "" || h.Signal("quorate", 0) > 0 {
			t.Errorf("%s still has a quorate running, or the copies %q", h.Name, left)
		}
	}
}
