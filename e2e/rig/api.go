//go:build e2e || bench

package rig

import (
	"os/exec"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// API is an administrator's access to a Kubernetes API.
type API struct {
	// Kubeconfig is the path of a file that refers to no other.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
}

func openAPI(t testing.TB, kubeconfig string) API {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	sandboxtest.Check(t, err)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	sandboxtest.Check(t, err)
	return API{Kubeconfig: kubeconfig, Config: config, Client: client}
}

// Kubectl runs kubectl against the API, to its end.
func (a API) Kubectl(t testing.TB, args ...string) sandboxtest.Result {
	t.Helper()
	return a.StartKubectl(t, args...).Wait()
}

// StartKubectl starts kubectl against the API.
func (a API) StartKubectl(t testing.TB, args ...string) *sandboxtest.Program {
	t.Helper()
	args = append([]string{"--kubeconfig", a.Kubeconfig, "--cache-dir", filepath.Join(filepath.Dir(a.Kubeconfig), "cache")}, args...)
	return sandboxtest.Spawn(t, exec.Command(sandboxtest.Tool(t, "kubectl"), args...))
}

// Shell returns a new shell whose kubeconfig is this API's, and which has kubectl.
func (a API) Shell(t testing.TB) sandboxtest.Shell {
	t.Helper()
	shell := sandboxtest.NewShell(t).With("KUBECONFIG=" + a.Kubeconfig)
	shell.Provide("kubectl")
	return shell
}

// ServiceAccountKubeconfig writes a kubeconfig with the rights of an existing
// service account, and returns its path.
func (a API) ServiceAccountKubeconfig(t testing.TB, namespace, name string) string {
	t.Helper()
	token, err := a.Client.CoreV1().ServiceAccounts(namespace).
		CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	sandboxtest.Check(t, err)
	return writeKubeconfig(t, namespace,
		&clientcmdapi.Cluster{Server: a.Config.Host, CertificateAuthorityData: a.Config.CAData},
		&clientcmdapi.AuthInfo{Token: token.Status.Token})
}

func writeKubeconfig(t testing.TB, namespace string, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) string {
	t.Helper()
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"rig": cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"rig": user},
		Contexts:       map[string]*clientcmdapi.Context{"rig": {Cluster: "rig", AuthInfo: "rig", Namespace: namespace}},
		CurrentContext: "rig",
	}
	sandboxtest.Check(t, clientcmdapi.FlattenConfig(&config))
	path := filepath.Join(t.TempDir(), "kubeconfig")
	sandboxtest.Check(t, clientcmd.WriteToFile(config, path))
	return path
}

// WaitWritable waits until the API can store something, and returns that.
func (a API) WaitWritable(t testing.TB) (stored *corev1.ConfigMap) {
	t.Helper()
	sandboxtest.Eventually(t, "a write through the API server", func() (err error) {
		stored, err = a.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).
			Create(sandboxtest.Context(t), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "write-"}}, metav1.CreateOptions{})
		return err
	})
	return stored
}
