//go:build e2e

// Package kops_test runs quorate against real etcd laid out as kops lays it out.
// Neither kops nor etcd-manager runs: the tests play their part.
package kops_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	probeTimeout = "6s" // the machine may be busy
	domain       = ".internal.shop.example.test"
	groupPrefix  = "control-plane-us-east-1"
	fiveZones    = "../../internal/platform/kops/testdata/five-zones.yaml"
	threeZones   = "../../internal/platform/kops/testdata/three-zones.yaml"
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
}

// start boots members a to e in five zones. etcd finds its peers in a hosts file
// that is mounted over the real one, in the tests' own mount namespace.
func start(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, hosts: filepath.Join(t.TempDir(), "hosts"), managers: map[string][]net.Listener{}}
	t.Setenv("QUORATE_PROBE_TIMEOUT", probeTimeout)
	write(t, s.hosts, "")
	rig.Shell(t, "mount --bind "+s.hosts+" /etc/hosts")
	t.Cleanup(func() { rig.Shell(t, "umount -l /etc/hosts") })

	s.ControlPlane = sandboxtest.New(t, sandbox.Options{
		Clusters: clusters, Machines: machines("a", "b", "c", "d", "e"),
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

func write(t *testing.T, path, text string) {
	t.Helper()
	sandboxtest.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	sandboxtest.Check(t, os.WriteFile(path, []byte(text), 0o700))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	sandboxtest.Check(t, err)
	return string(data)
}

func (s *site) root(machine string) string { return filepath.Join(s.Dir, "hosts", machine) }

// boot gives a machine the files of nodeup and etcd-manager, and starts its managers.
func (s *site) boot(m *sandbox.Machine) {
	t, root := s.t, s.root(m.Name)
	for _, c := range s.Clusters {
		member := c.Member(m.Name)
		host := member.Name + domain
		url := func(host string, port int) string { return fmt.Sprintf("https://%s:%d", host, port) }
		member.ListenClientURLs, member.ListenPeerURLs = url(m.Address, c.ClientPort), url(m.Address, c.PeerPort)
		member.ClientURL, member.PeerURL = url(host, c.ClientPort), url(host, c.PeerPort)
		// No certificate has the machine's address.
		pair, err := s.PKI.Issue(sandbox.CertSpec{
			CommonName: member.Name, Hosts: []string{member.Name, host, "127.0.0.1", "::1"},
			CertFile: filepath.Join(root, "mnt/master-vol-"+c.Name, "pki/token/clients/server.crt"),
		})
		sandboxtest.Check(t, err)
		member.Server, member.Peer = pair, pair

		write(t, fmt.Sprintf("%s/etc/kubernetes/manifests/etcd-%s-%s.manifest", root, c.Name, groupPrefix+m.Name),
			"kind: Pod\nspec:\n  containers:\n  - command:\n    - "+strings.Join(managerCommand(c), "\n    - "))
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(m.Address, managerPorts[c.Name]))
		sandboxtest.Check(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		s.managers[m.Name] = append(s.managers[m.Name], listener)
	}
	for name, from := range map[string]string{"etcd-ca.crt": s.ClientCert.CAFile, "etcd-client.crt": s.ClientCert.CertFile, "etcd-client.key": s.ClientCert.KeyFile} {
		write(t, filepath.Join(root, "srv/kubernetes/kube-apiserver", name), read(t, from))
	}
	sandboxtest.Check(t, os.MkdirAll(root+"/var/lib", 0o700))
	s.writeHosts()
	if s.api != nil {
		s.register(m)
	}
}

func managerCommand(c *sandbox.Cluster) []string {
	return []string{
		"/etcd-manager", fmt.Sprint("--client-urls=https://__name__:", c.ClientPort), fmt.Sprint("--peer-urls=https://__name__:", c.PeerPort),
		"--grpc-port=" + managerPorts[c.Name], "--dns-suffix=" + domain,
	}
}

// writeHosts lists the machines whose managers run.
func (s *site) writeHosts() {
	text := "127.0.0.1 localhost\n"
	for _, c := range s.Clusters {
		key := "etcd-manager[" + strings.TrimSuffix(c.MemberName, "-{name}") + "]"
		text += "# Begin host entries managed by " + key + " - do not edit\n"
		for _, m := range s.Machines() {
			if s.managers[m.Name] != nil {
				text += m.Address + "\t" + c.Member(m.Name).Name + domain + "\n"
			}
		}
		text += "# End host entries managed by " + key + "\n"
	}
	write(s.t, s.hosts, text)
	for name := range s.managers {
		write(s.t, s.root(name)+"/etc/hosts", text)
	}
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
	write(t, s.root(m.Name)+"/var/lib/kops/kubeconfig", read(t, s.api.Kubeconfig))
	_, err := core.Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeOf(m.Name), Labels: map[string]string{
			"node-role.kubernetes.io/control-plane": "", "kops.k8s.io/instancegroup": groupPrefix + m.Name, corev1.LabelTopologyZone: m.Zone,
		}},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: m.Address}, {Type: corev1.NodeInternalDNS, Address: nodeOf(m.Name) + ".ec2.internal"},
		}},
	}, metav1.CreateOptions{})
	sandboxtest.Check(t, err)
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
		_, err := s.AddMachine(name, machines(name)[0].Zone)
		sandboxtest.Check(s.t, err)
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
func (s *site) deleteGroup(name string) {
	s.Kill(name)
	for _, listener := range s.managers[name] {
		sandboxtest.Check(s.t, listener.Close())
	}
	delete(s.managers, name)
	s.writeHosts()
	if s.api == nil {
		return
	}
	// The deletion may meet an election.
	sandboxtest.Eventually(s.t, "deleting the Node", func() error {
		core := s.api.Client.CoreV1()
		err := core.Pods(metav1.NamespaceSystem).DeleteCollection(s.t.Context(), *metav1.NewDeleteOptions(0),
			metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodeOf(name)})
		if err != nil {
			return err
		}
		return core.Nodes().DeleteCollection(s.t.Context(), metav1.DeleteOptions{},
			metav1.ListOptions{LabelSelector: "kops.k8s.io/instancegroup=" + groupPrefix + name})
	})
}

// shell runs a command line with a machine's directories in place of this host's.
func (s *site) shell(root, command string) sandboxtest.Result {
	s.t.Helper()
	bin := filepath.Join(s.Dir, "bin")
	write(s.t, bin+"/quorate", "#!/bin/sh\nexec "+sandboxtest.Quorate(s.t)+` "$@"`)
	cmd := exec.Command("unshare", "--mount", "sh", "-ec",
		`for dir in srv mnt var/lib etc; do mkdir -p "$1/$dir"; mount --bind "$1/$dir" "/$dir"; done; eval "$2"`, "sh", root, command)
	cmd.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + root, "QUORATE_PROBE_TIMEOUT=" + probeTimeout}
	return sandboxtest.Spawn(s.t, cmd).Wait()
}

// on runs a command line on a control-plane host.
func (s *site) on(machine, command string) sandboxtest.Result {
	s.t.Helper()
	return s.shell(s.root(machine), command)
}

// fromWorkstation runs quorate where no member's name resolves.
func (s *site) fromWorkstation(args string) sandboxtest.Result {
	s.t.Helper()
	pair := s.ClientCert
	return s.shell(s.root("workstation"), fmt.Sprintf("KUBECONFIG=%s ETCDCTL_CACERT=%s ETCDCTL_CERT=%s ETCDCTL_KEY=%s quorate %s",
		s.api.Kubeconfig, pair.CAFile, pair.CertFile, pair.KeyFile, args))
}

func (s *site) wantVoters(want ...string) {
	s.t.Helper()
	for _, c := range s.Clusters {
		got, err := c.Voters(sandboxtest.Context(s.t))
		if err != nil || !slices.Equal(got, want) {
			s.t.Fatalf("the voters of %s are %v, not %v: %v", c.Name, got, want, err)
		}
	}
}
