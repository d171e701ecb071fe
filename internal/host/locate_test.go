package host

import (
	"errors"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

var plainPod = pod("    command:\n    - etcd\n    - --data-dir=/data\n    - --listen-peer-urls=https://192.0.2.1:2380\n    - --initial-advertise-peer-urls=https://192.0.2.1:2380\n")

func TestNoEtcdIsTakenForAnother(t *testing.T) {
	t.Parallel()
	debian := files{vendorUnit: debianUnit, defaults: listening}
	events, elsewhere, shared := cp1, cp1, cp1
	events.Cluster, events.ClientPort = "events", 2381
	elsewhere.Machine, elsewhere.Addresses, elsewhere.Remote = "cp-2", []string{"203.0.113.2"}, true
	shared.PeerURL = "https://192.0.2.1:22380"
	for _, c := range []struct {
		files  files
		target target
		want   string
		noEtcd bool
	}{
		{files{}, cp1, "Set etcd up", true},
		{debian, events, "port 2381. It has only etcd.service (port 2379)", true},
		{debian, shared, "It has only etcd.service", true},
		{debian, elsewhere, "which is not cp-2", false},
		{files{manifest: plainPod, manifest + ".bak": plainPod}, cp1, "etcd.yaml.bak", false},
		{files{manifest: "kind: [", vendorUnit: debianUnit, "/etc/kubernetes/etcd.yaml": plainPod}, cp1, "cannot be read", false},
		{files{manifest: pod("    command: [etcd, --data-dir=/tmp/lost]\n")}, cp1, "no hostPath volume", false},
	} {
		_, err := locate(t.Context(), layouttest.Host(t, c.files), c.target)
		if wantError(t, err, c.want); errors.Is(err, ErrNoEtcd) != c.noEtcd {
			t.Errorf("%v: is ErrNoEtcd: %t", err, !c.noEtcd)
		}
	}
}

func TestMachineBehindNATIsKnownByItsPeerURL(t *testing.T) {
	t.Parallel()
	remote := cp1
	remote.Remote = true
	root := layouttest.Host(t, files{manifest: plainPod, vendorUnit: debianUnit})
	if e := find(t, root, remote); e.kind != membership.StaticPod || e.dataDir != root.Path("/srv/etcd") {
		t.Errorf("got %+v", e)
	}
}

func TestPlatformKeepsItsSettings(t *testing.T) {
	t.Parallel()
	const db = "/data/server/db/etcd"
	root := layouttest.Host(t, files{
		"/usr/local/lib/systemd/system/rke2-server.service": "[Service]\nExecStart=/usr/local/bin/rke2 server\n",
		"/etc/rancher/rke2/config.yaml":                     "data-dir: /data\n",
		db + "/member/wal/0.tmp":                            "",
		db + "/config":                                      "name: cp-1-0a1b2c3d\nadvertise-client-urls: https://192.0.2.1:2379\nlisten-peer-urls: https://192.0.2.1:2380\n",
	})
	e := find(t, root, cp1)
	server := e.supervisor.(platformService).server
	if e.unit != "rke2-server.service" || e.dataDir != root.Path(db) || server.KillAll != "/usr/local/bin/rke2-killall.sh" || server.Env[0] != "RKE2_DATA_DIR=/data" {
		t.Errorf("got %+v", e)
	}
	wantError(t, e.start(t.Context(), joining), "only stops and starts it")
}
