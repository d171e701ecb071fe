package packaged_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/platform/packaged"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const (
	unitFile = "/lib/systemd/system/etcd.service"
	debian   = "[Service]\nEnvironment=DAEMON_ARGS=\nEnvironment=ETCD_NAME=%H\nEnvironment=ETCD_DATA_DIR=/var/lib/etcd/default\n" +
		"EnvironmentFile=-/etc/default/%p\nExecStart=/usr/bin/etcd $DAEMON_ARGS\n"
	rhel = "[Service]\nWorkingDirectory=/var/lib/etcd/\nEnvironmentFile=-/etc/etcd/etcd.conf\n" +
		`ExecStart=/bin/bash -c "GOMAXPROCS=$(nproc) /usr/bin/etcd --name=\"${ETCD_NAME}\" --listen-client-urls=\"${ETCD_LISTEN_CLIENT_URLS}\""` + "\n"
	member = "ETCD_INITIAL_ADVERTISE_PEER_URLS=http://192.0.2.1:2380\nETCD_ADVERTISE_CLIENT_URLS=http://192.0.2.1:2379\nETCD_LISTEN_CLIENT_URLS=http://192.0.2.1:2379\n"
	events = "[Service]\nExecStart=/usr/bin/etcd --initial-advertise-peer-urls http://192.0.2.1:2382 --listen-client-urls http://192.0.2.1:2383\n"
)

func process(files layouttest.Files, pid int, environ string, args ...string) layouttest.Files {
	dir := fmt.Sprint("/proc/", pid)
	files[dir+"/comm"], files[dir+"/cmdline"] = "etcd\n", "etcd\x00"+strings.Join(args, "\x00")+"\x00"
	files[dir+"/environ"] = strings.ReplaceAll(environ+"\n", "\n", "\x00")
	return files
}

func read(t *testing.T, files layouttest.Files) (layout.Layout, error) {
	files["/etc/hostname"] = "node-1\n"
	etcd, err := packaged.Find(layouttest.Host(t, files))
	if err != nil {
		return layout.Layout{}, err
	}
	return etcd.Layout()
}

func TestLayouts(t *testing.T) {
	for name, tc := range map[string]struct {
		files layouttest.Files
		// want is the name, the endpoints, the data directory and the number of notes.
		want string
	}{
		"Debian, as installed": {layouttest.Files{unitFile: debian, "/etc/default/etcd": "# ETCD_NAME=x\n"}, "node-1 [http://localhost:2379] /var/lib/etcd/default 0"},
		"a flag over a variable": {
			layouttest.Files{unitFile: debian, "/etc/default/etcd": member + `DAEMON_ARGS="--name flagged"`},
			"flagged [http://192.0.2.1:2379] /var/lib/etcd/default 0",
		},
		"a file over a drop-in": {
			layouttest.Files{
				unitFile: debian, "/etc/default/etcd": member + "ETCD_NAME=file",
				"/etc/systemd/system/etcd.service.d/own.conf": "[Service]\nEnvironment=ETCD_NAME=drop-in ETCD_DATA_DIR=/srv/etcd\n",
			},
			"file [http://192.0.2.1:2379] /srv/etcd 0",
		},
		"a configuration file over all": {
			layouttest.Files{unitFile: debian, "/etc/default/etcd": member + "ETCD_CONFIG_FILE=/srv/c", "/srv/c": "name: c\nadvertise-client-urls: http://192.0.2.7:12379\nlisten-client-urls: http://0.0.0.0:12379"},
			"c [http://192.0.2.7:12379 http://127.0.0.1:12379]  0",
		},
		"RHEL":                     {layouttest.Files{unitFile: rhel, "/etc/etcd/etcd.conf": member + `ETCD_NAME="default"`}, "default [http://192.0.2.1:2379] /var/lib/etcd/default.etcd 0"},
		"YAML under another name":  {layouttest.Files{"/etc/etcd/etcd.conf": "name: y\ndata-dir: /d\n"}, "y [http://localhost:2379] /d 0"},
		"a process over its files": {process(layouttest.Files{unitFile: debian, "/etc/default/etcd": member}, 7, "ETCD_NAME=p\nETCD_DATA_DIR=/d"), "p [http://localhost:2379] /d 0"},
		"a gateway is no member":   {process(layouttest.Files{unitFile: debian, "/etc/default/etcd": member}, 7, "", "gateway", "start"), "node-1 [http://192.0.2.1:2379] /var/lib/etcd/default 0"},
		"an unused package beside": {layouttest.Files{unitFile: debian, "/etc/systemd/system/etcd-own.service": events}, " [http://192.0.2.1:2383] /default.etcd 0"},
		"a second cluster, stopped": {
			layouttest.Files{unitFile: debian, "/etc/default/etcd": member, "/etc/systemd/system/etcd-events.service": events},
			"node-1 [http://192.0.2.1:2379] /var/lib/etcd/default 1",
		},
		"only the second cluster runs": {
			process(layouttest.Files{unitFile: debian, "/etc/default/etcd": member}, 7, "", "--initial-advertise-peer-urls=http://192.0.2.1:2382", "--listen-client-urls=http://192.0.2.1:2383"),
			" [http://192.0.2.1:2379] /var/lib/etcd/default 1",
		},
	} {
		l, err := read(t, tc.files)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := fmt.Sprintf("%s %v %s %d", l.SelfName, l.Clusters[0].Endpoints, l.Platform.DataDir, len(l.Notes)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
	if _, err := read(t, layouttest.Files{"/etc/default/etcd": "# nothing\n"}); !errors.Is(err, packaged.ErrNone) {
		t.Errorf("with only comments: %v", err)
	}
	if _, err := read(t, process(process(layouttest.Files{}, 7, member), 8, "")); !errors.Is(err, packaged.ErrSeveral) {
		t.Errorf("with two at the usual port: %v", err)
	}
}

func TestClientCertificate(t *testing.T) {
	ours, err := sandbox.NewPKI(t.TempDir())
	st.Check(t, err)
	peers, err := sandbox.NewPKI(t.TempDir())
	st.Check(t, err)
	pair := func(pki *sandbox.PKI, stem string, spec sandbox.CertSpec) layouttest.Files {
		spec.CommonName = "test"
		issued, err := pki.Issue(spec)
		st.Check(t, err)
		return layouttest.Files{stem + ".crt": st.ReadFile(t, issued.CertFile), stem + ".key": st.ReadFile(t, issued.KeyFile)}
	}
	const settings = "ETCD_ADVERTISE_CLIENT_URLS=https://192.0.2.1:2379\nETCD_LISTEN_CLIENT_URLS=https://0.0.0.0:2379\n" +
		"ETCD_CERT_FILE=/pki/server.crt\nETCD_KEY_FILE=/pki/server.key\nETCD_PEER_CERT_FILE=/pki/peer.crt\nETCD_PEER_KEY_FILE=/pki/peer.key\n"
	host := func(more ...layouttest.Files) layout.Cluster {
		files := layouttest.Files{"/etc/default/etcd": settings + "ETCD_TRUSTED_CA_FILE=/pki/ca.crt", "/pki/ca.crt": st.ReadFile(t, ours.CA.CertFile)}
		for _, part := range append([]layouttest.Files{pair(ours, "/pki/server", sandbox.CertSpec{ServerOnly: true}), pair(peers, "/pki/peer", sandbox.CertSpec{})}, more...) {
			maps.Copy(files, part)
		}
		l, err := read(t, files)
		st.Check(t, err)
		return l.Clusters[0]
	}

	for want, cluster := range map[string]layout.Cluster{
		"/pki/server.crt":           host(pair(ours, "/pki/server", sandbox.CertSpec{})),
		"/pki/peer.crt":             host(pair(ours, "/pki/peer", sandbox.CertSpec{})),
		"/pki/apiserver-client.crt": host(pair(ours, "/pki/apiserver-client", sandbox.CertSpec{})),
		"/own/a.crt":                host(pair(ours, "/own/a", sandbox.CertSpec{}), layouttest.Files{"/etc/etcd/etcdctl.env": "export ETCDCTL_CERT=/own/a.crt\nexport ETCDCTL_KEY=/own/a.key"}),
		"":                          host(layouttest.Files{"/etc/default/etcd": settings}),
	} {
		if got := cluster.Credentials; got.Cert != want || got.CA != "/pki/ca.crt" || cluster.NoCredentials != nil {
			t.Errorf("got %+v, %v; want %q", got, cluster.NoCredentials, want)
		}
	}

	lack := fmt.Sprint(host(pair(ours, "/pki/admin", sandbox.CertSpec{NotAfter: time.Now().Add(-time.Hour)})).NoCredentials)
	for _, want := range []string{"server.crt: it does not allow client authentication", "peer.crt: it is not signed by", "admin.crt: certificate has expired", "--cert"} {
		if !strings.Contains(lack, want) {
			t.Errorf("%q does not say %q", lack, want)
		}
	}
}
