//go:build e2e

// Package rancher_test runs quorate on real etcd and a real API server, laid out
// as k3s and RKE2 lay them out. It tests their contract, not their binaries.
package rancher_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	// On a busy machine a live member can miss the default.
	if err := os.Setenv("QUORATE_PROBE_TIMEOUT", "5s"); err != nil {
		panic(err)
	}
	rig.Main(m)
}

// cluster is a control plane of one distribution, "k3s" or "rke2".
type cluster struct {
	*sandbox.ControlPlane
	t            *testing.T
	distribution string
	api          *rig.APIServer
}

// start gives each machine a member and a Node. The API server is stored in the
// first machine's member, as a server's own is.
func start(t *testing.T, distribution string, names ...string) *cluster {
	peers, err := sandbox.NewPKI(t.TempDir()) // peers have a CA of their own
	sandboxtest.Check(t, err)
	opts := sandbox.Options{
		Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 2379, PeerPort: 2380}},
		Configure: func(m *sandbox.Member) (err error) {
			m.Name = memberName(m.Machine.Name)
			m.Peer, err = peers.Issue(sandbox.CertSpec{CommonName: m.Name, Hosts: []string{m.Machine.Address, "127.0.0.1", "localhost"}})
			return err
		},
	}
	for _, name := range names {
		opts.Machines = append(opts.Machines, sandbox.MachineSpec{Name: name})
	}
	c := &cluster{ControlPlane: sandboxtest.Start(t, opts), t: t, distribution: distribution}
	c.api = rig.StartAPIServer(t, c.ControlPlane, "--etcd-servers="+c.Main().Member(names[0]).ClientURL)
	return c
}

func memberName(node string) string {
	return fmt.Sprintf("%s-%08x", node, crc32.ChecksumIEEE([]byte(node)))
}

// register creates a machine's Node, with or without the supervisor's annotations.
func (c *cluster) register(machine, name string, annotated bool) {
	m := c.Main().Member(machine)
	node := layouttest.Node(name, "node-role.kubernetes.io/etcd", m.Machine.Address)
	if annotated {
		node.Annotations["etcd."+c.distribution+".cattle.io/node-name"] = m.Name
		node.Annotations["etcd."+c.distribution+".cattle.io/node-address"] = m.Machine.Address
	}
	_, err := c.api.Client.CoreV1().Nodes().Create(c.t.Context(), &node, metav1.CreateOptions{})
	sandboxtest.Check(c.t, err)
}

func (c *cluster) nodes() []corev1.Node {
	list, err := c.api.Client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
	sandboxtest.Check(c.t, err)
	return list.Items
}

// on returns quorate as run with a machine's files.
func (c *cluster) on(machine string) func(args ...string) sandboxtest.Result {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		sandboxtest.Check(c.t, err)
		return string(data)
	}
	m, server := c.Main().Member(machine), "/var/lib/rancher/"+c.distribution+"/server"
	root := layouttest.Host(c.t, layouttest.Files{
		server + "/db/etcd/name":           m.Name,
		server + "/db/etcd/config":         fmt.Sprintf("advertise-client-urls: %s\ninitial-advertise-peer-urls: %s\n", m.ClientURL, m.PeerURL),
		server + "/tls/etcd/server-ca.crt": read(c.ClientCert.CAFile),
		server + "/tls/etcd/client.crt":    read(c.ClientCert.CertFile),
		server + "/tls/etcd/client.key":    read(c.ClientCert.KeyFile),

		fmt.Sprintf("/etc/rancher/%s/%[1]s.yaml", c.distribution): read(c.api.Kubeconfig),
	})
	return func(args ...string) sandboxtest.Result {
		return sandboxtest.Run(c.t, append(args, "--root", string(root))...)
	}
}

func (c *cluster) wantVoters(want ...string) {
	c.t.Helper()
	got, err := c.Main().Voters(sandboxtest.Context(c.t))
	if err != nil || !slices.Equal(got, want) {
		c.t.Fatalf("the voters are %v (%v), want %v", got, err, want)
	}
}

func TestRKE2ShrinksFromThreeToOne(t *testing.T) {
	c := start(t, "rke2", "cp-1", "cp-2", "cp-3")
	for _, m := range c.Machines() {
		c.register(m.Name, m.Name, true)
	}
	quorate := c.on("cp-1")
	quorate("status").Want(t, 0, "Detected rke2", memberName("cp-1"))
	sandboxtest.Check(t, c.Main().MoveLeaderTo(sandboxtest.Context(t), "cp-3"))
	c.api.Kubectl(t, "annotate", "node", "cp-2", "cp-3", "quorate/leave=true").Want(t, 0)
	before := c.nodes()

	quorate("check", "destroy", "cp-2", "cp-3").Want(t, 3)
	quorate("apply", "--yes").Want(t, 0, "rke2-killall.sh", "/var/lib/rancher/rke2/server/db")
	quorate("check", "destroy", "cp-2", "cp-3").Want(t, 0)
	c.Kill("cp-2", "cp-3")
	c.wantVoters("cp-1")
	quorate("leave", "--yes").Want(t, 0)
	c.wantVoters("cp-1")
	if diff := cmp.Diff(before, c.nodes()); diff != "" {
		t.Errorf("Nodes were changed (-before +after):\n%s", diff)
	}
}

func TestK3sNamesAndLearners(t *testing.T) {
	c := start(t, "k3s", "cp-2", "cp-1", "cp-10")
	ctx := sandboxtest.Context(t)
	c.register("cp-2", "cp-2-5e6f7a8b", true) // as under --with-node-id
	c.register("cp-10", "cp-10", false)
	sandboxtest.Check(t, c.Main().MoveLeaderTo(ctx, "cp-2"))
	_, err := c.AddMachine("cp-4", "")
	sandboxtest.Check(t, err)
	_, _, err = c.Main().AddLearner(ctx, "cp-4")
	sandboxtest.Check(t, err)
	c.Kill("cp-1", "cp-4")

	// cp-1 has no Node, and must not borrow that of cp-10.
	want := []string{
		" unstarted", memberName("cp-1") + " down", memberName("cp-10") + " healthy on cp-10", memberName("cp-2") + " healthy on cp-2-5e6f7a8b",
	}
	quorate := c.on("cp-2")
	rig.WantStatus(t, quorate, want...)
	workstation := []string{"--platform", "k3s", "--kubeconfig", c.api.Kubeconfig}
	sandboxtest.Run(t, append([]string{"status"}, workstation...)...).Want(t, 1, "/var/lib/rancher/k3s/server/tls/etcd/client.key")
	workstation = append(workstation, "--cacert", c.ClientCert.CAFile, "--cert", c.ClientCert.CertFile, "--key", c.ClientCert.KeyFile)
	rig.WantStatus(t, func(args ...string) sandboxtest.Result { return sandboxtest.Run(t, append(args, workstation...)...) }, want...)

	quorate("apply", "--yes").Want(t, 0)
	rig.WantStatus(t, quorate, want[0], want[2], want[3]) // the learner is the supervisor's

	c.api.Kill()
	c.on("cp-10")("leave", "--yes").Want(t, 0, "Nodes could not be listed", "systemctl disable --now k3s")
	c.wantVoters("cp-2")
}
