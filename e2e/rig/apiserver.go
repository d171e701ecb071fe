//go:build e2e || bench

package rig

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// APIServer is a kube-apiserver process on the loopback interface.
type APIServer struct {
	API
	*sandbox.Child
}

var apiServers atomic.Int32

// StartAPIServer starts a kube-apiserver, with RBAC and service account tokens,
// that ends with the test. It is stored in the members of etcd that are running
// now, unless flags, which override the defaults, has --etcd-servers.
func StartAPIServer(t testing.TB, cp *sandbox.ControlPlane, flags ...string) *APIServer {
	t.Helper()
	dir := t.TempDir()
	// The sandbox has this address to itself.
	host, port := cp.Machines()[0].Address, strconv.Itoa(16442+int(apiServers.Add(1)))
	pki, err := sandbox.NewPKI(dir)
	sandboxtest.Check(t, err)
	serving, err := pki.Issue(sandbox.CertSpec{CommonName: "kube-apiserver", Hosts: []string{host}})
	sandboxtest.Check(t, err)
	admin, err := pki.Issue(sandbox.CertSpec{CommonName: "admin", Organizations: []string{"system:masters"}})
	sandboxtest.Check(t, err)

	args := []string{
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // It rejects a loopback address.
		"--tls-cert-file=" + serving.CertFile, "--tls-private-key-file=" + serving.KeyFile,
		"--client-ca-file=" + serving.CAFile, "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + serving.KeyFile, "--service-account-signing-key-file=" + serving.KeyFile,
		"--disable-admission-plugins=ServiceAccount", // No controller makes the default accounts.
		"--service-cluster-ip-range=10.96.0.0/24", "--allow-privileged",
	}
	// This flag accumulates, so a later one would not override it.
	if !strings.Contains(strings.Join(flags, " "), "--etcd-servers=") {
		args = append(args, "--etcd-servers="+strings.Join(cp.Main().Endpoints(), ","))
	}
	if pair := cp.ClientCert; cp.PKI != nil {
		args = append(args, "--etcd-cafile="+pair.CAFile, "--etcd-certfile="+pair.CertFile, "--etcd-keyfile="+pair.KeyFile)
	}
	child := sandboxtest.Daemon(t, exec.Command(sandboxtest.Tool(t, "kube-apiserver"), append(args, flags...)...))

	api := openAPI(t, writeKubeconfig(t, "",
		&clientcmdapi.Cluster{Server: "https://" + net.JoinHostPort(host, port), CertificateAuthority: serving.CAFile},
		&clientcmdapi.AuthInfo{ClientCertificate: admin.CertFile, ClientKey: admin.KeyFile}))
	waitReady(t, api.Config, child)
	return &APIServer{API: api, Child: child}
}

func waitReady(t testing.TB, config *rest.Config, server *sandbox.Child) {
	t.Helper()
	client, err := kubernetes.NewForConfig(config)
	sandboxtest.Check(t, err)
	sandboxtest.Eventually(t, "kube-apiserver", func() error {
		if !server.Running() {
			t.Fatalf("kube-apiserver exited: %v", server.Wait())
		}
		if body, err := client.RESTClient().Get().AbsPath("/readyz").DoRaw(t.Context()); err != nil {
			return fmt.Errorf("%w: %s", err, body)
		}
		// The system namespaces are made after the server turns ready.
		_, err := client.CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}
