//go:build e2e || bench

package rig

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The groups of the providers' objects.
const (
	InfrastructureGroup = "infrastructure.cluster.x-k8s.io"
	ControlPlaneGroup   = "controlplane.cluster.x-k8s.io"
)

// schemaless defines a kind that any object fits, and whose status anyone may write.
const schemaless = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]ss}
  versions:
    - {name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// Management is an API server with Cluster API's own resource definitions, and
// schemaless ones for RKE2ControlPlane and for an infrastructure provider with the
// kinds RigCluster and RigMachine. It has no webhooks, so nothing is defaulted.
type Management struct {
	API
	Objects client.WithWatch
}

// InstallClusterAPI defines the resources whose plural names are given, or else all.
func InstallClusterAPI(t testing.TB, api API, resources ...string) *Management {
	t.Helper()
	objects, err := clusterapi.NewClient(api.Config)
	sandboxtest.Check(t, err)
	m := &Management{API: api, Objects: objects}

	definitions := []string{
		fmt.Sprintf(schemaless, InfrastructureGroup, "RigCluster", "rigcluster"),
		fmt.Sprintf(schemaless, InfrastructureGroup, "RigMachine", "rigmachine"),
		fmt.Sprintf(schemaless, ControlPlaneGroup, "RKE2ControlPlane", "rke2controlplane"),
	}
	if len(resources) == 0 {
		resources = []string{"*"}
	}
	for _, resource := range resources {
		files, _ := filepath.Glob(filepath.Join(filepath.Dir(sandboxtest.Tool(t, "capi-manager")), "..", "cluster-api", "*_"+resource+".yaml"))
		if len(files) == 0 {
			t.Fatalf("no definition of %s; run hack/install-tools cluster-api", resource)
		}
		for _, file := range files {
			definitions = append(definitions, sandboxtest.ReadFile(t, file))
		}
	}
	var created []*unstructured.Unstructured
	for _, definition := range definitions {
		crd := decode(t, definition)
		crd.SetLabels(map[string]string{clusterv1.GroupVersion.String(): "v1beta2"})
		sandboxtest.Check(t, objects.Create(t.Context(), crd))
		created = append(created, crd)
	}
	for _, crd := range created {
		sandboxtest.Eventually(t, crd.GetName(), func() error {
			plural, group, _ := strings.Cut(crd.GetName(), ".")
			versions, _, _ := unstructured.NestedStringSlice(crd.Object, "status", "storedVersions")
			found, err := api.Client.Discovery().ServerResourcesForGroupVersion(group + "/" + versions[0])
			if err == nil && !strings.Contains(found.String(), "Name:"+plural+",") {
				err = fmt.Errorf("%s is not served yet", plural)
			}
			return err
		})
	}
	return m
}

func decode(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	sandboxtest.Check(t, yaml.Unmarshal([]byte(text), object))
	return object
}

// Create creates an object of the default namespace from formatted YAML.
func (m *Management) Create(t testing.TB, format string, args ...any) *unstructured.Unstructured {
	t.Helper()
	object := decode(t, fmt.Sprintf(format, args...))
	object.SetNamespace(metav1.NamespaceDefault)
	sandboxtest.Check(t, m.Objects.Create(t.Context(), object))
	return object
}

// CreateSecrets gives a Cluster its etcd CA and its kubeconfig, from files.
func (m *Management) CreateSecrets(t testing.TB, cluster string, ca sandbox.KeyPair, kubeconfig string) {
	t.Helper()
	for purpose, data := range map[string]map[string]string{
		"etcd":       {corev1.TLSCertKey: sandboxtest.ReadFile(t, ca.CertFile), corev1.TLSPrivateKeyKey: sandboxtest.ReadFile(t, ca.KeyFile)},
		"kubeconfig": {"value": sandboxtest.ReadFile(t, kubeconfig)},
	} {
		sandboxtest.Check(t, m.Objects.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceDefault, Name: cluster + "-" + purpose, Labels: map[string]string{clusterv1.ClusterNameLabel: cluster},
			},
			Type: clusterv1.ClusterSecretType, StringData: data,
		}))
	}
}

// StartManager runs capi-manager or kcp-manager until the test ends. Its webhooks
// are served on port, and never called.
func (m *Management) StartManager(t testing.TB, program string, port int) {
	t.Helper()
	dir := t.TempDir()
	pki, err := sandbox.NewPKI(dir)
	sandboxtest.Check(t, err)
	_, err = pki.Issue(sandbox.CertSpec{CommonName: "tls"})
	sandboxtest.Check(t, err)
	sandboxtest.Daemon(t, exec.Command(sandboxtest.Tool(t, program), "--kubeconfig="+m.Kubeconfig,
		"--webhook-cert-dir="+dir, fmt.Sprint("--webhook-port=", port), "--health-addr=0", "--diagnostics-address=0", "--insecure-diagnostics",
		"--skip-crd-migration-phases=StorageVersionMigration", "--skip-crd-migration-phases=CleanupManagedFields"))
}
