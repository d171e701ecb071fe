//go:build e2e

package hosts_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestBackupTimer(t *testing.T) {
	h := startFleet(t, rig.FleetOptions{Members: 1}).Host("cp-1")
	for _, unit := range []string{"quorate-backup.service", "quorate-backup.timer"} {
		h.WriteFile(t, "/etc/systemd/system/"+unit, st.ReadFile(t, filepath.Join(st.Root(t), "deploy", "systemd", unit)))
		if r := h.Run(t, "systemd-analyze", "verify", "--man=no", unit).Want(t, 0); strings.Contains(r.Stderr, "quorate") {
			t.Error(r)
		}
	}
	key, err := age.GenerateX25519Identity()
	st.Check(t, err)
	h.WriteFile(t, "/etc/quorate/recipients.txt", key.Recipient().String())
	h.WriteFile(t, "/root/key.txt", key.String())
	h.Do(t, "etcdctl put owner main")
	newest := func() string { return strings.Join(h.Glob(t, "/var/backups/etcd/*.age"), " ") }

	h.Do(t, strings.Join(manual.Open(t, nil).Commands(manual.BackupSystemd), "\n"))
	h.Run(t, "systemctl", "list-timers").Want(t, 0, "quorate-backup.timer")
	h.Quorate(t, "backup", "verify", "/var/backups/etcd", "--identity", "/root/key.txt").Want(t, 0, ".db.age: revision 2")
	first := newest()

	// The same timer, sooner.
	h.WriteFile(t, "/etc/systemd/system/quorate-backup.timer.d/soon.conf", "[Timer]\nOnActiveSec=1\nRandomizedDelaySec=0\nAccuracySec=1\n")
	h.Do(t, "echo KEEP=1 >>/etc/default/quorate-backup; systemctl daemon-reload; systemctl restart quorate-backup.timer")
	st.Eventually(t, "the timer to replace the backup", func() error {
		if now := newest(); strings.Contains(now, first) {
			return fmt.Errorf("there is %s", now)
		}
		return nil
	})
	h.Quorate(t, "backup", "list", "/var/backups/etcd", "--max-age", "7h").Want(t, 0)

	h.Do(t, "systemctl stop quorate-backup.timer quorate-backup.service etcd")
	h.Run(t, "systemctl", "start", "quorate-backup.service").Want(t, 1)
}
