package platform_test

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func stepsText(g platform.Guide, r layout.Recovered, env map[string]string) (text string) {
	for _, step := range g.Steps(r, func(name string) string { return env[name] }) {
		text += step.String() + "\n"
	}
	return text
}

func TestStepsFitTheHostsService(t *testing.T) {
	const (
		unit   = "/lib/systemd/system/etcd.service"
		debian = "[Service]\nEnvironment=DAEMON_ARGS=\nEnvironment=ETCD_NAME=%H\nEnvironment=ETCD_DATA_DIR=/var/lib/etcd/default\n" +
			"EnvironmentFile=-/etc/default/%p\nUser=etcd\n#ExecStart=/bin/false\nExecStart=/usr/bin/etcd $DAEMON_ARGS\n"
		peer = "ETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.1:2380\n"
	)
	for name, tc := range map[string]struct {
		files layouttest.Files
		want  []string
		never string
	}{
		"Debian": {
			layouttest.Files{unit: debian, "/etc/default/etcd": peer, "/etc/hostname": "cp-1\n", "/etc/passwd": "etcd:x:104:110::/:/bin/false\n"},
			[]string{"systemctl stop etcd", "mv /new/member ROOT/var/lib/etcd/default/", "chown -R 104:110 ROOT/var/lib/etcd/default", "systemctl start etcd"}, "settings",
		},
		"Debian at a new address": {
			layouttest.Files{unit: debian, "/etc/default/etcd": "DAEMON_ARGS='--name old'\nETCD_FORCE_NEW_CLUSTER=true\n" +
				"ETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.7:2380\nETCD_LISTEN_CLIENT_URLS=https://192.0.2.7:2379,https://127.0.0.1:2379\n"},
			[]string{"`--name=cp-1`", "cp -p ROOT/etc/default/etcd ", "ETCD_FORCE_NEW_CLUSTER=false", "ETCD_LISTEN_PEER_URLS=https://192.0.2.1:2380",
				"ETCD_LISTEN_CLIENT_URLS=https://192.0.2.1:2379,https://127.0.0.1:2379 >>ROOT/etc/default/etcd"}, "ETCD_NAME",
		},
		"RHEL, with a log apart": {
			layouttest.Files{
				unit: "[Service]\nWorkingDirectory=/var/lib/etcd/\nEnvironmentFile=-/etc/etcd/etcd.conf\n" +
					`ExecStart=/bin/bash -c "GOMAXPROCS=$(nproc) /usr/bin/etcd --name=\"${ETCD_NAME}\" --wal-dir=\"${LOG}\""`,
				"/etc/etcd/etcd.conf": peer + "ETCD_NAME=\"cp-1\"\nLOG=/log\n",
			},
			[]string{"mv /new/member ROOT/var/lib/etcd/cp-1.etcd/", "wal/*.wal ROOT/log/"}, "chown",
		},
		"a drop-in with a configuration file": {
			layouttest.Files{
				unit: debian, "/etc/systemd/system/etcd.service.d/a.conf": "[Service]\nExecStart=\nExecStart=/usr/bin/etcd \\\n# ours\n --config-file /etc/e.yml\n",
				"/etc/e.yml": "name: old\ndata-dir: /srv/e\ninitial-advertise-peer-urls: https://192.0.2.1:2380\n",
			},
			[]string{"mv /new/member ROOT/srv/e/", "In ROOT/etc/e.yml, set `name: cp-1`"}, "ETCD_",
		},
		"two clusters beside an API server": {
			layouttest.Files{
				"/etc/kubernetes/manifests/kube-apiserver.yaml": "", "/etc/systemd/system/etcd-backup.service": "[Service]\nExecStart=/usr/bin/etcd-backup\n",
				"/etc/systemd/system/etcd@.service":                             "[Service]\nEnvironmentFile=/etc/%i.env\nExecStart=/usr/bin/etcd --data-dir /srv/%i\n",
				"/etc/systemd/system/multi-user.target.wants/etcd@main.service": "", "/etc/systemd/system/multi-user.target.wants/etcd@events.service": "",
				"/etc/main.env": peer, "/etc/events.env": strings.Replace(peer, "2380", "2382", 1),
			},
			[]string{"systemctl stop etcd@main", "mv /new/member ROOT/srv/main/"}, "events",
		},
		"only another cluster's service": {
			layouttest.Files{unit: debian, "/etc/default/etcd": strings.Replace(peer, "2380", "2382", 1)},
			[]string{"etcd --name cp-1 --data-dir /new"}, "mv ",
		},
		"a settings file and no unit": {
			layouttest.Files{"/etc/etcd.env": peer + "ETCD_NAME=cp-1\nETCD_DATA_DIR=/srv/e\n"},
			[]string{"mv /new/member ROOT/srv/e/"}, "--name",
		},
	} {
		root := string(layouttest.Host(t, tc.files))
		guide, err := platform.NewGuide("", root)
		if err != nil || guide.Unread != nil {
			t.Fatal(name, err, guide.Unread)
		}
		text := strings.ReplaceAll(stepsText(guide, layout.Recovered{Out: "/new", Name: "cp-1", PeerURLs: []string{"https://192.0.2.1:2380"}}, nil), root, "ROOT")
		rest := text
		for _, phrase := range tc.want {
			var found bool
			if _, rest, found = strings.Cut(rest, phrase); !found || strings.Contains(text, tc.never) {
				t.Errorf("%s: want %q in its turn, and never %q:\n%s", name, phrase, tc.never, text)
				break
			}
		}
	}
}

func TestStepsAvoidTheShellsVariables(t *testing.T) {
	r := layout.Recovered{Out: "/new", Name: "cp-1", PeerURLs: []string{"http://cp-1.example.org:2380"}}
	text := stepsText(platform.Guide{}, r, map[string]string{"ETCD_NAME": "cp-1", "ETCD_WAL_DIR": "/old", "ETCD_KEY_FILE": "/key"})
	if !strings.Contains(text, "env -u ETCD_NAME -u ETCD_WAL_DIR etcd --name cp-1") || !strings.Contains(text, "--listen-peer-urls http://0.0.0.0:2380") {
		t.Error(text)
	}
}

func TestDataRecoveredInPlaceStays(t *testing.T) {
	root := layouttest.Host(t, layouttest.Files{"/var/lib/etcd/member/snap/db": ""})
	if commands := (layout.Recovered{Out: root.Path("/var/lib/etcd")}).Swap(root, "/var/lib/etcd", ""); len(commands) > 0 {
		t.Errorf("got %q", commands)
	}
}
