package rancher

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

const etcdConfig = `
advertise-client-urls: https://192.0.2.2:2379
initial-advertise-peer-urls: https://192.0.2.2:2380
initial-cluster: cp-1-0a1b2c3d=https://192.0.2.1:2380,cp-2-4e5f6a7b=https://192.0.2.2:2380
`

func TestReadHostWithMovedDataDir(t *testing.T) {
	root := layouttest.Host(t, layouttest.Files{
		"/etc/rancher/rke2/config.yaml":              "data-dir: /old",
		"/etc/rancher/rke2/config.yaml.d/50.yaml":    `{"data-dir": "/data/rke2"}`,
		"/etc/rancher/rke2/config.yaml.d/60.yaml.bk": "data-dir: /ignored",
		"/data/rke2/server/db/etcd/name":             "cp-2-4e5f6a7b",
		"/data/rke2/server/db/etcd/config":           etcdConfig,
	})
	if RKE2.Detect(root) == "" || K3s.Detect(root) != "" {
		t.Errorf("detected RKE2 by %q and k3s by %q", RKE2.Detect(root), K3s.Detect(root))
	}
	l, err := RKE2.ReadHost(root)
	if err != nil {
		t.Fatal(err)
	}
	c := l.Clusters[0]
	got := slices.Concat([]string{l.SelfName, c.Credentials.CA}, l.SelfPeerURLs, c.Endpoints, c.Fallbacks())
	want := []string{
		"cp-2-4e5f6a7b", "/data/rke2/server/tls/etcd/server-ca.crt", "https://192.0.2.2:2380", "https://192.0.2.2:2379",
		"https://192.0.2.1:2379", "https://192.0.2.2:2379",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHostsWithoutAMember(t *testing.T) {
	const dir = "/var/lib/rancher/k3s"
	if found := K3s.Detect(layouttest.Host(t, layouttest.Files{dir + "/agent/kubelet.kubeconfig": ""})); found != "" {
		t.Errorf("an agent was detected by %s", found)
	}
	files := layouttest.Files{dir + "/server/tls/etcd/client.crt": ""}
	if l, err := K3s.ReadHost(layouttest.Host(t, files)); err != nil || l.SelfName != "" || l.Clusters[0].Endpoints != nil {
		t.Errorf("a server without the etcd role: %+v, %v", l, err)
	}
	files[dir+"/server/db/state.db"] = ""
	if _, err := K3s.ReadHost(layouttest.Host(t, files)); err == nil || !strings.Contains(err.Error(), "SQLite") {
		t.Errorf("a server on SQLite: %v", err)
	}
}

func TestMachinesAreEtcdNodesAsAnnotated(t *testing.T) {
	annotated := layouttest.Node("cp-1-9f8e7d6c", kube.EtcdLabel, "192.0.2.1")
	annotated.Annotations["etcd.k3s.cattle.io/node-name"] = "cp-1-0a1b2c3d"
	annotated.Annotations["etcd.k3s.cattle.io/node-address"] = "198.51.100.1"
	got, err := K3s.machines(t.Context(), &layouttest.API{AllNodes: []corev1.Node{
		annotated, layouttest.Node("cp-10", kube.EtcdLabel, "192.0.2.10"), layouttest.Node("api-1", kube.ControlPlaneLabel, "192.0.2.20"),
	}})
	want := []membership.Machine{
		{
			Name: "cp-1-9f8e7d6c", Addresses: []string{"198.51.100.1", "192.0.2.1"}, State: membership.Present,
			Members: map[string]membership.MemberSpec{"main": {MemberName: "cp-1-0a1b2c3d"}},
		},
		{Name: "cp-10", Addresses: []string{"192.0.2.10"}, State: membership.Present},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func FuzzEtcdConfig(f *testing.F) {
	f.Add(etcdConfig)
	f.Add("advertise-client-urls: 'https://[::1]:2379, unix://x'\nclient-transport-security: {cert-file: a}")
	f.Fuzz(func(t *testing.T, text string) {
		l := K3s.defaultServer().layout()
		err := readEtcdConfig(&l, document.File{Name: "config", Data: []byte(text)}, func() []string { return nil })
		switch c := l.Clusters[0]; {
		case err != nil && !strings.HasPrefix(err.Error(), "config"):
			t.Errorf("the error does not name the file: %v", err)
		case err == nil && (len(c.Endpoints) == 0 || c.Spec.ClientPort == 0 || slices.Contains(c.Fallbacks(), "")):
			t.Errorf("accepted, with no way to etcd: %+v", c)
		}
	})
}
