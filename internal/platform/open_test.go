package platform_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const (
	manifestPath = "/etc/kubernetes/manifests/etcd.yaml"
	adminConf    = "/etc/kubernetes/admin.conf"
)

// nodeServer is an API server that knows only Nodes, and can be made to fail in
// ways that a real one cannot on cue. The real one is in e2e/kubeadm.
type nodeServer struct {
	nodes    []corev1.Node
	hang     bool
	requests atomic.Int32
}

func (s *nodeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case s.hang:
		<-r.Context().Done()
	case r.URL.Path == "/api/v1/nodes":
		_ = json.NewEncoder(w).Encode(corev1.NodeList{Items: s.nodes})
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

// kubeconfig starts the server and returns the text of a kubeconfig for it.
func (s *nodeServer) kubeconfig(t *testing.T) string {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return kubeconfigFor(fmt.Sprintf("server: %q", server.URL))
}

func kubeconfigFor(cluster string) string {
	return "{clusters: [{name: c, cluster: {" + cluster + "}}], users: [{name: u, user: {token: t}}]," +
		" contexts: [{name: c, context: {cluster: c, user: u}}], current-context: c}"
}

func manifest(name, clientURL, peerURL string) string {
	return fmt.Sprintf("{kind: Pod, spec: {containers: [{command: [etcd, --name, %s, --data-dir, /var/lib/etcd,"+
		" --advertise-client-urls, %q, --initial-advertise-peer-urls, %q]}]}}", name, clientURL, peerURL)
}

func TestOpenSaysWhatIsMissing(t *testing.T) {
	if _, err := platform.Open(t.Context(), platform.Options{Root: t.TempDir()}); errors.Is(err, platform.ErrNotDetected) {
		t.Error("a --root that holds nothing must be an error, not a reason to look elsewhere")
	}
	stacked := manifest("cp-1", "https://"+closedPort(), "https://"+closedPort())
	root := func(files layouttest.Files) string { return string(layouttest.Host(t, files)) }
	for want, opts := range map[string]platform.Options{
		`unknown platform "openshift"`:                        {Platform: "openshift"},
		"no such file or directory":                           {Root: t.TempDir() + "/host"},
		"does not hold the files of a k3s control-plane host": {Platform: platform.K3s, Root: root(layouttest.Files{manifestPath: stacked})},
		"choose with --platform":                              {Root: root(layouttest.Files{manifestPath: stacked, "/var/lib/rancher/k3s/server/db/etcd/name": "a"})},
		"/etc/kubernetes/pki/etcd/ca.crt":                     {Root: root(layouttest.Files{manifestPath: stacked})},
	} {
		if _, err := platform.Open(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHungAPIServerIsWaitedForOnce(t *testing.T) {
	api := &nodeServer{hang: true}
	root := layouttest.Host(t, layouttest.Files{
		manifestPath: manifest("cp-1", "http://"+closedPort(), "http://"+closedPort()), adminConf: api.kubeconfig(t),
	})
	cp, err := platform.Open(t.Context(), platform.Options{Root: string(root), ProbeTimeout: 50 * time.Millisecond})
	sandboxtest.Check(t, err)
	for range 3 {
		inv, err := cp.Inventory(t.Context())
		if err != nil || inv.Source != membership.NoInventory || !strings.Contains(strings.Join(inv.Unseen, ""), "did not answer") {
			t.Fatalf("got %+v, %v", inv, err)
		}
	}
	if n := api.requests.Load(); n > 1 {
		t.Errorf("%d requests", n)
	}
}

func closedPort() string {
	server := httptest.NewServer(nil)
	defer server.Close()
	return server.Listener.Addr().String()
}

func look(ctx context.Context, opts platform.Options) (*membership.View, error) {
	cp, err := platform.Open(ctx, opts)
	if err != nil {
		return nil, err
	}
	session := cp.Open("test", 0)
	defer session.Close()
	return session.Look(ctx, nil)
}

func TestKubeadmHostOnRealEtcd(t *testing.T) {
	etcd := sandboxtest.Start(t, sandbox.Options{Plain: true})
	self := etcd.Main().Member("cp-1")
	var nodes []corev1.Node
	for _, m := range etcd.Machines() {
		nodes = append(nodes, layouttest.Node(m.Name, kube.ControlPlaneLabel, m.Address))
	}
	own := manifest(self.Name, self.ClientURL, self.PeerURL)
	host := func(api *nodeServer) string {
		return string(layouttest.Host(t, layouttest.Files{manifestPath: own, adminConf: api.kubeconfig(t)}))
	}
	expect := func(what string, opts platform.Options, want string) {
		t.Helper()
		sandboxtest.Eventually(t, what, func() error {
			view, err := look(t.Context(), opts)
			if err != nil {
				return err
			}
			got := fmt.Sprintf("source=%s unseen=%d", view.Inventory.Source, len(view.Inventory.Unseen))
			for _, m := range view.Clusters[0].Members {
				got += fmt.Sprintf(" %s:%s:%t", m.Name, m.Health, m.Machine != nil)
			}
			if got != want {
				return fmt.Errorf("got %s, want %s", got, want)
			}
			return nil
		})
	}

	expect("Nodes", platform.Options{Root: host(&nodeServer{nodes: nodes})},
		"source=observed unseen=0 cp-1:healthy:true cp-2:healthy:true cp-3:healthy:true")
	expect("an empty listing", platform.Options{Root: host(&nodeServer{})},
		"source= unseen=1 cp-1:healthy:false cp-2:healthy:false cp-3:healthy:false")
	expect("a dedicated etcd host", platform.Options{Root: string(layouttest.Host(t, layouttest.Files{manifestPath: own}))},
		"source= unseen=0 cp-1:healthy:false cp-2:healthy:false cp-3:healthy:false")

	self.Stop()
	const blind = "source= unseen=1 cp-1:down:false cp-2:healthy:false cp-3:healthy:false"
	given := controlplane.Connection{Endpoints: []string{etcd.Main().Member("cp-2").ClientURL}}
	expect("given endpoints", platform.Options{Root: host(&nodeServer{}), Connection: given}, blind)

	// The manifest names no peer, so only the data directory leads to the others.
	root := host(&nodeServer{})
	sandboxtest.Check(t, os.CopyFS(root+"/var/lib/etcd/member/snap", os.DirFS(self.DataDir+"/member/snap")))
	if !etcd.SharedAddress() { // where client ports differ, they cannot be guessed
		expect("the data directory", platform.Options{Root: root}, blind)
	}
}
