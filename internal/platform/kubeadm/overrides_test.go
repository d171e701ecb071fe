package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

const overriding = "--" + overridesFlag + "="

// further describes the clusters beside the main one, and those left out.
func further(l layout.Layout) string {
	var parts []string
	for _, c := range l.Clusters[1:] {
		parts = append(parts, fmt.Sprintf("%s %s:%d %v", c.Spec.Name, c.Spec.ClientScheme, c.Spec.ClientPort, c.Endpoints))
	}
	for _, note := range l.Notes {
		parts = append(parts, strings.SplitN(note, ",", 2)[0])
	}
	return strings.Join(parts, "; ")
}

func eventsManifest(t *testing.T) string {
	return strings.NewReplacer("  name: etcd\n  namespace", "  name: etcd-events\n  namespace", ":2379", ":2383", ":2380", ":2384", "/var/lib/etcd", "/var/lib/events").Replace(stock(t))
}

func TestOverridesOnAHost(t *testing.T) {
	system := lookupHost
	t.Cleanup(func() { lookupHost = system })
	lookupHost = func(_ context.Context, host string) ([]string, error) {
		return map[string][]string{"here": {"192.0.2.1"}, "there": {"198.51.100.1"}}[host], nil
	}
	const events = "events https:2383 [https://192.0.2.2:2383]"
	for flags, want := range map[string]string{
		overriding + "/events#https://127.0.0.1:2383":                                                     events,
		"--etcd_servers_overrides /events#https://192.0.2.2:2383":                                         events,
		overriding + "/events#192.0.2.2:2383,events.k8s.io/events#192.0.2.2:2383":                         events,
		overriding + "/events#https://192.0.2.2:2383 " + overriding + "a.io/leases#http://192.0.2.1:2385": events + "; leases http:2385 [http://192.0.2.1:2385]",
		overriding + "/events#https://192.0.2.1:2379":                                                     "",
		overriding + "/events#https://198.51.100.1:2379;https://198.51.100.2:2379":                        "Not covered: the etcd for events",
		overriding + "/events#https://there:2383":                                                         "Not covered: the etcd for events",
		overriding + "/events#https://here:2383":                                                          "events https:2383 [https://here:2383]",
		overriding + "/events#https://unresolved:2383":                                                    "events https:2383 [https://unresolved:2383]",
	} {
		l, err := Reader{}.ReadHost(layouttest.Host(t, layouttest.Files{
			etcdManifest: stock(t), apiManifest: apiServerManifest(append(strings.Fields(flags), "--etcd-servers=https://127.0.0.1:2379", "--etcd-cafile=/ca.crt")...),
		}))
		if err != nil || further(l) != want {
			t.Errorf("%s: got %q, %v; want %q", flags, further(l), err, want)
		}
	}
}

func TestNoClusterOfAHostIsLeftOutInSilence(t *testing.T) {
	readHost := func(api string) (layout.Layout, error) {
		return Reader{}.ReadHost(layouttest.Host(t, layouttest.Files{etcdManifest: stock(t), manifestDir + "/events.yaml": eventsManifest(t), apiManifest: api}))
	}
	l, err := readHost(apiServerManifest(overriding + "/events#https://198.51.100.9:2383"))
	if err != nil || len(l.Clusters) != 2 || l.Findings != nil || l.Notes != nil || !slices.Contains(l.SelfPeerURLs, "https://192.0.2.2:2384") {
		t.Errorf("behind a load balancer: %+v, %v", l, err)
	}
	l, err = readHost("{")
	if notes := strings.Join(l.Notes, "\n"); err != nil || len(l.Findings) != 1 || !strings.Contains(notes, apiManifest) || !strings.Contains(notes, "events.yaml runs") {
		t.Errorf("a broken API server manifest: %q, %v", notes, err)
	}
	for _, value := range []string{"/events", "/events#https://$(IP):2383", "/events#unix:///run/e", "events#https://a:1"} {
		if _, err := readHost(apiServerManifest(overriding + value)); !errors.Is(err, layout.ErrUncovered) || !strings.Contains(err.Error(), value) {
			t.Errorf("%s: %v", value, err)
		}
	}
}

func TestOverridesFromTheAPIServer(t *testing.T) {
	// The other cluster's Pod has kubeadm's labels, and comes first.
	api := &layouttest.API{AllNodes: oneNode(), Pods: slices.Concat(
		mirrorPod("etcd", "--name=events-1", "--advertise-client-urls=https://127.0.0.1:2383,https://192.0.2.1:2383"),
		mirrorPod("etcd", "--name=cp-1", "--advertise-client-urls=https://192.0.2.1:2379"),
		mirrorPod("kube-apiserver", overriding+"/events#https://localhost:2383"),
		mirrorPod("kube-apiserver", overriding+"/pods#https://localhost:2385"),
	)}
	api.Pods[3].Spec.NodeName = "deleted"
	l, err := Reader{}.Discover(t.Context(), api)
	if err != nil || further(l) != "events https:2383 []" || l.Clusters[0].Spec.ClientPort != 2379 {
		t.Fatalf("got %+v, %v", l, err)
	}
	all, err := l.Machines(t.Context(), api)
	if err != nil || all[0].Members["main"].MemberName != "cp-1" || all[0].Members["events"].ClientURL != "https://192.0.2.1:2383" {
		t.Errorf("machines: %+v, %v", all, err)
	}
	if _, err := stacked().Machines(t.Context(), api); !errors.Is(err, layout.ErrUncovered) {
		t.Errorf("from a host that does not know of it: %v", err)
	}

	api.Pods, api.PodsErr = nil, apierrors.NewForbidden(corev1.Resource("pods"), "", nil)
	for _, args := range []string{"{etcd-servers-overrides: '/events#https://192.0.2.1:2383'}", "[{name: etcd-servers-overrides, value: '/events#https://192.0.2.1:2383'}]"} {
		api.ConfigMaps = map[string]map[string]string{"kubeadm-config": {"ClusterConfiguration": "apiServer: {extraArgs: " + args + "}"}}
		if l, err := (Reader{}).Discover(t.Context(), api); err != nil || further(l) != "events https:2383 []; Pods of kube-system may not be listed" {
			t.Errorf("by kubeadm-config: %q, %v", further(l), err)
		}
	}
}

func TestNodeWithAMemberIsAMachineWithoutItsLabel(t *testing.T) {
	api := &layouttest.API{AllNodes: oneNode(), Pods: slices.Concat(mirrorPod("etcd"), mirrorPod("etcd"))}
	api.Pods[0].Spec.NodeName, api.Pods[1].Spec.NodeName = "w-1", "deleted"
	if all, err := stacked().Machines(t.Context(), api); err != nil || len(all) != 2 || all[1].Name != "w-1" {
		t.Errorf("got %+v, %v", all, err)
	}
}
