//go:build e2e

package hosts_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
)

// The other tests mean little unless the hosts and their faults are real.
func TestFleet(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{TLS: true, Spares: 1, Disk: rig.MemoryDisk})
	cp1, cp2, spare := f.Host("cp-1"), f.Host("cp-2"), f.Host("cp-4")
	writer := f.StartWriter(t)

	f.Quorate(t, "status", "-f", f.WriteInventory(t, rig.Inventory{})).Want(t, 0, "cp-3")
	cp1.Quorate(t, "status", "-f", f.WriteInventory(t, rig.Inventory{On: cp1})).Want(t, 0, "cp-3")
	f.Run(t, "ssh", "cp-2", "whoami; sudo -n whoami; systemctl is-active etcd").Want(t, 0, "admin\nroot\nactive\n")
	cp1.Shell(t).Run("ssh -n root@"+cp2.Address+" hostname").Want(t, 0, "cp-2")
	spare.Run(t, "systemctl", "is-active", "etcd").Want(t, 3, "inactive")

	t.Run("power", func(t *testing.T) {
		cp2.WriteFile(t, "/etc/kept", "still here")
		cp2.PowerOff(t)
		cp2.PowerOn(t)
		cp2.Run(t, "cat", "/etc/kept").Want(t, 0, "still here")
		spare.Renumber(t)
		spare.PowerOn(t)
		f.Run(t, "ssh", "cp-4", "echo $SSH_CONNECTION").Want(t, 0, spare.Address)
	})
	t.Run("full disks", func(t *testing.T) {
		for _, dir := range []string{"/tmp", "/var/lib/etcd", "/etc"} {
			restore := spare.LimitDisk(t, dir, 0)
			spare.Run(t, "cp", "/etc/hostname", dir+"/copy").Want(t, 1).WantStderr(t, "No space left")
			restore()
			spare.Run(t, "cp", "/etc/hostname", dir+"/copy").Want(t, 0)
		}
	})
	t.Run("ssh", func(t *testing.T) {
		spare.CutSSH(t)
		f.Run(t, "ssh", "cp-4", "true").Want(t, 255).WantStderr(t, "refused")
		spare.RestoreSSH(t)
		spare.ChangeHostKey(t)
		f.Run(t, "ssh", "cp-4", "true").Want(t, 255).WantStderr(t, "Host key verification failed")
	})
	t.Run("the kernel's settings are out of reach", func(t *testing.T) {
		spare.Run(t, "findmnt", "--noheadings", "--output=OPTIONS", "--target", "/proc/sys/vm/swappiness").Want(t, 0, "ro,")
	})
	wantWhole(t, f, writer)
}
