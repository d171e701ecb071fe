package platform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const apiManifestPath = "/etc/kubernetes/manifests/kube-apiserver.yaml"

func overriding(urls ...string) string {
	return fmt.Sprintf("{kind: Pod, spec: {containers: [{command: [kube-apiserver, '--etcd-servers-overrides=/events#%s']}]}}", strings.Join(urls, ";"))
}

func TestOverriddenClusterCountsOnRealEtcd(t *testing.T) {
	etcd := sandboxtest.Start(t, sandbox.Options{Plain: true, Clusters: []sandbox.ClusterSpec{{Name: "main"}, {Name: "events"}}})
	if etcd.SharedAddress() {
		t.Skip("machines need addresses of their own")
	}
	self, events, api := etcd.Main().Member("cp-1"), etcd.Cluster("events"), &nodeServer{nodes: []corev1.Node{}}
	for _, m := range etcd.Machines() {
		api.nodes = append(api.nodes, layouttest.Node(m.Name, kube.ControlPlaneLabel, m.Address))
	}
	own := manifest(self.Name, self.ClientURL, self.PeerURL)
	opts := platform.Options{Root: string(layouttest.Host(t, layouttest.Files{
		manifestPath: own, manifestPath + ".old": own, apiManifestPath: overriding(events.Endpoints()...), adminConf: api.kubeconfig(t),
	}))}

	// Main could spare cp-2, and events cannot.
	events.Member("cp-3").Stop()
	sandboxtest.Eventually(t, "the refusal", func() error {
		view, err := look(t.Context(), opts)
		if err != nil {
			return err
		}
		refusals := advice.ExplainAll(view, planner.Outage{Machines: []string{"cp-2"}}.Check(view).Refusals)
		if len(refusals) != 1 || refusals[0].Code != advice.CodeWouldLoseQuorum || refusals[0].Cluster != "events" {
			return fmt.Errorf("refusals: %v", refusals)
		}
		if !slices.ContainsFunc(advice.Findings(view), func(f advice.Finding) bool { return f.Code == advice.CodeStrayManifest }) {
			return fmt.Errorf("findings: %v", advice.Findings(view))
		}
		return nil
	})
}

func TestGivenEndpointsLeaveEachClusterItsScheme(t *testing.T) {
	pki := newPKI(t)
	pair, err := pki.Issue(sandbox.CertSpec{CommonName: "client"})
	sandboxtest.Check(t, err)
	root := layouttest.Host(t, layouttest.Files{
		manifestPath: manifest("cp-1", "https://127.0.0.1:1", "https://127.0.0.1:2"), apiManifestPath: overriding("http://127.0.0.1:3"),
	})
	for _, given := range []string{"https://127.0.0.9:1", "http://127.0.0.9:3", "127.0.0.9:1"} {
		cp := openPatiently(t, platform.Options{Root: string(root), Connection: controlplane.Connection{
			Endpoints: []string{given}, CACert: pair.CAFile, Cert: pair.CertFile, Key: pair.KeyFile,
		}})
		if cp.DefaultCluster != "main" {
			t.Errorf("a command for one cluster takes %q", cp.DefaultCluster)
		}
		if got := slices.Concat(cp.Connections[0].Endpoints, cp.Connections[1].Endpoints); !slices.Equal(got, []string{"https://127.0.0.9:1", "http://127.0.0.9:3"}) {
			t.Errorf("%s: got %v", given, got)
		}
	}
}
