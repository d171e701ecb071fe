package kubeadm

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

const (
	etcdManifest = manifestDir + "/etcd.yaml"
	apiManifest  = manifestDir + "/kube-apiserver.yaml"
)

// reading is the part of a layout that can be compared.
type reading struct {
	Endpoints, PeerURLs []string
	Name                string
	Credentials         layout.Credentials
	HasNodes            bool
}

func read(l layout.Layout) reading {
	return reading{l.Clusters[0].Endpoints, l.SelfPeerURLs, l.SelfName, l.Clusters[0].Credentials, l.Machines != nil}
}

func stock(t testing.TB) string {
	data, err := os.ReadFile("testdata/etcd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func apiServerManifest(flags ...string) string {
	return "kind: Pod\nspec: {containers: [{name: kube-apiserver, command: [kube-apiserver, '" + strings.Join(flags, "', '") + "']}]}"
}

func TestReadHost(t *testing.T) {
	manifest := stock(t)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(manifest) }
	pod := func(container string) string { return "kind: Pod\nspec:\n  containers:\n  - " + container }
	const urls = "--advertise-client-urls https://192.0.2.2:2379 --initial-advertise-peer-urls=https://192.0.2.2:2380"
	apiClient := []string{"--etcd-cafile=" + etcdPKI + "/ca.crt", "--etcd-certfile=/pki/api.crt", "--etcd-keyfile=/pki/api.key"}
	apiCredentials := layout.Credentials{CA: etcdPKI + "/ca.crt", Cert: "/pki/api.crt", Key: "/pki/api.key"}

	for name, tc := range map[string]struct {
		files layouttest.Files
		bare  bool // without admin.conf and the healthcheck certificate
		want  func(*reading)
	}{
		"as kubeadm writes it": {files: layouttest.Files{etcdManifest: manifest}},
		"as .yml":              {files: layouttest.Files{manifestDir + "/etcd.yml": manifest}},
		"args":                 {files: layouttest.Files{etcdManifest: edit("    - etcd\n", "    - /usr/local/bin/etcd\n    args:\n")}},
		"entry point":          {files: layouttest.Files{etcdManifest: edit("command:\n    - etcd\n", "args:\n")}},
		"one dash":             {files: layouttest.Files{etcdManifest: edit("- --", "- -")}},
		"repeated flag":        {files: layouttest.Files{etcdManifest: edit("- --cert-file", "- --name=old\n    - --cert-file")}},
		"values on their own lines": {files: layouttest.Files{
			etcdManifest: regexp.MustCompile(`(--[a-z-]+)=`).ReplaceAllString(edit("-auth=true", "-auth"), "$1\n    - "),
		}},
		"values after a space": {files: layouttest.Files{etcdManifest: regexp.MustCompile(`(--[a-z-]+)=`).ReplaceAllString(manifest, "$1 ")}},
		"sidecar first": {files: layouttest.Files{
			etcdManifest: edit("  containers:\n", "  containers:\n  - {name: backup, command: [backup, --name=x, --dir, /var/lib/etcd]}\n"),
		}},
		"shell script": {files: layouttest.Files{etcdManifest: pod(
			"command:\n    - /bin/sh\n    - -ec\n    - |\n      mkdir -p /var/lib/etcd\n      exec etcd --name 'cp-2' \\\n        " + urls)}},
		"variables": {files: layouttest.Files{etcdManifest: pod(`{name: etcd, args: ["--advertise-client-urls=https://$(IP):2379"], env: [
      {name: IP, value: 192.0.2.2}, {name: ETCD_NAME, value: cp-2}, {name: ETCD_INITIAL_ADVERTISE_PEER_URLS, value: "https://$(IP):2380"}]}`)}},
		"configuration file": {files: layouttest.Files{
			etcdManifest:   edit("--name=cp-2", "--config-file=/var/lib/etcd/c.yaml", "{path: /var/lib/etcd}", "{path: /data}", "192.0.2.2", "192.0.2.9"),
			"/data/c.yaml": "name: cp-2\nadvertise-client-urls: https://192.0.2.2:2379\ninitial-advertise-peer-urls: https://192.0.2.2:2380",
		}},
		"broken API server manifest": {files: layouttest.Files{etcdManifest: manifest, apiManifest: "{"}},
		"host path": {
			files: layouttest.Files{etcdManifest: edit("{path: "+etcdPKI, "{path: /srv/pki"), "/srv/pki/healthcheck-client.crt": "", "/srv/pki/healthcheck-client.key": ""},
			want:  func(r *reading) { r.Credentials = healthcheckClient("/srv/pki/ca.crt", "/srv/pki") },
		},
		"only the peer certificate": {
			files: layouttest.Files{etcdManifest: edit(etcdPKI, "/ssl"), "/ssl/peer.crt": "", "/ssl/peer.key": ""},
			want: func(r *reading) {
				r.Credentials = layout.Credentials{CA: "/ssl/ca.crt", Cert: "/ssl/peer.crt", Key: "/ssl/peer.key"}
			},
		},
		"only the API server's certificate": {
			files: layouttest.Files{etcdManifest: manifest, apiManifest: apiServerManifest(apiClient...), "/pki/api.crt": "", "/pki/api.key": ""},
			bare:  true, want: func(r *reading) { r.Credentials = apiCredentials },
		},
		"plain HTTP over IPv6": {
			files: layouttest.Files{etcdManifest: edit("https://192.0.2.2", "http://[2001:db8::2]")},
			want: func(r *reading) {
				r.Endpoints, r.PeerURLs, r.Credentials = []string{"http://[2001:db8::2]:2379"}, []string{"http://[2001:db8::2]:2380"}, layout.Credentials{}
			},
		},
		"dedicated etcd host": {files: layouttest.Files{etcdManifest: manifest}, bare: true, want: func(r *reading) { r.HasNodes = false }},
		"etcd stopped by moving its manifest": {
			files: layouttest.Files{apiManifest: apiServerManifest(append(apiClient, "--etcd-servers=https://127.0.0.1:2379", "--advertise-address=192.0.2.2")...)},
			want:  func(r *reading) { r.Name, r.Credentials = "", apiCredentials },
		},
		"external etcd": {
			files: layouttest.Files{apiManifest: apiServerManifest(append(apiClient, "--etcd-servers=https://e1:2379,https://e2:2379", "--advertise-address=192.0.2.2")...)},
			want: func(r *reading) {
				*r = reading{Endpoints: []string{"https://e1:2379", "https://e2:2379"}, Credentials: apiCredentials}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !tc.bare {
				maps.Copy(tc.files, layouttest.Files{adminConf: "", etcdPKI + "/healthcheck-client.crt": "", etcdPKI + "/healthcheck-client.key": ""})
			}
			root := layouttest.Host(t, tc.files)
			if (Reader{}).Detect(root) == "" {
				t.Error("not detected")
			}
			l, err := Reader{}.ReadHost(root)
			if err != nil {
				t.Fatal(err)
			}
			want := reading{
				Endpoints: []string{"https://192.0.2.2:2379"}, PeerURLs: []string{"https://192.0.2.2:2380"}, Name: "cp-2",
				Credentials: healthcheckClient(etcdPKI+"/ca.crt", etcdPKI), HasNodes: true,
			}
			if tc.want != nil {
				tc.want(&want)
			}
			if diff := cmp.Diff(want, read(l)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadHostNamesTheFault(t *testing.T) {
	manifest := stock(t)
	for want, files := range map[string]layouttest.Files{
		"etcd.yaml: no Pod in this file runs etcd":               {etcdManifest: ""},
		"etcd.yaml:8: indented with a tab":                       {etcdManifest: strings.Replace(manifest, "  hostNetwork", "\thostNetwork", 1)},
		"etcd.yaml: etcd has no --advertise-client-urls":         {etcdManifest: strings.Replace(manifest, "--advertise-", "--x-", 1)},
		`--advertise-client-urls: "https://$(IP):2379" is not a`: {etcdManifest: strings.Replace(manifest, "192.0.2.2", "$(IP)", 1)},
		"the API server has no --etcd-servers":                   {apiManifest: apiServerManifest("--v=2")},
	} {
		if _, err := (Reader{}).ReadHost(layouttest.Host(t, files)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(stock(f))
	f.Add(`{"kind": "Pod", "spec": {"containers": [{"command": ["sh", "-c", "etcd --name $(A) --data-dir ../x"], "env": [{"name": "A", "value": "$$$(A)"}]}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseManifest(document.File{Name: "etcd.yaml", Data: []byte(text)}, etcd)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "etcd.yaml") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		for name, value := range p.settings {
			if (p.hostPath(name) == "") != (value == "") {
				t.Errorf("%s=%q is at %q on the host", name, value, p.hostPath(name))
			}
			urls, _ := p.settings.URLs(name)
			for _, url := range urls {
				if endpoint, ok := layout.ParseEndpoint(url); !ok || endpoint.Port == 0 {
					t.Errorf("%s holds the unusable URL %q", name, url)
				}
			}
		}
	})
}
