//go:build e2e

package hosts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// layOutAsKubespray gives the hosts kubespray's two clusters, units and files in place
// of Debian's. It returns what ansible-inventory would list.
func layOutAsKubespray(t *testing.T, f *rig.Fleet) (listing string) {
	var hosts, vars []string
	for i, h := range f.Hosts() {
		h.Do(t, "systemctl stop etcd; rm -r "+rig.EtcdDataDir)
		hosts, vars = append(hosts, `"`+h.Name+`"`), append(vars, fmt.Sprintf(`%q: {"ip": %q}`, h.Name, h.Address))
		for _, c := range []struct {
			suffix       string
			client, peer int
		}{{"", 2379, 2380}, {"-events", 2383, 2382}} {
			var peers []string
			for j, other := range f.Hosts() {
				peers = append(peers, fmt.Sprintf("etcd%d%s=https://%s:%d", j+1, c.suffix, other.Address, c.peer))
			}
			h.WriteFile(t, "/etc/etcd"+c.suffix+".env", fmt.Sprintf(`ETCD_DATA_DIR=/var/lib/etcd%[1]s
ETCD_NAME=etcd%[2]d%[1]s
ETCD_ADVERTISE_CLIENT_URLS=https://%[3]s:%[4]d
ETCD_LISTEN_CLIENT_URLS=https://%[3]s:%[4]d,https://127.0.0.1:%[4]d
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://%[3]s:%[5]d
ETCD_LISTEN_PEER_URLS=https://%[3]s:%[5]d
ETCD_INITIAL_CLUSTER=%[6]s
ETCD_INITIAL_CLUSTER_STATE=new
ETCD_INITIAL_CLUSTER_TOKEN=k8s_etcd%[1]s
ETCD_STRICT_RECONFIG_CHECK=false
%[7]s
`, c.suffix, i+1, h.Address, c.client, c.peer, strings.Join(peers, ","), strings.Join(rig.TLSSettings(), "\n")))
			h.WriteFile(t, "/etc/systemd/system/etcd"+c.suffix+".service", "[Service]\nType=notify\nUser=root\nEnvironmentFile=/etc/etcd"+c.suffix+".env\n"+
				"ExecStart=/usr/bin/etcd\nNotifyAccess=all\nRestart=always\nRestartSec=10s\n[Install]\nWantedBy=multi-user.target\n")
		}
	}
	for _, h := range f.Hosts() {
		h.Do(t, "systemctl daemon-reload; systemctl start --no-block etcd etcd-events")
	}
	return fmt.Sprintf(`{"etcd": {"hosts": [%s]}, "_meta": {"hostvars": {%s}}}`, strings.Join(hosts, ", "), strings.Join(vars, ", "))
}

func TestKubesprayUnits(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.6.17", TLS: true, Disk: rig.MemoryDisk})
	cp1 := f.Host("cp-1")
	cp1.WriteFile(t, "/root/list.json", layOutAsKubespray(t, f))
	quorate := func(args ...string) sandboxtest.Result {
		return cp1.Quorate(t, append(args, "-f", "/root/list.json")...)
	}
	cp1.Quorate(t, "wait").Want(t, 0)
	writer := f.StartWriter(t, cp1)

	cp1.Quorate(t, "restart", "etcd2", "--ssh", "--yes", "--hold=1s").Want(t, 0)
	quorate("replace", "cp-3", "--ssh", "--yes").Want(t, 0)
	quorate("status").Want(t, 0, "cp-3-events")
	sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))

	for _, name := range []string{"cp-2", "cp-3"} {
		f.Host(name).Do(t, "systemctl stop etcd etcd-events; rm -r /var/lib/etcd/member /var/lib/etcd-events/member")
	}
	quorate("rebuild", "--ssh", "--yes").Want(t, 0)
	quorate("status").Want(t, 0, "cp-2-events")
	f.WantEqualData(t)
}
