//go:build e2e

package hosts_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Each layout starts with settings that would create a cluster of one, so a replacement
// joins only if they were changed where that etcd reads them.
func TestHostLayoutsUnderSystemd(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Disk: rig.MemoryDisk, Settings: []string{"ETCD_STRICT_RECONFIG_CHECK=false"}})
	h, inventory := f.Host("cp-3"), f.WriteInventory(t, rig.Inventory{})
	f.Host("cp-1").Lead(t)
	writer := f.StartWriter(t, f.Host("cp-1"))
	settings := func(format, more string) string {
		var text string
		for _, s := range [][2]string{
			{"name", "cp-3"}, {"initial-cluster", "cp-3=" + h.PeerURL()}, {"initial-cluster-state", "new"},
			{"listen-peer-urls", h.PeerURL()}, {"initial-advertise-peer-urls", h.PeerURL()},
			{"listen-client-urls", h.ClientURL()}, {"advertise-client-urls", h.ClientURL()},
		} {
			text += fmt.Sprintf(format, s[0], s[1])
		}
		return text + more
	}
	// use restarts the member with other settings. The script may move its data.
	use := func(t *testing.T, command, script string) {
		h.WriteFile(t, rig.EtcdDefaults, "")
		h.WriteFile(t, "/etc/systemd/system/etcd.service", "[Service]\nType=notify\nUser=etcd\nExecStart=/usr/bin/etcd "+command+"\n")
		h.Do(t, "systemctl stop etcd; rm -rf /etc/systemd/system/etcd.service.d; "+script+"; systemctl daemon-reload; systemctl reset-failed; systemctl start etcd")
		f.WaitHealthy(t)
	}
	replace := func(t *testing.T, run func(...string) sandboxtest.Result, patterns ...string) {
		old := h.Status(t).Header.MemberId
		result := run("replace", "cp-3", "--yes").Want(t, 0)
		if f.WaitHealthy(t); h.Status(t).Header.MemberId == old {
			t.Fatal("the member is the same")
		}
		for _, pattern := range patterns {
			if found := h.Glob(t, pattern); len(found) != 1 || !strings.Contains(result.Stdout+result.Stderr, found[0]) {
				t.Errorf("%s matches %q, want one that is named by %v", pattern, found, result)
			}
		}
	}
	overSSH := func(t *testing.T) func(...string) sandboxtest.Result {
		return func(args ...string) sandboxtest.Result {
			return f.Quorate(t, append(args, "--ssh-user", "root", "-f", inventory)...)
		}
	}

	t.Run("flags, with the data directory a mount point", func(t *testing.T) {
		use(t, settings("--%s %s \\\n  ", "--data-dir=/var/lib/etcd"), "mv "+rig.EtcdDataDir+"/member /var/lib/etcd/")
		replace(t, overSSH(t), "/var/lib/etcd/data.before-quorate-*")
	})
	t.Run("a configuration file with a wal-dir, by a user on the machine", func(t *testing.T) {
		h.WriteFile(t, "/etc/etcd.yml", settings("%s: %s\n", "data-dir: /srv/link\nwal-dir: /srv/fast/wal\n"))
		use(t, "--config-file /etc/etcd.yml",
			"install -d -o etcd -m 700 /srv/fast /srv/data; ln -s data /srv/link; mv /var/lib/etcd/member/wal /srv/fast; mv /var/lib/etcd/member /srv/data")
		h.WriteFile(t, "/srv/inventory.yaml", sandboxtest.ReadFile(t, inventory))
		replace(t, func(args ...string) sandboxtest.Result {
			return h.Run(t, "setpriv", append([]string{"--reuid", rig.SSHUser, "--regid", rig.SSHUser, "--init-groups", "quorate", "-f", "/srv/inventory.yaml"}, args...)...)
		}, "/srv/data.before-quorate-*", "/srv/fast/wal.before-quorate-*")
	})
	t.Run("settings that have drifted from the running etcd", func(t *testing.T) {
		use(t, settings("--%s=%s ", "--data-dir=/srv/data --wal-dir=/srv/fast/wal"), "true")
		h.EditFile(t, "/etc/systemd/system/etcd.service", "/srv/data", "/srv/other")
		overSSH(t)("restart", "cp-3", "--yes").Want(t, 1).WantStderr(t, "/srv/other")
	})
	wantWhole(t, f, writer)
}

// RKE2 itself is not installed. Its contract is: etcd outlives the service, and a script ends it.
func TestHostRestartsAPlatformService(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Members: 1})
	h := f.Host("cp-1")
	const db = "/var/lib/rancher/rke2/server/db/etcd"
	h.Do(t, "systemctl disable --now etcd; rm "+rig.EtcdDefaults+"; mkdir -p "+db+"; mv "+rig.EtcdDataDir+"/member "+db)
	h.WriteFile(t, db+"/config", fmt.Sprintf("name: cp-1\ndata-dir: %s\nlisten-peer-urls: %s\nlisten-client-urls: %s\nadvertise-client-urls: %[3]s\n", db, h.PeerURL(), h.ClientURL()))
	h.WriteFile(t, "/usr/local/bin/rke2", "#!/bin/sh\netcd --config-file "+db+"/config &\necho $! >>/run/etcd.pids\nexec sleep infinity\n")
	h.WriteFile(t, "/usr/local/bin/rke2-killall.sh", "#!/bin/sh\nkill $(tail -n 1 /run/etcd.pids)\n")
	h.WriteFile(t, "/etc/systemd/system/rke2-server.service", "[Service]\nKillMode=process\nExecStart=/usr/local/bin/rke2 server\n")
	h.Do(t, "systemctl daemon-reload; systemctl start rke2-server")
	f.WaitHealthy(t)
	restart := []string{"restart", "--ssh", "--yes", "--allow-downtime", "--hold=1s", "-f", f.WriteInventory(t, rig.Inventory{})}

	f.Quorate(t, restart...).Want(t, 0)

	f.WaitHealthy(t)
	if starts := strings.Fields(h.Do(t, "cat /run/etcd.pids")); len(starts) != 2 || h.Signal("etcd", 0) != 1 {
		t.Errorf("etcd was started as %q, and %d run", starts, h.Signal("etcd", 0))
	}

	t.Run("the machine falls silent in the middle of a request", func(t *testing.T) {
		h.WriteFile(t, "/usr/local/bin/rke2-killall.sh", "#!/bin/sh\ntouch /root/begun\nexec sleep infinity\n")
		run := f.StartQuorate(t, restart...)
		sandboxtest.Eventually(t, "the request to begin", func() error { _, err := os.Stat(h.Path("/root/begun")); return err })
		h.PowerOff(t)
		run.Wait().Want(t, 1).WantStderr(t, "the connection ended")
	})
}

func TestHostExampleHooks(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Settings: []string{"ETCD_STRICT_RECONFIG_CHECK=false"}})
	f.Run(t, "cp", "-r", sandboxtest.Root(t)+"/examples/hooks-without-systemd", "example").Want(t, 0)
	inventory := f.Home + "/example/inventory.yaml"
	text := sandboxtest.ReadFile(t, inventory)
	for i, h := range f.Hosts() {
		text = strings.Replace(text, fmt.Sprintf("192.0.2.%d}", i+1), h.Address+"}", 1)
	}
	sandboxtest.WriteFile(t, inventory, text)
	f.Host("cp-1").Lead(t)
	h, writer := f.Host("cp-3"), f.StartWriter(t, f.Host("cp-1"))
	old := h.Status(t).Header.MemberId
	h.Do(t, "systemctl mask --now etcd")

	f.Quorate(t, "restart", "cp-3", "--yes", "--hold=1s", "-f", inventory).Want(t, 0)
	if f.WaitHealthy(t); h.Status(t).Header.MemberId != old {
		t.Fatal("a restart gave another member")
	}
	f.Quorate(t, "replace", "cp-3", "--yes", "-f", inventory).Want(t, 0).WantStderr(t, rig.EtcdDataDir+".before-quorate-")
	if f.WaitHealthy(t); h.Status(t).Header.MemberId == old {
		t.Fatal("the member is the same")
	}
	wantWhole(t, f, writer)
}
