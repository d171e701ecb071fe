//go:build e2e

package hosts_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestPackagedEtcdNeedsNoFlags(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{TLS: true, Disk: rig.MemoryDisk, Settings: []string{"ETCD_STRICT_RECONFIG_CHECK=false"}})
	cp1, cp2, cp3 := f.Host("cp-1"), f.Host("cp-2"), f.Host("cp-3")
	page := manual.Open(t, nil).Commands(manual.EtcdOnHost)
	cp1.Lead(t)
	writer := f.StartWriter(t, cp1)

	cp2.Shell(t).Run(page[0]).Want(t, 0, "Detected etcd host cp-2 from the running etcd", "cp-3")
	cp2.Run(t, "runuser", "-u", rig.SSHUser, "quorate", "status").Want(t, 1).WantStderr(t, "etcd.key: permission denied", "Use sudo")
	cp2.WriteFile(t, "/root/machines.yaml", "apiVersion: quorate/v1\nkind: ControlPlane\nmachines:\n"+
		"  - {name: cp-1, address: "+cp1.Address+"}\n  - {name: cp-2, address: "+cp2.Address+"}\n  - {name: cp-3, address: "+cp3.Address+"}\n")
	cp2.Quorate(t, "plan", "-f", "/root/machines.yaml").Want(t, 0, "Detected etcd")

	cp2.Quorate(t, "inventory").Want(t, 0, "cert: "+rig.EtcdPKI+"/etcd.crt", cp3.Address)

	// What runs counts, and not what the files have come to say.
	defaults := cp2.ReadFile(t, rig.EtcdDefaults)
	cp2.WriteFile(t, rig.EtcdDefaults, "ETCD_NAME=edited\n")
	cp2.Quorate(t, "status").Want(t, 0, "host cp-2")

	// Stopped, it is read from the unit and a drop-in, and its data leads to the others.
	cp2.WriteFile(t, "/etc/etcd/moved.env", defaults+"ETCD_INITIAL_CLUSTER=\n")
	cp2.WriteFile(t, "/etc/systemd/system/etcd.service.d/moved.conf", "[Service]\nEnvironmentFile=\nEnvironmentFile=/etc/etcd/moved.env\n")
	cp2.Do(t, "systemctl daemon-reload; systemctl stop etcd")
	cp2.Quorate(t, "status").Want(t, 2, "Detected etcd host cp-2 from", "etcd.service", "cp-1")
	cp2.Do(t, "systemctl start etcd")
	f.WaitHealthy(t)

	cp3.IssueCert(t, sandbox.CertSpec{ServerOnly: true})
	cp3.Quorate(t, "status").Want(t, 1).WantStderr(t, rig.EtcdPKI+"/etcd.crt: it does not allow client authentication")
	cp3.IssueCert(t, sandbox.CertSpec{})

	cp3.Shell(t).Run(page[1]).Want(t, 0)
	wantWhole(t, f, writer, "cp-1", "cp-2")
	sandboxtest.Eventually(t, "cp-3's etcd to end", func() error { return cp3.Command(t, "sh", "-c", "! systemctl is-active etcd").Run() })
	cp3.Shell(t).Run(page[1]).Want(t, 0, "no member")

	wantPlainLocalhost(t, cp3)
}

// wantPlainLocalhost checks, on a host whose etcd is stopped, that the address which
// etcdctl would use still works, whatever the host's settings are.
func wantPlainLocalhost(t *testing.T, h *rig.Host) {
	h.Do(t, "mv /var/lib/etcd/default /var/lib/etcd/left; : >"+rig.EtcdDefaults+"; systemctl start etcd")
	h.Quorate(t, "status").Want(t, 0, "Detected etcd", h.Name)
	h.Do(t, "chmod 600 "+rig.EtcdDefaults)
	h.Run(t, "runuser", "-u", rig.SSHUser, "quorate", "status").Want(t, 0, h.Name).WantStderr(t, "settings are not used")

	// An inventory of other machines is not mixed up with this host's own cluster.
	h.WriteFile(t, "/root/others.yaml", "apiVersion: quorate/v1\nkind: ControlPlane\nmachines: [{name: other, address: 127.0.0.9}]\n")
	h.Quorate(t, "status", "-f", "/root/others.yaml").Want(t, 1, "127.0.0.9")
}
