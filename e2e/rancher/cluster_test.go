//go:build e2e

package rancher_test

import (
	"fmt"
	"hash/crc32"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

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
	c.api.CreateNode(c.t, &node)
}

func (c *cluster) nodes() []corev1.Node {
	list, err := c.api.Client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
	sandboxtest.Check(c.t, err)
	return list.Items
}

// root returns a directory with a machine's files.
func (c *cluster) root(machine string) string {
	read := func(path string) string { return sandboxtest.ReadFile(c.t, path) }
	m, server := c.Main().Member(machine), "/var/lib/rancher/"+c.distribution+"/server"
	// As after a restart or a join: there is no initial-advertise-peer-urls.
	config := fmt.Sprintf("advertise-client-urls: %s\nlisten-peer-urls: https://127.0.0.1:2380,%s\n", m.ClientURL, m.PeerURL)
	return string(layouttest.Host(c.t, layouttest.Files{
		server + "/db/etcd/member/wal/0.wal": "",
		server + "/db/etcd/name":             m.Name,
		server + "/db/etcd/config":           config,
		server + "/tls/etcd/server-ca.crt":   read(c.ClientCert.CAFile),
		server + "/tls/etcd/client.crt":      read(c.ClientCert.CertFile),
		server + "/tls/etcd/client.key":      read(c.ClientCert.KeyFile),

		fmt.Sprintf("/etc/rancher/%s/%[1]s.yaml", c.distribution): read(c.api.Kubeconfig),
	}))
}

// on returns quorate as run with a machine's files.
func (c *cluster) on(machine string) func(args ...string) sandboxtest.Result {
	root := c.root(machine)
	return func(args ...string) sandboxtest.Result {
		return sandboxtest.Run(c.t, append(args, "--root", root)...)
	}
}
