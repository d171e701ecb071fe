package platform_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func newPKI(t *testing.T) *sandbox.PKI {
	pki, err := sandbox.NewPKI(t.TempDir())
	sandboxtest.Check(t, err)
	return pki
}

// serveTLS serves one Node under a certificate for the given name, and returns
// the server and the text of a kubeconfig for it.
func serveTLS(t *testing.T, pki *sandbox.PKI, name, nodeAddress string) (*httptest.Server, string) {
	files, err := pki.Issue(sandbox.CertSpec{CommonName: name, Hosts: []string{name}})
	sandboxtest.Check(t, err)
	pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	sandboxtest.Check(t, err)
	ca, err := os.ReadFile(files.CAFile)
	sandboxtest.Check(t, err)
	server := httptest.NewUnstartedServer(&nodeServer{nodes: []corev1.Node{layouttest.Node("cp-1", kube.ControlPlaneLabel, nodeAddress)}})
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, kubeconfigFor(fmt.Sprintf("server: %q, certificate-authority-data: %s", server.URL, base64.StdEncoding.EncodeToString(ca)))
}

func plainManifest() string { return manifest("cp-1", "http://"+closedPort(), "http://"+closedPort()) }

func openPatiently(t *testing.T, opts platform.Options) *controlplane.ControlPlane {
	t.Helper()
	opts.ProbeTimeout = time.Minute
	cp, err := platform.Open(t.Context(), opts)
	sandboxtest.Check(t, err)
	return cp
}

func TestOtherMachinesAPIServersTakeOver(t *testing.T) {
	// A machine that is not an API server has a certificate from the same CA too.
	for name, want := range map[string]membership.Source{"kubernetes": membership.Observed, "kubelet": membership.NoInventory} {
		pki := newPKI(t)
		own, kubeconfig := serveTLS(t, pki, "127.0.0.1", "127.0.0.1")
		peer, _ := serveTLS(t, pki, name, "127.0.0.1")
		port := peer.Listener.Addr().(*net.TCPAddr).Port
		cp := openPatiently(t, platform.Options{Root: string(layouttest.Host(t, layouttest.Files{
			manifestPath: plainManifest(), adminConf: kubeconfig,
			"/etc/kubernetes/manifests/kube-apiserver.yaml": fmt.Sprintf("{kind: Pod, spec: {containers: [{command: [kube-apiserver, --secure-port=%d]}]}}", port),
		}))})
		for _, want := range []membership.Source{membership.Observed, want} {
			if inv, err := cp.Inventory(t.Context()); err != nil || inv.Source != want {
				t.Errorf("peer %q: source %q, %v; want %q (unseen: %v)", name, inv.Source, err, want, inv.Unseen)
			}
			own.Close()
		}
	}
}

func TestAnotherClustersKubeconfigIsRefusedOnAHost(t *testing.T) {
	_, own := serveTLS(t, newPKI(t), "127.0.0.1", "127.0.0.1")
	_, proxied := serveTLS(t, newPKI(t), "127.0.0.1", "127.0.0.1")
	_, other := serveTLS(t, newPKI(t), "127.0.0.1", "192.0.2.1")
	root := string(layouttest.Host(t, layouttest.Files{manifestPath: plainManifest(), adminConf: own, "/proxied": proxied, "/other": other}))

	if _, err := openPatiently(t, platform.Options{Root: root, Kubeconfig: root + "/proxied"}).Inventory(t.Context()); err != nil {
		t.Errorf("the same cluster behind a proxy: %v", err)
	}
	_, err := openPatiently(t, platform.Options{Root: root, Kubeconfig: root + "/other"}).Inventory(t.Context())
	if err == nil || !strings.Contains(err.Error(), "is not this host's") {
		t.Errorf("another cluster: %v", err)
	}
}

func TestInventoryFileStandsWithoutNodes(t *testing.T) {
	file := &inventory.File{Machines: []inventory.Machine{{Machine: membership.Machine{Name: "cp-9"}}}}
	root := layouttest.Host(t, layouttest.Files{manifestPath: plainManifest(), adminConf: new(nodeServer).kubeconfig(t)})
	inv, err := openPatiently(t, platform.Options{Root: string(root), File: file}).Inventory(t.Context())
	if err != nil || inv.Source != membership.Declared || inv.Machine("cp-9") == nil || inv.Unseen != nil || inv.Platform.QuorateAdds {
		t.Errorf("got %+v, %v", inv, err)
	}
}

func TestHostWithoutAPeerURLIsKnownByItsClientURL(t *testing.T) {
	_, own := serveTLS(t, newPKI(t), "127.0.0.1", "127.0.0.9")
	_, other := serveTLS(t, newPKI(t), "127.0.0.1", "127.0.0.8")
	root := string(layouttest.Host(t, layouttest.Files{
		manifestPath: "{kind: Pod, spec: {containers: [{command: [etcd, --name=cp-1, '--advertise-client-urls=http://127.0.0.9:1']}]}}",
		adminConf:    own, "/other": other,
	}))
	cp, err := platform.Open(t.Context(), platform.Options{Root: root, Kubeconfig: root + "/other", ProbeTimeout: 10 * time.Second})
	sandboxtest.Check(t, err)
	if _, err := cp.Inventory(t.Context()); err == nil || !strings.Contains(err.Error(), "is not this host's") {
		t.Errorf("another cluster's kubeconfig: %v", err)
	}
}
