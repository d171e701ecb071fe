package clusterapi

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func holding(t *testing.T, objects ...client.Object) client.Client {
	scheme, err := NewScheme()
	sandboxtest.Check(t, err)
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
}

func secretsOf(t *testing.T, data map[string]map[string][]byte) secrets {
	var objects []client.Object
	for purpose, values := range data {
		objects = append(objects, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod-" + purpose}, Data: values})
	}
	return secrets{holding(t, objects...), client.ObjectKey{Namespace: "fleet", Name: "prod"}}
}

func pairData(t *testing.T, pair sandbox.KeyPair) map[string][]byte {
	cert, err := os.ReadFile(pair.CertFile)
	sandboxtest.Check(t, err)
	key, err := os.ReadFile(pair.KeyFile)
	sandboxtest.Check(t, err)
	return map[string][]byte{corev1.TLSCertKey: cert, corev1.TLSPrivateKeyKey: key}
}

func TestCredentialsReachOnlyTheClustersOwnEtcd(t *testing.T) {
	authority := func() (*sandbox.PKI, sandbox.KeyPair) {
		pki, err := sandbox.NewPKI(t.TempDir())
		sandboxtest.Check(t, err)
		pair, err := pki.Issue(sandbox.CertSpec{CommonName: "issued", Hosts: []string{"some-other-name"}})
		sandboxtest.Check(t, err)
		return pki, pair
	}
	own, issued := authority()
	other, _ := authority()
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	serving, err := issued.ClientTLS()
	sandboxtest.Check(t, err)
	certificate, err := tls.LoadX509KeyPair(issued.CertFile, issued.KeyFile)
	sandboxtest.Check(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: serving.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}
	server.StartTLS()
	defer server.Close()

	keyless := map[string][]byte{corev1.TLSCertKey: pairData(t, own.CA)[corev1.TLSCertKey]}
	for name, c := range map[string]struct {
		data map[string]map[string][]byte
		want string
	}{
		"minted":           {map[string]map[string][]byte{"etcd": pairData(t, own.CA)}, ""},
		"the API server's": {map[string]map[string][]byte{"etcd": keyless, "apiserver-etcd-client": pairData(t, issued)}, ""},
		"another CA":       {map[string]map[string][]byte{"etcd": pairData(t, other.CA)}, "unknown authority"},
		"no key at all":    {map[string]map[string][]byte{"etcd": keyless}, "fleet/prod-apiserver-etcd-client"},
		"no certificate":   {map[string]map[string][]byte{"etcd": {corev1.TLSCertKey: []byte("x")}}, "holds no PEM certificate"},
		"no Secret":        {nil, "fleet/prod-etcd"},
	} {
		config, err := secretsOf(t, c.data).etcdTLS(t.Context())
		if err == nil {
			var reply *http.Response
			if reply, err = (&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Get(server.URL); err == nil {
				err = reply.Body.Close()
			}
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestKubeconfigMayNotRunProgramsOrReadFiles(t *testing.T) {
	for user, want := range map[string]string{
		`{token: abc}`:              "",
		`{exec: {command: none}}`:   "credential plugin",
		`{tokenFile: some-file}`:    `refers to the file "some-file"`,
		`{client-key: some-file}`:   `refers to the file "some-file"`,
		`{token: [do-not-show-me]}`: "is not a kubeconfig",
	} {
		text := `{clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}], users: [{name: u, user: ` + user + `}],
 contexts: [{name: c, context: {cluster: c, user: u}}], current-context: c}`
		_, err := secretsOf(t, map[string]map[string][]byte{"kubeconfig": {"value": []byte(text)}}).kubeconfig(t.Context())
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "do-not-show")) {
			t.Errorf("%s: got %v, want %q", user, err, want)
		}
	}
}

func TestMachineIsLeavingOnlyOnceDrained(t *testing.T) {
	deleted := metav1.NewTime(time.Unix(1e9, 0))
	for _, c := range []struct {
		reason, annotation string
		state              membership.MachineState
		deletion           membership.Deletion
	}{
		{"WaitingForPreDrainHook", HookAnnotation, membership.Present, membership.Deletion{Hook: membership.Hooked}},
		{"DrainingNode", kubeadmHook, membership.Present, membership.Deletion{ProviderHook: true, ProviderDiscounts: true}},
		{"WaitingForVolumeDetach", "", membership.Present, membership.Deletion{}},
		{"InternalError", "", membership.Present, membership.Deletion{}},
		{"WaitingForPreTerminateHook", rke2Hook, membership.Leaving, membership.Deletion{ProviderHook: true}},
		{"WaitingForPreTerminateHook", clusterv1.PausedAnnotation, membership.Present, membership.Deletion{}},
		{"WaitingForInfrastructureDeletion", "", membership.Leaving, membership.Deletion{}},
	} {
		object := &clusterv1.Machine{
			ObjectMeta: metav1.ObjectMeta{Name: "prod-x7k2p", DeletionTimestamp: &deleted, Annotations: map[string]string{c.annotation: ""}},
			Spec:       clusterv1.MachineSpec{FailureDomain: "a"},
			Status: clusterv1.MachineStatus{
				NodeRef:    clusterv1.MachineNodeReference{Name: "cp-1"},
				Addresses:  clusterv1.MachineAddresses{{Type: clusterv1.MachineHostName, Address: "cp-1"}, {Type: clusterv1.MachineInternalIP, Address: "192.0.2.1"}},
				Conditions: []metav1.Condition{{Type: "Ready"}, {Type: "Deleting", Status: metav1.ConditionTrue, Reason: c.reason}},
			},
		}
		want := membership.Machine{
			Name: "cp-1", Aliases: []string{"prod-x7k2p"}, Addresses: []string{"192.0.2.1", "cp-1"}, Zone: "a",
			State: c.state, LeavingSince: deleted.Time, Deletion: &c.deletion,
		}
		Trim(object) // which must keep all that is read
		if diff := cmp.Diff(want, Machine(object)); diff != "" {
			t.Errorf("%s with %q: %s", c.reason, c.annotation, diff)
		}
	}
}

func TestTunnelGoesToTheMachineThatHasTheAddressNow(t *testing.T) {
	r := &routes{naming: membership.Naming{HexSuffix: true}}
	r.learnMember(membership.Member{Name: "cp-10-0123abcd", ClientURLs: []string{"https://192.0.2.1:2379", "https://[2001:db8::1]:2379"}})
	r.learnMachines([]clusterv1.Machine{{Status: clusterv1.MachineStatus{
		NodeRef: clusterv1.MachineNodeReference{Name: "cp-1"}, Addresses: clusterv1.MachineAddresses{{Type: clusterv1.MachineInternalIP, Address: "192.0.2.1"}},
	}}})
	got := []string{r.pod("192.0.2.1", 2379), r.pod("2001:db8::1", 2379), r.pod("192.0.2.1", 2380), r.pod("192.0.2.9", 2379)}
	if diff := cmp.Diff([]string{"etcd-cp-1", "etcd-cp-10", "", ""}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFindClusterNeverGuesses(t *testing.T) {
	cluster := func(namespace, name string) client.Object {
		return &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}
	reader := holding(t, cluster("a", "prod"), cluster("b", "prod"), cluster("b", "test"))
	for name, want := range map[string]string{
		"test": "found b/test", "a/prod": "found a/prod", "prod": "--workload-cluster: a/prod, b/prod", "": "a/prod, b/prod, b/test",
		"pro": `no Cluster is named "pro"`, "a/test": "not found",
	} {
		var got string
		if found, err := findCluster(t.Context(), reader, name); err != nil {
			got = err.Error()
		} else {
			got = "found " + client.ObjectKeyFromObject(found).String()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", name, got, want)
		}
	}
}
