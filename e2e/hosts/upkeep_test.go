//go:build e2e

package hosts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestUpkeepOnHosts(t *testing.T) {
	// etcd 3.7 ignores such a variable, and exits on such a flag.
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.6.17", Disk: rig.MemoryDisk, Settings: append([]string{"ETCD_EXPERIMENTAL_WARNING_APPLY_DURATION=1s"}, steadyLeader...)})
	inventory, cp2 := f.WriteInventory(t, rig.Inventory{}), f.Host("cp-2")

	t.Run("check upgrade reads each host's flags", func(t *testing.T) {
		// A new cluster begins as 3.5, and each member upgrades its data some seconds later.
		for _, h := range f.Hosts() {
			sandboxtest.Eventually(t, "the data of "+h.Name+" to be upgraded", func() error {
				if version := h.Status(t).StorageVersion; version != "3.6.0" {
					return fmt.Errorf("it is %s", version)
				}
				return nil
			})
		}
		check := []string{"check", "upgrade", "3.7.4", "-f", inventory, "--ssh"}
		f.Quorate(t, check...).Want(t, 0, "Safe")
		cp2.WriteFile(t, rig.EtcdDefaults, cp2.ReadFile(t, rig.EtcdDefaults)+"DAEMON_ARGS=--experimental-initial-corrupt-check\n")
		f.Quorate(t, check...).Want(t, 3, "cp-2 would not start with etcd 3.7.4", "--experimental-initial-corrupt-check")
		f.Quorate(t, check[:5]...).Want(t, 0, "Not checked: whether cp-1, cp-2, cp-3 start with flags", "pass --ssh")
	})

	t.Run("a full disk stops defrag at that member", func(t *testing.T) {
		f.Host("cp-1").Lead(t)
		etcd := cp2.Etcd(t)
		for i := range 256 {
			_, err := etcd.Put(sandboxtest.Context(t), fmt.Sprint("bulk-", i), strings.Repeat("x", 32<<10))
			sandboxtest.Check(t, err)
		}
		// etcd exits if its last batch does not fit.
		sandboxtest.Eventually(t, "the writes to reach the database", func() error {
			if size := cp2.Status(t).DbSizeInUse; size < 8<<20 {
				return fmt.Errorf("it has %d bytes", size)
			}
			return nil
		})
		restore := cp2.LimitDisk(t, "/var/lib/etcd", 4<<20)
		f.Quorate(t, "defrag", "cp-2", "cp-3", "--yes", "-f", inventory).
			Want(t, 1, "not done defragment cp-3").WantStderr(t, "could not defragment cp-2", "no space left")
		restore()
		f.Quorate(t, "defrag", "cp-2", "cp-3", "--yes", "-f", inventory).Want(t, 0)
	})
}
