package kops

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const systemHosts = `127.0.0.1 localhost api.internal.k.test
# Begin host entries managed by etcd-manager[etcd] - do not edit
10.0.0.1	etcd-a.internal.k.test main.etcd.internal.k.test
10.0.0.2	etcd-b.internal.k.test
# End host entries managed by etcd-manager[etcd]
# Begin host entries managed by etcd-manager[etcd-cilium] - do not edit
fd00::2	vol-17.internal.k.test
# End host entries managed by etcd-manager[etcd-cilium]
10.0.0.2 ETCD-EVENTS-B.internal.k.test # by hand
10.0.0.9 kops-controller.internal.k.test
`

func TestReadHost(t *testing.T) {
	root := layouttest.Host(t, layouttest.Files{
		"/etc/hosts": systemHosts,
		"/etc/kubernetes/manifests/etcd-main-cp-1.manifest":           "command: [sh, -c, 'exec /etcd-manager --client-urls=https://__name__:4001 > /tmp/pipe']",
		"/etc/kubernetes/manifests/etcd-events-cp-1.manifest":         "args:\n- --client-urls=https://__name__:5002\n- --peer-urls=https://__name__:5381",
		"/etc/kubernetes/pki/etcd-manager-cilium/etcd-clients-ca.key": "",
	})
	if got := (Reader{}).Detect(root); !strings.HasSuffix(got, "etcd-main-cp-1.manifest") {
		t.Errorf("detected by %q", got)
	}
	pki, err := sandbox.NewPKI(t.TempDir())
	sandboxtest.Check(t, err)
	for i, name := range []string{"etcd-b", "etcd-events-b"} {
		_, err := pki.Issue(sandbox.CertSpec{CommonName: name, CertFile: filepath.Join(string(root), fmt.Sprintf("mnt/disks/master-vol-%d/pki/token/clients/server.crt", i))})
		sandboxtest.Check(t, err)
	}

	l, err := Reader{}.ReadHost(root)
	sandboxtest.Check(t, err)
	got := []string{l.SelfName, strings.Join(l.SelfPeerURLs, " "), l.Resolve("etcd-a.internal.k.test")}
	for _, c := range l.Clusters {
		got = append(got, fmt.Sprint(c.Spec.Name, c.Endpoints, len(c.Fallbacks()), " ", c.Credentials.Key))
	}
	want := []string{
		"etcd-b", "https://etcd-b.internal.k.test:2380 https://etcd-events-b.internal.k.test:5381", "10.0.0.1",
		"main[https://etcd-b.internal.k.test:4001] 2 /srv/kubernetes/kube-apiserver/etcd-client.key",
		"events[https://etcd-events-b.internal.k.test:5002] 1 /srv/kubernetes/kube-apiserver/etcd-client.key",
		"cilium[https://vol-17.internal.k.test:4003] 1 /etc/kubernetes/pki/etcd-manager-cilium/etcd-clients-ca.key",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	shared := membership.Member{PeerURLs: []string{"https://etcd-cilium-a.internal.k.test:2382"}, ClientURLs: []string{"https://api.internal.k.test:4003"}}
	if got := fmt.Sprint(l.Clusters[2].ClientURLs(shared)); got != "[https://etcd-cilium-a.internal.k.test:4003]" {
		t.Error(got)
	}
}

func TestKubeadmHostIsNotKops(t *testing.T) {
	if got := (Reader{}).Detect(layouttest.Host(t, layouttest.Files{"/etc/kubernetes/manifests/etcd.yaml": ""})); got != "" {
		t.Error(got)
	}
}

func node(name, group, address string) corev1.Node {
	n := layouttest.Node(name, kube.ControlPlaneLabel, address)
	n.Labels[groupLabel] = group
	return n
}

func managerPod(node string, args ...string) corev1.Pod {
	pod := corev1.Pod{Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Args: args}}}}
	pod.Labels = map[string]string{"k8s-app": "etcd-manager-main"}
	return pod
}

func describe(machines []membership.Machine) string {
	var all []string
	for _, m := range machines {
		seat := m.Members["main"]
		all = append(all, fmt.Sprintf("%s%v %s %q running=%v unidentified=%v", m.Name, m.Aliases, m.State, seat.MemberName, seat.AgentRunning, seat.Unidentified))
	}
	return strings.Join(all, "\n")
}

// tunnelAPI forwards to the manager Pod of the Node i-1.
type tunnelAPI struct{ *layouttest.API }

func (tunnelAPI) PortForward(ctx context.Context, pod string, port int) (net.Conn, error) {
	if pod != "etcd-manager-main-i-1" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
}

// From a workstation there is no hosts file, and the group's name can mislead.
func TestMembersAreAskedWhoTheyAre(t *testing.T) {
	cp := sandboxtest.New(t, sandbox.Options{Machines: sandbox.Machines(1), SharedAddress: true})
	member := cp.Main().Member("cp-1")
	var err error
	member.Server, err = cp.PKI.Issue(sandbox.CertSpec{CommonName: "etcd-a-2", Hosts: []string{"etcd-a-2", "api.internal.k.test", "etcd-a-2.internal.k.test", "127.0.0.1"}})
	sandboxtest.Check(t, err)
	sandboxtest.Check(t, cp.Bootstrap(sandboxtest.Context(t)))

	dead := node("i-3", "cp-c", "")
	dead.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	api := tunnelAPI{&layouttest.API{
		AllNodes: []corev1.Node{node("i-1", "cp-a", ""), node("i-2", "cp-b", ""), dead},
		Pods:     []corev1.Pod{managerPod("i-1", "--client-urls="+member.ClientURL, "--dns-suffix=.internal.k.test"), managerPod("i-2"), managerPod("i-3")},
	}}
	l, err := Reader{}.Discover(t.Context(), api)
	sandboxtest.Check(t, err)
	var live []membership.Machine
	sandboxtest.Eventually(t, "the member is identified", func() error {
		live, err = l.Machines(t.Context(), api)
		if diff := cmp.Diff(`i-1[cp-a] present "etcd-a-2" running=true unidentified=false
i-2[cp-b] present "" running=true unidentified=true
i-3[cp-c] present "" running=false unidentified=true`, describe(live)); diff != "" {
			return fmt.Errorf("%s: %w", diff, err)
		}
		return nil
	})

	declared, err := load(t, manifests("a-2:cp-a-2:x", "b:cp-b:y", "c:cp-c:-")).Machines(l, live)
	sandboxtest.Check(t, err)
	if diff := cmp.Diff(`cp-a-2[i-1] present "etcd-a-2" running=true unidentified=false
cp-b[i-2] present "etcd-b" running=true unidentified=false
cp-c[i-3] leaving "etcd-c" running=false unidentified=false`, describe(declared)); diff != "" {
		t.Error(diff)
	}
	if _, err := load(t, strings.Replace(manifests("a:a:x"), "k.test", "other.test", 1)).Machines(l, live); err == nil {
		t.Error("the manifests of another cluster were accepted")
	}
}

// Manifests do not say that a cluster is on plain HTTP, and its members have no certificate.
func TestPlainMembersAreAskedWhoTheyAre(t *testing.T) {
	cp := sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1), SharedAddress: true, Plain: true})
	member := cp.Main().Member("cp-1")
	const peerURL = "http://etcd-a.internal.k.test:2380"
	_, err := member.Client().MemberUpdate(sandboxtest.Context(t), uint64(member.ID()), []string{peerURL})
	sandboxtest.Check(t, err)

	api := tunnelAPI{&layouttest.API{
		AllNodes: []corev1.Node{node("i-1", "cp-a", "")},
		Pods:     []corev1.Pod{managerPod("i-1", "--client-urls="+member.ClientURL)},
	}}
	m := load(t, manifests("a:cp-a:x"))
	l := m.Layout()
	live, err := l.Machines(t.Context(), api)
	sandboxtest.Check(t, err)
	declared, err := m.Machines(l, live)
	sandboxtest.Check(t, err)
	for _, machine := range append(live, declared...) {
		if seat := machine.Members["main"]; seat.MemberName != "etcd-a" || seat.PeerURL != peerURL {
			t.Errorf("%s: %+v", machine.Name, seat)
		}
	}
}

func TestManagerIsSeenBeforeItsNode(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	sandboxtest.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	l, err := Reader{}.ReadHost(layouttest.Host(t, layouttest.Files{
		"/etc/hosts": "127.0.0.1 etcd-new.internal.k.test",
		"/etc/kubernetes/manifests/etcd.manifest": "--grpc-port=" + port,
	}))
	sandboxtest.Check(t, err)
	if got := l.Agents(t.Context(), []membership.Machine{{Addresses: []string{"127.0.0.1"}}}); len(got) > 0 {
		t.Errorf("a listed machine is given again: %s", describe(got))
	}
	if got := describe(l.Agents(t.Context(), nil)); got != `new[] present "etcd-new" running=true unidentified=false` {
		t.Error(got)
	}
}

func TestUnlistedManagerHoldsBackALiveRemoval(t *testing.T) {
	agent := func(name string) membership.Machine {
		return membership.Machine{Name: name, Members: map[string]membership.MemberSpec{"main": {MemberName: "etcd-" + name, AgentRunning: true}}}
	}
	view := observe(nil, "a b c d")
	view.Inventory.Platform.EvictsSurplus = true
	view.Inventory.Agents = []membership.Machine{agent("a"), agent("d"), agent("e")}
	request := planner.Request{Goal: planner.Goal{Kind: planner.RemoveNamed, Targets: []string{"d"}}}
	if refusals := planner.Make(view, request).Refusals; len(refusals) != 1 || refusals[0].Cause != planner.NewcomerRunning {
		t.Errorf("with a newcomer: %v", refusals)
	}
	request.Done = []planner.Step{{Action: planner.Remove, Cluster: "main", Name: "etcd-e"}}
	if refusals := planner.Make(view, request).Refusals; len(refusals) > 0 {
		t.Errorf("once this run has removed e: %v", refusals)
	}
}

func TestManifestsThatCannotBeAnInventory(t *testing.T) {
	good := manifests("a:a:x")
	for text, want := range map[string]string{
		strings.Replace(good, "spec:\n", "spec:\n  cloudProvider: hetzner\n", 1):     "named after volume IDs",
		strings.Replace(good, "metadata: {name: a}", "metadata: {name: workers}", 1): "every member would be unwanted",
		strings.Replace(good, "name: events", "name: leases", 1):                     "runs the etcd cluster events",
	} {
		if err := load(t, text).Fit(load(t, good).Layout()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzHostFiles(f *testing.F) {
	f.Add(systemHosts)
	f.Add("--client-urls=https://__name__:4001 --grpc-port=3996 --dns-suffix=.internal.k.test")
	f.Fuzz(func(t *testing.T, text string) {
		file := parseHosts(text)
		for _, h := range append(file.managed, file.other...) {
			if _, ok := portsOf(h.cluster); !ok || h.member() == "" || h.address == "" {
				t.Fatalf("%+v", h)
			}
		}
		if _, ok := layout.ParseEndpoint(readManager("main", text).clientURL("h")); !ok {
			t.Fatal("no client URL")
		}
	})
}

func TestBackupStoreIsTheManagers(t *testing.T) {
	if got := backupStore(kopsHost(t, nil)); got != "s3://backups/main" {
		t.Error(got)
	}
}
