//go:build e2e

package controller_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// renewCertificates changes the files under a controller, each of which is mounted by
// itself as the chart does it.
func renewCertificates(t *testing.T, api rig.API, pod corev1.Pod, etcd *sandbox.ControlPlane) {
	host, container := t.TempDir(), t.TempDir()
	write := func(name, from string) {
		sandboxtest.WriteFile(t, filepath.Join(host, name), sandboxtest.ReadFile(t, from))
	}
	mount := func(name string) string {
		path := sandboxtest.WriteFile(t, filepath.Join(container, name), "")
		sandboxtest.Check(t, syscall.Mount(filepath.Join(host, name), path, "", syscall.MS_BIND, ""))
		t.Cleanup(func() { sandboxtest.Check(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
		return path
	}
	issue := func(days int) (pair sandbox.KeyPair, series string) {
		expiry := time.Now().AddDate(0, 0, days)
		pair, err := etcd.PKI.Issue(sandbox.CertSpec{CommonName: fmt.Sprint("renewed-", days), NotAfter: expiry})
		sandboxtest.Check(t, err)
		return pair, fmt.Sprintf(`quorate_certificate_expiry_timestamp_seconds{control_plane="local",etcd_cluster="main",use="client"} %g`, float64(expiry.Unix()))
	}

	other, err := sandbox.NewPKI(t.TempDir())
	sandboxtest.Check(t, err)
	pair, series := issue(100)
	write("ca.crt", other.CA.CertFile)
	write("tls.crt", pair.CertFile)
	write("tls.key", pair.KeyFile)
	mounted := sandbox.KeyPair{CAFile: mount("ca.crt"), CertFile: mount("tls.crt"), KeyFile: mount("tls.key")}
	r := startReplica(t, api, pod, append(mounted.ClientFlags(), "--interval=300ms")...)
	r.waitMetrics(t, leading+"1", `quorate_readable{control_plane="local"} 0`)
	write("ca.crt", pair.CAFile)
	r.waitMetrics(t, "quorate_healthy_voters"+ofMain+"3", series)

	renewed, renewedSeries := issue(200)
	write("tls.crt", renewed.CertFile)
	r.WaitForStderr("private key does not match")
	r.waitMetrics(t, "quorate_healthy_voters"+ofMain+"3", series)
	write("tls.key", renewed.KeyFile)
	r.waitMetrics(t, "quorate_healthy_voters"+ofMain+"3", renewedSeries)

	sandboxtest.Check(t, r.probe(t, r.container.LivenessProbe))
	write("new.crt", renewed.CertFile)
	sandboxtest.Check(t, os.Rename(filepath.Join(host, "new.crt"), filepath.Join(host, "tls.crt")))
	if err := r.probe(t, r.container.LivenessProbe); err == nil || !strings.Contains(err.Error(), "certificates") {
		t.Errorf("only a restart can show a file that was replaced on the host, but the liveness probe says %v", err)
	}
	r.stop(t)
}

// renewSecret starts a controller while a Cluster's Secret still has another CA.
func renewSecret(t *testing.T, w *workload, pod corev1.Pod) {
	secrets := w.Client.CoreV1().Secrets(metav1.NamespaceDefault)
	secret, err := secrets.Get(t.Context(), w.name+"-etcd", metav1.GetOptions{})
	sandboxtest.Check(t, err)
	write := func(data map[string][]byte) {
		secret.Data, secret.ResourceVersion = data, ""
		_, err := secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
		sandboxtest.Check(t, err)
	}
	other, err := sandbox.NewPKI(t.TempDir())
	sandboxtest.Check(t, err)
	renewed := secret.Data
	write(map[string][]byte{
		corev1.TLSCertKey:       []byte(sandboxtest.ReadFile(t, other.CA.CertFile)),
		corev1.TLSPrivateKeyKey: []byte(sandboxtest.ReadFile(t, other.CA.KeyFile)),
	})

	r := startReplica(t, w.API, pod, "--interval=300ms")
	r.WaitForStderr("Successfully acquired lease")
	r.waitMetrics(t, prodReadable+"0")
	write(renewed)
	r.waitMetrics(t, prodReadable+"1")
	r.stop(t)
}
