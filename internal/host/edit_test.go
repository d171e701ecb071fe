package host

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

type files = layouttest.Files

const (
	vendorUnit = "/lib/systemd/system/etcd.service"
	localUnit  = "/etc/systemd/system/etcd.service"
	defaults   = "/etc/default/etcd"
	manifest   = "/etc/kubernetes/manifests/etcd.yaml"

	debianUnit = "[Service]\nEnvironment=DAEMON_ARGS=\nEnvironment=ETCD_NAME=%H\nEnvironment=ETCD_DATA_DIR=/var/lib/etcd/default\n" +
		"EnvironmentFile=-/etc/default/%p\nUser=etcd\nExecStart=/usr/bin/etcd $DAEMON_ARGS\n"
	listening = "ETCD_LISTEN_PEER_URLS=https://192.0.2.1:2380\nETCD_LISTEN_CLIENT_URLS=https://192.0.2.1:2379,https://127.0.0.1:2379\n" +
		"ETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.1:2380\n"
	listenFlags = "--listen-peer-urls=https://192.0.2.1:2380 --initial-advertise-peer-urls https://192.0.2.1:2380"
)

var (
	cp1     = target{Machine: "cp-1", Cluster: "main", Addresses: []string{"192.0.2.1"}, ClientPort: 2379}
	joining = &membership.Settings{
		Name: "cp-1", InitialCluster: "cp-1=https://192.0.2.1:2380,cp-2=https://[2001:db8::2]:2380",
		InitialAdvertisePeerURLs: "https://192.0.2.1:2380", AdvertiseClientURLs: "https://192.0.2.1:2379",
	}
)

func find(t *testing.T, root layout.Root, target target) *instance {
	t.Helper()
	e, err := locate(t.Context(), root, target)
	st.Check(t, err)
	return e
}

// pod is a manifest whose container has these further lines.
func pod(lines string) string {
	return "kind: Pod\nmetadata: {name: etcd}\nspec:\n  volumes: [{name: data, hostPath: {path: /srv/etcd}}]\n" +
		"  containers:\n  - name: etcd\n    volumeMounts: [{name: data, mountPath: /data}]\n" + lines
}

func TestSettingsGoWhereEtcdReadsThem(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files   files
		changed []string
	}{
		"Debian": {files{vendorUnit: debianUnit, defaults: "# mine\n" + listening + "ETCD_INITIAL_CLUSTER_STATE=new\n"}, []string{defaults}},
		"Debian's DAEMON_ARGS": {
			files{vendorUnit: debianUnit, defaults: "# --name old\nDAEMON_ARGS=\"" + listenFlags + " \\\n --initial-cluster-state new --initial-cluster-token=t\"\n"},
			[]string{defaults},
		},
		"kubespray": {
			files{localUnit: "[Service]\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\n", "/etc/etcd.env": "ETCD_DATA_DIR=/var/lib/etcd\r\nETCD_NAME=etcd1\r\n" + listening},
			[]string{"/etc/etcd.env"},
		},
		"two environment files": {
			files{localUnit: "[Service]\nEnvironmentFile=/a\nEnvironmentFile=-/b\nExecStart=etcd\n", "/a": listening + "ETCD_NAME=old\n"},
			[]string{"/a", "/b"},
		},
		"a wildcard": {
			files{localUnit: "[Service]\nEnvironmentFile=/etc/etcd/*.env\nExecStart=etcd\n", "/etc/etcd/a.env": listening, "/etc/etcd/b.env": "ETCD_NAME=old\n"},
			[]string{"/etc/etcd/b.env"},
		},
		"flags": {
			files{localUnit: "[Service]\nExecStart=/bin/etcd \\\n  --name \"old\" \\\n# --name=older\n  --initial-cluster \\\n    old=https://192.0.2.1:2380 \\\n  '--initial-cluster-state=new' " + listenFlags + "\n"},
			[]string{localUnit, localUnit + ".d/zz-quorate.conf"},
		},
		"flags in a drop-in": {
			files{vendorUnit: debianUnit, localUnit + ".d/a.conf": "[Service]\nExecStart=\nExecStart=/usr/bin/etcd --initial-cluster-state=new " + listenFlags + "\n"},
			[]string{defaults, localUnit + ".d/a.conf"},
		},
		"Red Hat's flags from variables": {
			files{
				vendorUnit:            "[Service]\nWorkingDirectory=/var/lib/etcd/\nEnvironmentFile=-/etc/etcd/etcd.conf\n" + `ExecStart=/bin/bash -c "GOMAXPROCS=$(nproc) /usr/bin/etcd --name=\"${ETCD_NAME}\""` + "\n",
				"/etc/etcd/etcd.conf": "ETCD_NAME=\"default\"\n" + listening,
			},
			[]string{"/etc/etcd/etcd.conf"},
		},
		"a configuration file": {
			files{
				vendorUnit: debianUnit, defaults: "ETCD_NAME=ignored\nDAEMON_ARGS=--config-file /etc/etcd.yml\n",
				"/etc/etcd.yml": "# mine\nname: old\nlisten-peer-urls: https://0.0.0.0:2380\ninitial-advertise-peer-urls: https://192.0.2.1:2380\n",
			},
			[]string{"/etc/etcd.yml"},
		},
		"kubeadm": {files{manifest: st.ReadFile(t, "testdata/etcd.yaml")}, []string{manifest}},
		"a Pod's arguments and variables": {
			files{manifest: pod("    command: [etcd]\n    args:\n      - --name # mine\n      - 'old'\n      - \"--data-dir=/data\"\n" +
				"    env:\n    - {name: ETCD_INITIAL_CLUSTER_STATE, value: new}\n    - {name: ETCD_LISTEN_PEER_URLS, value: \"https://0.0.0.0:2380\"}\n" +
				"    - name: ETCD_INITIAL_ADVERTISE_PEER_URLS\n      value: https://192.0.2.1:2380\n")},
			[]string{manifest},
		},
		"a Pod in JSON": {
			files{manifest: `{"kind": "Pod", "metadata": {"name": "etcd"}, "spec": {"volumes": [{"name": "d", "hostPath": {"path": "/é"}}],` + "\n" +
				`"containers": [{"name": "etcd", "volumeMounts": [{"name": "d", "mountPath": "/é"}], "command": ["etcd", "--data-dir=/é", "--listen-peer-urls=https://0.0.0.0:2380", "--name=old"]}]}}`},
			[]string{manifest},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := layouttest.Host(t, c.files)
			before := find(t, root, cp1)
			st.Check(t, before.checkSettable())
			changes := before.changes(joining)
			st.Check(t, before.set(changes))

			want := maps.Clone(before.settings)
			for _, s := range slices.Concat(changes, joining.List()) {
				want[s.Flag] = s.Value
			}
			for _, kept := range glob(t, root, "/etc/kubernetes/manifests/*.before-*") { // a real edit is made outside that folder
				st.Check(t, os.Rename(kept, root.Path("/kept")))
			}
			after := find(t, root, cp1)
			if diff := cmp.Diff(want, after.settings); diff != "" || after.dataDir != before.dataDir || len(after.changes(joining)) > 0 {
				t.Errorf("the data directory is %s, and was %s. Settings (-want +got):\n%s", after.dataDir, before.dataDir, diff)
			}
			for file, old := range c.files {
				wantEdit(t, root, file, old, slices.Contains(c.changed, file))
			}
			for _, file := range c.changed {
				if !root.Has(file) {
					t.Errorf("%s was not written", file)
				}
			}
		})
	}
}

func glob(t *testing.T, root layout.Root, pattern string) []string {
	t.Helper()
	found, err := filepath.Glob(string(root) + pattern)
	st.Check(t, err)
	return found
}

// wantEdit requires a file to be as it was, or else to have a copy and all of its comments.
func wantEdit(t *testing.T, root layout.Root, file, old string, changed bool) {
	t.Helper()
	now, kept := st.ReadFile(t, root.Path(file)), append(glob(t, root, file+".before-quorate-*"), glob(t, root, "/kept")...)
	if (now != old) != changed || changed && (len(kept) != 1 || st.ReadFile(t, kept[0]) != old) {
		t.Errorf("%s has the copies %q, and is now:\n%s", file, kept, now)
	}
	for line := range strings.Lines(old) {
		if strings.Contains(line, "#") && !strings.Contains(now, line) {
			t.Errorf("%s has lost %q", file, line)
		}
	}
}

func TestNewAddressMovesTheListeners(t *testing.T) {
	t.Parallel()
	root := layouttest.Host(t, files{vendorUnit: debianUnit, defaults: listening})
	e := find(t, root, cp1)
	st.Check(t, e.set(e.changes(&membership.Settings{Name: "cp-1", InitialAdvertisePeerURLs: "https://192.0.2.21:2380"})))
	got := find(t, root, cp1).settings
	if got["listen-peer-urls"] != "https://192.0.2.21:2380" || got["listen-client-urls"] != "https://192.0.2.21:2379,https://127.0.0.1:2379" {
		t.Errorf("got %v", got)
	}
}

func TestWhatCannotBeEditedShowsBeforehand(t *testing.T) {
	t.Parallel()
	for want, files := range map[string]files{
		"only on localhost":  {vendorUnit: debianUnit},
		"sets discovery-srv": {vendorUnit: debianUnit, defaults: listening + "ETCD_DISCOVERY_SRV=example.org\n"},
		"not for etcd@main.service alone": {
			"/etc/systemd/system/etcd@.service":                             "[Service]\nExecStart=etcd --name=%i " + listenFlags + "\n",
			"/etc/systemd/system/multi-user.target.wants/etcd@main.service": "",
		},
		"line by line": {localUnit: "[Service]\nExecStart=etcd --config-file=/c\n", "/c": `{"name": "old", "listen-peer-urls": "https://0.0.0.0:2380"}`},
		"its own item": {manifest: pod("    command: [sh, -c, 'exec etcd --data-dir=/data " + listenFlags + "']\n")},
	} {
		wantError(t, find(t, layouttest.Host(t, files), cp1).checkSettable(), want)
	}

	e := find(t, layouttest.Host(t, files{vendorUnit: debianUnit, defaults: listening}), cp1)
	wantError(t, e.set(e.changes(&membership.Settings{Name: "a b\n%i"})), `name would be "a b\n%i"`)
}

// instances is two clusters as in examples/systemd-over-ssh, beside Debian's unused unit.
func instances() files {
	all := files{vendorUnit: debianUnit, "/etc/systemd/system/etcd@.service": "[Service]\nEnvironment=ETCD_DATA_DIR=/var/lib/etcd/%i\n" +
		"EnvironmentFile=/etc/etcd/%i.env\nEnvironmentFile=/etc/etcd/common.env\nExecStart=etcd\n", "/etc/etcd/common.env": "ETCD_LOG_LEVEL=warn\n"}
	for name, port := range map[string]int{"main": 2379, "events": 2381} {
		all["/etc/systemd/system/multi-user.target.wants/etcd@"+name+".service"] = ""
		all["/etc/etcd/"+name+".env"] = strings.NewReplacer("2379", fmt.Sprint(port), "2380", fmt.Sprint(port+1)).Replace(listening)
	}
	return all
}

func TestOtherClustersAreLeftAlone(t *testing.T) {
	t.Parallel()
	root, events := layouttest.Host(t, instances()), cp1
	events.Cluster, events.ClientPort = "events", 2381
	e, before := find(t, root, cp1), find(t, root, events)
	if e.unit != "etcd@main.service" || before.dataDir != root.Path("/var/lib/etcd/events") {
		t.Fatalf("main is %s, and events is in %s", e.unit, before.dataDir)
	}
	st.Check(t, e.set(e.changes(joining)))
	if left := find(t, root, cp1).changes(joining); len(left) > 0 {
		t.Errorf("%v were not set", left)
	}
	if diff := cmp.Diff(before.settings, find(t, root, events).settings); diff != "" {
		t.Errorf("events has changed:\n%s", diff)
	}
}
