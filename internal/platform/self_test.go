package platform_test

import (
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func TestOwnMember(t *testing.T) {
	const peer = "https://192.0.2.1:2380"
	const stale = "ETCD_NAME=old\nETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.9:2380"
	for name, tc := range map[string]struct {
		files   layouttest.Files
		unknown bool
	}{
		"a platform's files": {files: layouttest.Files{manifestPath: manifest("cp-1", "https://192.0.2.1:2379", peer), "/etc/default/etcd": stale}},
		"a running etcd": {files: layouttest.Files{
			"/proc/7/comm": "etcd\n", "/proc/7/cmdline": "etcd\x00--name\x00cp-1\x00", "/proc/7/environ": "ETCD_INITIAL_ADVERTISE_PEER_URLS=" + peer + "\x00",
			"/proc/8/comm": "etcdctl\n", "/etc/default/etcd": stale,
		}},
		"its configuration file": {files: layouttest.Files{
			"/proc/7/comm": "etcd\n", "/proc/7/cmdline": "etcd\x00--name=ignored\x00--config-file=/srv/c\x00", "/proc/7/environ": "",
			"/srv/c": "name: cp-1\ninitial-advertise-peer-urls: " + peer,
		}},
		"an environment file": {files: layouttest.Files{
			"/etc/default/etcd":   "# ETCD_NAME=\"default\"\n",
			"/etc/etcd/etcd.conf": "#[Member]\r\nexport ETCD_NAME=\"cp-1\" # ours\r\nETCD_INITIAL_ADVERTISE_PEER_URLS = '" + peer + "'\r\n",
		}},
		"two running": {unknown: true, files: layouttest.Files{
			"/proc/7/comm": "etcd\n", "/proc/7/cmdline": "etcd\x00--name=cp-1\x00", "/proc/7/environ": "",
			"/proc/8/comm": "etcd\n", "/proc/8/cmdline": "etcd\x00--listen-client-urls=http://127.0.0.1:2383\x00", "/proc/8/environ": "", "/etc/default/etcd": stale,
		}},
		"no etcd there": {unknown: true},
	} {
		self, source, err := platform.OwnMember(string(layouttest.Host(t, tc.files)))
		found := self.Name == "cp-1" && slices.Equal(self.PeerURLs, []string{peer}) && source != ""
		if err != nil || self.Known() == tc.unknown || found == tc.unknown {
			t.Errorf("%s: got %+v from %q, %v", name, self, source, err)
		}
	}
}
