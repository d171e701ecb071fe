//go:build e2e

// Package kops_test runs quorate against real etcd laid out as kops lays it out.
// Neither kops nor etcd-manager runs: the tests play their part.
package kops_test

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	sandboxtest.SetProbeTimeout(6 * time.Second)
	rig.Main(m)
}

const (
	domain      = ".internal.shop.example.test"
	localhost   = "127.0.0.1 localhost\n"
	groupPrefix = "control-plane-us-east-1"
	fiveZones   = "../../internal/platform/kops/testdata/five-zones.yaml"
	threeZones  = "../../internal/platform/kops/testdata/three-zones.yaml"
)

var (
	clusters = []sandbox.ClusterSpec{
		{Name: "main", MemberName: "etcd-{name}", ClientPort: 4001, PeerPort: 2380},
		{Name: "events", MemberName: "etcd-events-{name}", ClientPort: 4002, PeerPort: 2381},
	}
	managerPorts = map[string]string{"main": "3996", "events": "3997"}
)

// site is a kops control plane. Machines are named as members are in etcdMembers.
type site struct {
	*sandbox.ControlPlane
	t        *testing.T
	hosts    string
	managers map[string][]net.Listener
	api      *rig.APIServer
	// shell is shared by all hosts, with its stand-ins and working directory.
	shell sandboxtest.Shell
}

// start boots members a to e in five zones.
func start(t *testing.T) *site {
	t.Helper()
	return startWith(t, "https", "a", "b", "c", "d", "e")
}

// startWith boots the members, with events on that scheme. etcd finds its peers in a
// hosts file that is mounted over the real one, in the tests' own mount namespace.
// quorate never sees that file.
func startWith(t *testing.T, eventsScheme string, names ...string) *site {
	t.Helper()
	s := &site{t: t, hosts: filepath.Join(t.TempDir(), "hosts"), managers: map[string][]net.Listener{}, shell: sandboxtest.NewShell(t)}
	sandboxtest.WriteFile(t, s.hosts, "")
	rig.Configure(t, "mount --bind "+s.hosts+" /etc/hosts")
	t.Cleanup(func() { rig.Configure(t, "umount -l /etc/hosts") })

	s.ControlPlane = sandboxtest.New(t, sandbox.Options{
		Clusters: clusters, Machines: machines(names...),
		Configure: func(m *sandbox.Member) error {
			if m.Cluster.Name == "events" {
				m.ClientURL = strings.Replace(m.ClientURL, "https", eventsScheme, 1)
			}
			return nil
		},
		Flags: []string{"--heartbeat-interval=250", "--election-timeout=2500"}, // ten members share the processors
	})
	for _, m := range s.Machines() {
		s.boot(m)
	}
	sandboxtest.Check(t, s.Bootstrap(sandboxtest.Context(t)))
	return s
}

func machines(names ...string) []sandbox.MachineSpec {
	var specs []sandbox.MachineSpec
	for _, name := range names {
		specs = append(specs, sandbox.MachineSpec{Name: name, Zone: "us-east-1" + name[:1]})
	}
	return specs
}

func (s *site) root(machine string) string { return filepath.Join(s.Dir, "hosts", machine) }

// boot gives a machine the files of nodeup and etcd-manager, and starts its managers.
func (s *site) boot(m *sandbox.Machine) {
	t, root := s.t, s.root(m.Name)
	for _, c := range s.Clusters {
		member := c.Member(m.Name)
		host := member.Name + domain
		url := func(host string, port int) string { return fmt.Sprintf("%s://%s:%d", schemeOf(c), host, port) }
		member.ListenClientURLs, member.ListenPeerURLs = url(m.Address, c.ClientPort), url(m.Address, c.PeerPort)
		member.ClientURL, member.PeerURL = url(host, c.ClientPort), url(host, c.PeerPort)
		member.Server, member.Peer = sandbox.KeyPair{}, sandbox.KeyPair{}
		if schemeOf(c) == "https" {
			// No certificate has the machine's address.
			pair, err := s.PKI.Issue(sandbox.CertSpec{
				CommonName: member.Name, Hosts: []string{member.Name, host, "127.0.0.1", "::1"},
				CertFile: filepath.Join(root, "mnt/master-vol-"+c.Name, "pki/token/clients/server.crt"),
			})
			sandboxtest.Check(t, err)
			member.Server, member.Peer = pair, pair
		}

		sandboxtest.WriteFile(t, fmt.Sprintf("%s/etc/kubernetes/manifests/etcd-%s-%s.manifest", root, c.Name, groupPrefix+m.Name),
			"kind: Pod\nspec:\n  containers:\n  - command:\n    - "+strings.Join(managerCommand(c), "\n    - "))
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(m.Address, managerPorts[c.Name]))
		sandboxtest.Check(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		s.managers[m.Name] = append(s.managers[m.Name], listener)
	}
	for name, from := range map[string]string{"etcd-ca.crt": s.ClientCert.CAFile, "etcd-client.crt": s.ClientCert.CertFile, "etcd-client.key": s.ClientCert.KeyFile} {
		sandboxtest.WriteFile(t, filepath.Join(root, "srv/kubernetes/kube-apiserver", name), sandboxtest.ReadFile(t, from))
	}
	sandboxtest.WriteFile(t, root+"/etc/hosts", localhost)
	s.writeHosts()
	if s.api != nil {
		s.register(m)
	}
}

func schemeOf(c *sandbox.Cluster) string {
	scheme, _, _ := strings.Cut(c.Member("a").ClientURL, ":")
	return scheme
}

func managerCommand(c *sandbox.Cluster) []string {
	return []string{
		"/etcd-manager", fmt.Sprintf("--client-urls=%s://__name__:%d", schemeOf(c), c.ClientPort),
		fmt.Sprintf("--peer-urls=%s://__name__:%d", schemeOf(c), c.PeerPort),
		"--grpc-port=" + managerPorts[c.Name], "--dns-suffix=" + domain,
	}
}

// managersHosts is where the kubelet keeps the hosts file of a machine's manager.
func (s *site) managersHosts(machine string, c *sandbox.Cluster) string {
	return fmt.Sprintf("%s/var/lib/kubelet/pods/%x/etc-hosts", s.root(machine), c.Name)
}

// writeHosts lists the machines whose managers run, in each manager's own file.
func (s *site) writeHosts() {
	all := localhost
	for _, c := range s.Clusters {
		var entries string
		for _, m := range s.Machines() {
			if s.managers[m.Name] != nil {
				entries += m.Address + "\t" + c.Member(m.Name).Name + domain + "\n"
			}
		}
		all += entries
		key := "etcd-manager[" + strings.TrimSuffix(c.MemberName, "-{name}") + "]"
		for name := range s.managers {
			sandboxtest.WriteFile(s.t, s.managersHosts(name, c),
				localhost+"# Begin host entries managed by "+key+" - do not edit\n"+entries+"# End host entries managed by "+key+"\n")
		}
	}
	sandboxtest.WriteFile(s.t, s.hosts, all)
}

// startAPI starts an API server on machine a, with a Node for each machine.
func (s *site) startAPI() {
	s.api = rig.StartAPIServer(s.t, s.ControlPlane, "--etcd-servers="+s.Main().Member("a").ClientURL)
	for _, m := range s.Machines() {
		s.register(m)
	}
}

func (s *site) register(m *sandbox.Machine) {
	t, core := s.t, s.api.Client.CoreV1()
	sandboxtest.WriteFile(t, s.root(m.Name)+"/var/lib/kops/kubeconfig", sandboxtest.ReadFile(t, s.api.Kubeconfig))
	node := rig.ControlPlaneNode(nodeOf(m.Name), m.Address)
	node.Labels["kops.k8s.io/instancegroup"], node.Labels[corev1.LabelTopologyZone] = groupPrefix+m.Name, m.Zone
	node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: node.Name + ".ec2.internal"})
	s.api.CreateNode(t, node)
	for _, c := range s.Clusters {
		app := "etcd-manager-" + c.Name
		_, err := core.Pods(metav1.NamespaceSystem).Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: app + "-" + nodeOf(m.Name), Labels: map[string]string{"k8s-app": app}},
			Spec:       corev1.PodSpec{NodeName: nodeOf(m.Name), Containers: []corev1.Container{{Name: "manager", Image: "none", Command: managerCommand(c)}}},
		}, metav1.CreateOptions{})
		sandboxtest.Check(t, err)
	}
}

// nodeOf is an instance ID, which says nothing of the member.
func nodeOf(machine string) string { return fmt.Sprintf("i-0%x", machine) }

// launch boots a newcomer, whose managers then wait for a place.
func (s *site) launch(name string) {
	if !slices.ContainsFunc(s.Machines(), func(m *sandbox.Machine) bool { return m.Name == name }) {
		sandboxtest.AddMachine(s.t, s.ControlPlane, name, machines(name)[0].Zone)
	}
	s.boot(s.Machine(name))
}

// seat does what etcd-manager does once there is room.
func (s *site) seat(name string) {
	for _, c := range s.Clusters {
		sandboxtest.Check(s.t, c.AddVoter(sandboxtest.Context(s.t), name))
	}
}

// deleteGroup ends a machine as kops delete instancegroup does: without a word to etcd.
// Its name stays in the other managers' hosts files until they next write them.
func (s *site) deleteGroup(name string) {
	s.Kill(name)
	for _, listener := range s.managers[name] {
		sandboxtest.Check(s.t, listener.Close())
	}
	delete(s.managers, name)
	if s.api != nil {
		s.api.DeleteNode(s.t, nodeOf(name))
	}
}

// on runs a command line on a control-plane host.
func (s *site) on(machine, command string) sandboxtest.Result {
	s.t.Helper()
	return rig.OnHost(s.t, s.shell, s.root(machine)).Run(command)
}

// fromWorkstation runs quorate where no member's name resolves.
func (s *site) fromWorkstation(args string) sandboxtest.Result {
	s.t.Helper()
	shell := s.shell.With("KUBECONFIG=" + s.api.Kubeconfig).With(s.ClientCert.ClientEnv()...)
	return rig.OnHost(s.t, shell, s.root("workstation")).Run("quorate " + args)
}

func (s *site) wantVoters(want ...string) {
	s.t.Helper()
	sandboxtest.WantVoters(s.t, s.ControlPlane, want...)
}

// awaitHealthy waits out the election that follows a kill.
func (s *site) awaitHealthy(machines ...string) {
	for _, c := range s.Clusters {
		for _, name := range machines {
			sandboxtest.Check(s.t, c.Member(name).WaitReady(sandboxtest.Context(s.t)))
		}
	}
}
