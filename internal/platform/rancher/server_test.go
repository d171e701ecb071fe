package rancher

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

const (
	k3sUnit   = "/etc/systemd/system/k3s.service"
	k3sConfig = "/etc/rancher/k3s/config.yaml"
	k3sData   = "/var/lib/rancher/k3s"
)

// installed is a unit in the form that k3s's installer gives it.
func installed(args ...string) string {
	text := "[Service]\nEnvironmentFile=-/etc/default/%N\nEnvironmentFile=-" + k3sUnit + ".env\nExecStart=/usr/local/bin/k3s \\\n    server \\\n"
	for _, arg := range args {
		text += "\t'" + arg + "' \\\n"
	}
	return text + "\n"
}

// withMember adds a member's files in dataDir.
func withMember(dataDir string, files layouttest.Files) layouttest.Files {
	etcd := dataDir + "/server/db/etcd/"
	all := layouttest.Files{etcd + "name": "cp-2-4e5f6a7b", etcd + "config": etcdConfig, etcd + "member/wal/0.wal": ""}
	maps.Copy(all, files)
	return all
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
	if strings.Contains(text, "hush") {
		t.Errorf("a secret is shown:\n%s", text)
	}
}

func TestDataDirIsFoundWhereverItIsSet(t *testing.T) {
	for name, files := range map[string]layouttest.Files{
		"a repeated key":        {k3sConfig: "data-dir: /old\ntls-san: a\ntls-san: b\n\"data-dir\": /data"},
		"the first document":    {k3sConfig: "data-dir: /data\n---\ndata-dir: /old"},
		"an appended key":       {k3sConfig: "data-dir: /old", k3sConfig + ".d/a.yml": "data-dir+: [/data]"},
		"an alias":              {k3sConfig: "x: &dir /data\nd: *dir"},
		"the unit":              {k3sUnit: installed("--data-dir", "/data"), k3sConfig: "data-dir: /old"},
		"its short flag":        {k3sUnit: installed("--cluster-init", "-d=/data")},
		"a comment within it":   {k3sUnit: "[Service]\nExecStart=k3s server \\\n# -d /old\n  -d /data"},
		"a shell":               {k3sUnit: "[Service]\nExecStart=/bin/sh -c 'exec k3s server -d /data'"},
		"a relative path":       {k3sUnit: installed("-d", "data")},
		"a drop-in":             {k3sUnit: installed("-d", "/old"), k3sUnit + ".d/override.conf": "[Service]\nExecStart=\nExecStart=k3s server -d /data"},
		"a vendor's unit":       {"/usr/lib/systemd/system/k3s.service": installed(), k3sUnit + ".d/a.conf": "[Service]\nEnvironment=A=b \"K3S_DATA_DIR=/data\""},
		"a hidden unit":         {"/usr/lib/systemd/system/k3s.service": installed("-d", "/old"), k3sUnit: installed("-d", "/data")},
		"a named unit":          {"/etc/systemd/system/k3s-b.service": installed(), "/etc/default/k3s-b": "K3S_DATA_DIR=/data"},
		"a unit by an agent's":  {"/etc/systemd/system/k3s-agent.service": "[Service]\nExecStart=k3s agent -d /old", k3sUnit: installed("-d", "/data")},
		"the last variable":     {k3sUnit: installed(), "/etc/default/k3s": "K3S_DATA_DIR=/old", k3sUnit + ".env": "K3S_DATA_DIR='/data'\n#K3S_DATA_DIR=/old"},
		"a file over variables": {k3sUnit: installed(), k3sUnit + ".env": "K3S_DATA_DIR=/old", k3sConfig: "data-dir: /data"},
		"flags in a variable":   {k3sUnit: "[Service]\nEnvironmentFile=/e\nExecStart=k3s server $ARGS", "/e": "DIR=x\nARGS=\"--debug \\\n -d /data\""},
		"a moved config":        {k3sUnit: installed("--config", "/c.yaml"), "/c.yaml.d/1.yaml": "data-dir: /data", k3sConfig: "data-dir: /old"},
		"its variable":          {k3sUnit: installed("-c", k3sConfig), k3sUnit + ".env": "K3S_CONFIG_FILE=/c", "/c": "data-dir: /data", k3sConfig: "d: /old"},
	} {
		t.Run(name, func(t *testing.T) {
			// What an earlier installation left must not mislead.
			root := layouttest.Host(t, withMember("/data", withMember("/old", withMember(k3sData, files))))
			l, err := K3s.ReadHost(root)
			if err != nil || K3s.Detect(root) != "/data/server/db/etcd" || l.Clusters[0].Credentials.CA != "/data/server/tls/etcd/server-ca.crt" || l.Findings != nil {
				t.Errorf("detected by %q: %+v, %v", K3s.Detect(root), l, err)
			}
		})
	}
}

func TestOwnEnvironmentCountsOnlyWithoutAUnit(t *testing.T) {
	t.Setenv("K3S_DATA_DIR", "/data")
	for want, files := range map[string]layouttest.Files{"/data": nil, k3sData: {k3sUnit: installed()}} {
		if got := K3s.Detect(layouttest.Host(t, withMember("/data", withMember(k3sData, files)))); got != want+"/server/db/etcd" {
			t.Errorf("detected by %q, want one in %s", got, want)
		}
	}
}

func TestSettingsThatCannotBeReadAreNamed(t *testing.T) {
	const enabled = "/etc/systemd/system/multi-user.target.wants/k3s.service"
	for want, files := range map[string]layouttest.Files{
		"config.yaml:2: indented with a tab": {k3sConfig: "a:\n\t- b\ndata-dir: /data"},
		"config.yaml:1: expected options":    withMember(k3sData, layouttest.Files{k3sConfig: "data-dir=/data"}),
		"the quote in K3S_TOKEN":             {k3sUnit: installed(), enabled: "", k3sUnit + ".env": "K3S_TOKEN='hush"},
		"from a URL":                         {k3sUnit: installed("-c", "https://me:hush@example.org/c"), enabled: ""},
		"both k3s and k3s-b": withMember(k3sData, withMember("/data", layouttest.Files{
			k3sUnit: installed(), "/etc/systemd/system/k3s-b.service": installed("-d", "/data"),
		})),
	} {
		root := layouttest.Host(t, files)
		if _, err := K3s.ReadHost(root); err == nil || K3s.Detect(root) == "" {
			t.Errorf("detected by %q, with %v; want %q", K3s.Detect(root), err, want)
		} else {
			wantPhrases(t, err.Error(), want)
		}
	}

	// systemd skips such a line, so the server may well be running.
	l, err := K3s.ReadHost(layouttest.Host(t, withMember(k3sData, layouttest.Files{k3sUnit: installed() + "--debug\n"})))
	if err != nil || len(l.Findings) != 1 || l.Findings[0].Code != advice.CodeInventoryIncomplete {
		t.Fatalf("a stray line in the unit: %+v, %v", l.Findings, err)
	}
	wantPhrases(t, l.Notes[0], k3sUnit, "assumed to be in "+k3sData)
}

func TestMaskedUnitDoesNotHideItsOptions(t *testing.T) {
	root := layouttest.Host(t, withMember("/data", layouttest.Files{"/lib/systemd/system/k3s.service": installed("-d", "/data"), k3sUnit + ".env": ""}))
	if err := os.Symlink(os.DevNull, root.Path(k3sUnit)); err != nil || K3s.Detect(root) == "" {
		t.Errorf("not detected: %v", err)
	}
}

func TestOtherDatastoresAreNamed(t *testing.T) {
	const db = k3sData + "/server/db/"
	for want, files := range map[string]layouttest.Files{
		"in SQLite (" + db + "state.db)":                            {db + "state.db": ""},
		"in PostgreSQL (datastore-endpoint in " + k3sUnit + ".env)": {k3sUnit: installed(), k3sUnit + ".env": "K3S_DATASTORE_ENDPOINT='postgres://k3s:hush@db/k3s'"},
		"in MySQL or MariaDB (datastore-endpoint in k3s.service)":   {k3sUnit: installed("--datastore-endpoint=mysql://k3s:hush@tcp(db)/"), db + "state.db": ""},
		"in an external datastore":                                  {k3sConfig: "datastore-endpoint: k3s:hush@db"},
		"is not a list of URLs":                                     {k3sConfig: "datastore-endpoint: https://k3s:hush@db"},
	} {
		files[db+"etcd/name"] = "cp-1-0a1b2c3d" // written for any datastore
		if _, err := K3s.ReadHost(layouttest.Host(t, files)); err == nil {
			t.Errorf("no error, want %q", want)
		} else {
			wantPhrases(t, err.Error(), want)
		}
	}

	external := layouttest.Files{db + "etcd/name": "x", k3sConfig: "datastore-endpoint: https://e1:2379,https://e2:2379\ndatastore-cafile: /ca.crt"}
	l, err := K3s.ReadHost(layouttest.Host(t, external))
	if err != nil || l.Machines != nil || l.SelfName != "" || l.Clusters[0].Credentials.CA != "/ca.crt" ||
		!slices.Equal(l.Clusters[0].Endpoints, []string{"https://e1:2379", "https://e2:2379"}) {
		t.Errorf("an external etcd: %+v, %v", l, err)
	}
	external[db+"state.db"] = ""
	if l, err := K3s.ReadHost(layouttest.Host(t, withMember(k3sData, external))); err != nil || l.Machines == nil {
		t.Errorf("etcd's data must overrule the options: %+v, %v", l, err)
	}
	l, err = K3s.ReadHost(layouttest.Host(t, layouttest.Files{db + "etcd/name": "x", db + "state.db": "", k3sConfig: "disable-etcd: true\nserver: https://a:6443"}))
	if err != nil || l.SelfName != "" || l.Clusters[0].Endpoints != nil {
		t.Errorf("a server without the etcd role: %+v, %v", l, err)
	}

	api := &layouttest.API{AllNodes: []corev1.Node{layouttest.Node("cp-1", kube.ControlPlaneLabel, "192.0.2.1")}}
	if _, err := K3s.Discover(t.Context(), api); err == nil || !strings.Contains(err.Error(), "SQLite or an external datastore") {
		t.Errorf("from a workstation: %v", err)
	}
	api.AllNodes[0].Annotations["etcd.k3s.cattle.io/node-name"] = "cp-1-0a1b2c3d"
	if machines, err := K3s.machines(t.Context(), api); err != nil || len(machines) != 1 {
		t.Errorf("a server that lost its label: %v, %v", machines, err)
	}
}

func TestPeerURLComesFromTheListeners(t *testing.T) {
	for listeners, want := range map[string][]string{
		"https://127.0.0.1:2380,https://192.0.2.2:2380": {"https://192.0.2.2:2380"},
		"https://[::1]:2380,https://[2001:db8::2]:2380": {"https://[2001:db8::2]:2380"},
		"https://0.0.0.0:2380":                          {"https://192.0.2.2:2380"},
		"https://127.0.0.1:2380":                        nil,
	} {
		l, err := K3s.ReadHost(layouttest.Host(t, withMember(k3sData, layouttest.Files{
			k3sData + "/server/db/etcd/config": "advertise-client-urls: https://192.0.2.2:2379\nlisten-peer-urls: " + listeners,
		})))
		if err != nil || !slices.Equal(l.SelfPeerURLs, want) {
			t.Errorf("%s: got %v, %v", listeners, l.SelfPeerURLs, err)
		}
	}
}

func TestAdviceFollowsTheService(t *testing.T) {
	advice := func(p Distribution, files layouttest.Files) (layout.Layout, string) {
		root := layouttest.Host(t, withMember("/my data", files))
		l, err := p.ReadHost(root)
		if err != nil {
			t.Fatal(err)
		}
		var steps string
		for _, step := range p.AfterRecovery(root, layout.Recovered{Out: "/new", PeerURLs: []string{"https://192.0.2.2:2380"}}) {
			steps += step.Text + "\n" + strings.Join(step.Commands, "\n") + "\n"
		}
		return l, steps
	}

	l, steps := advice(K3s, layouttest.Files{
		"/etc/systemd/system/k3s-b.service": installed("-d", "/my data", "--server", "https://a:6443", "-t", "hush", "--secrets-encryption",
			"--etcd-s3-secret-key=hush", "--kube-apiserver-arg", "oidc-client-secret=hush", "--cluster-reset-restore-path=/old", "--https-listen-port=7443"),
		"/etc/default/k3s-b": "K3S_NODE_NAME=cp-2\nK3S_TOKEN=hush\nK3S_URL=https://a:6443\nHTTP_PROXY=http://hush",
		k3sConfig:            "kube-apiserver-arg: ['etcd-servers-overrides=/events#https://e:2379']",
	})
	const reset = "K3S_NODE_NAME=cp-2 /usr/local/bin/k3s server --cluster-reset -d '/my data' --secrets-encryption --https-listen-port=7443 --server="
	wantPhrases(t, steps, "systemctl stop k3s-b\n", "\n"+reset+"\n", "`server` in k3s-b.service", "https://192.0.2.2:7443", "/my data/server/token", "mv '/my data/server/db' ")
	wantPhrases(t, l.Platform.RecoveryAdvice, reset, "`token`", "start k3s-b")
	wantPhrases(t, l.Platform.JoinAdvice, "`server` to https://OTHER-SERVER:7443", "/my data/server/token")
	wantPhrases(t, l.Platform.Aftercare, "k3s-b.service a drop-in with `Restart=no`", "one host at a time", "check destroy")
	wantPhrases(t, strings.Join(l.Notes, ""), "Not covered", k3sConfig)

	l, steps = advice(RKE2, layouttest.Files{
		"/usr/local/lib/systemd/system/rke2-server.service": "[Service]\nEnvironmentFile=-/usr/local/lib/systemd/system/%N.env\nExecStart=/opt/rke2/bin/rke2 server",
		"/usr/local/lib/systemd/system/rke2-server.env":     "RKE2_DATA_DIR=/my data",
	})
	const killAll = "RKE2_DATA_DIR='/my data' /opt/rke2/bin/rke2-killall.sh"
	wantPhrases(t, steps, killAll, "RKE2_DATA_DIR='/my data' /opt/rke2/bin/rke2 server --cluster-reset --server=", "https://192.0.2.2:9345")
	for _, text := range []string{l.Platform.Aftercare, l.Platform.JoinAdvice, l.Platform.RecoveryAdvice} {
		wantPhrases(t, text, killAll)
	}
}
