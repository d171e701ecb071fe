//go:build e2e

// Package kubespray_test runs quorate and real Ansible on real etcd, laid out as
// kubespray lays it out. It tests that contract, not kubespray's playbooks.
package kubespray_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	st.SetProbeTimeout(5 * time.Second)
	rig.Main(m)
}

// shifted are the members' names after hosts have been dropped and added.
var shifted = map[string]string{"node1": "etcd2", "node2": "etcd3", "node3": "etcd1"}

func start(t *testing.T) *sandbox.ControlPlane {
	cp := st.Start(t, sandbox.Options{
		Machines: []sandbox.MachineSpec{{Name: "node1"}, {Name: "node2"}, {Name: "node3"}},
		Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 2379, PeerPort: 2380}, {Name: "events", MemberName: "{name}-events", ClientPort: 2383, PeerPort: 2382}},
		Flags:    []string{"--strict-reconfig-check=false"},
		Configure: func(m *sandbox.Member) error {
			m.Name = strings.Replace(m.Name, m.Machine.Name, shifted[m.Machine.Name], 1)
			return nil
		},
	})
	for _, c := range cp.Clusters {
		st.Check(t, c.MoveLeaderTo(st.Context(t), "node1"))
	}
	return cp
}

// files returns a directory with what kubespray puts on a control-plane host that runs etcd.
func files(t *testing.T, cp *sandbox.ControlPlane, host string) string {
	const ssl = "/etc/ssl/etcd/ssl/"
	own := cp.Machine(host).Server
	all := layouttest.Files{
		"/etc/kubernetes/manifests/kube-apiserver.yaml": "kind: Pod\n",

		ssl + "ca.pem":                      st.ReadFile(t, own.CAFile),
		ssl + "member-" + host + ".pem":     st.ReadFile(t, own.CertFile),
		ssl + "member-" + host + "-key.pem": st.ReadFile(t, own.KeyFile),
		ssl + "admin-" + host + ".pem":      st.ReadFile(t, cp.ClientCert.CertFile),
		ssl + "admin-" + host + "-key.pem":  st.ReadFile(t, cp.ClientCert.KeyFile),
	}
	for i, unit := range []string{"etcd", "etcd-events"} {
		m := cp.Clusters[i].Member(host)
		all["/etc/"+unit+".env"] = fmt.Sprintf(`ETCD_DATA_DIR=/var/lib/%[1]s
ETCD_ADVERTISE_CLIENT_URLS=%[2]s
ETCD_INITIAL_ADVERTISE_PEER_URLS=%[3]s
ETCD_LISTEN_CLIENT_URLS=%[2]s
ETCD_INITIAL_CLUSTER_TOKEN=k8s_%[1]s
ETCD_NAME=%[4]s
ETCD_INITIAL_CLUSTER=etcd1=%[7]s
ETCD_TRUSTED_CA_FILE=%[5]sca.pem
ETCD_CERT_FILE=%[5]smember-%[6]s.pem
ETCD_KEY_FILE=%[5]smember-%[6]s-key.pem
ETCD_CLIENT_CERT_AUTH=True
`, unit, m.ClientURL, m.PeerURL, m.Name, ssl, host, cp.Clusters[i].Member("node1").PeerURL)
	}
	all["/etc/etcd.env"] += fmt.Sprintf("ETCDCTL_CACERT=%[1]sca.pem\nETCDCTL_KEY=%[1]sadmin-%[2]s-key.pem\nETCDCTL_CERT=%[1]sadmin-%[2]s.pem\n", ssl, host)
	return string(layouttest.Host(t, all))
}

// controller returns a shell with Ansible, an inventory and the example play. Its hosts
// are this one, and whatever runs there through ssh, sudo or a play gets node1's files.
func controller(t *testing.T, cp *sandbox.ControlPlane) st.Shell {
	shell := st.NewShell(t).With("LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=true")
	shell.Provide("ansible-inventory", "ansible-playbook")
	shell.LinkClientCert(".", cp.ClientCert)
	shell.Link("remove-etcd-member.yml", filepath.Join(st.Root(t), "examples/kubespray/remove-etcd-member.yml"))
	shell.StandIn("ssh", `shift; exec "$@"`)
	shell.StandIn("sudo", `exec "$@" --root `+files(t, cp, "node1"))

	hosts := "[kube_node]\nworker1\n[etcd:children]\nkube_control_plane\n[kube_control_plane]\n"
	for _, m := range cp.Machines() {
		hosts += m.Name + " ip=" + m.Address + "\n"
	}
	for name, text := range map[string]string{
		"inventory/prod/hosts.ini":          hosts,
		"inventory/prod/group_vars/all.yml": "ansible_connection: local\nansible_become: false\nansible_python_interpreter: '{{ ansible_playbook_python }}'\n",
		"remove-node.yml":                   "- {name: kubespray goes on, hosts: localhost, gather_facts: false}\n",
	} {
		st.WriteFile(t, filepath.Join(shell.Dir, name), text)
	}
	return shell
}

func TestMembersAndHosts(t *testing.T) {
	t.Parallel()
	cp := start(t)
	shell, page := controller(t, cp), manual.Open(t, nil).Commands(manual.KubesprayCompare)
	shell.Run(page[0]).Want(t, 0, "Detected kubespray", "etcd1-events")
	shell.Run(page[2]).Want(t, 0, "Detected kubespray", "node3")

	shell.Run("sudo quorate wait && sudo quorate defrag --hold 1ms").Want(t, 0)
	shell.Run("sudo quorate plan").Want(t, 1).WantStderr(t, "--ansible-inventory")

	// No variable tells of the events cluster, so its port must.
	cp.Kill("node3")
	var report st.Report
	shell.Run(page[1]+" -o json").Want(t, 2).JSON(t, &report)
	for _, name := range []string{"etcd1", "etcd1-events"} {
		if m := report.Member(t, name); m.Machine != "node3" || m.Health != "down" {
			t.Errorf("%s is %+v", name, m)
		}
	}
	if remedy := report.Findings[0].Commands[0]; !strings.Contains(remedy, " node3 ") || !strings.Contains(remedy, " --ansible-inventory inventory/prod") {
		t.Errorf("the remedy is %s", remedy)
	}
	shell.Run("quorate status --ansible-inventory inventory/prod --ansible-inventory inventory/typo").Want(t, 1).WantStderr(t, "inventory/typo")

	shell.Run("ansible-inventory -i inventory/prod --list >list.json")
	shell.Run("quorate status -f list.json").Want(t, 1).WantStderr(t, "admin-HOST-key.pem")
	shell.Run("sudo quorate check stop node2 -f list.json").Want(t, 3)
	shell.Run("quorate leave --root "+files(t, cp, "node3")).Want(t, 0, "cluster.yml")
	st.WantVoters(t, cp, "node1", "node2")
	shell.Run("sudo quorate status -f list.json").Want(t, 2, "node3", "cluster.yml")

	for _, command := range []string{"check data", "check destroy node3", "snapshot main.db", "check upgrade 3.7.4", "history", "inventory", "backup save backups"} {
		shell.Run("sudo quorate "+command+" -f list.json").Want(t, 0)
	}
	shell.Run("sudo quorate join --name node3 --cluster main -f list.json").Want(t, 1).WantStderr(t, "cluster.yml")
}

func TestPlay(t *testing.T) {
	t.Parallel()
	cp := start(t)
	shell := controller(t, cp)
	shell.StandIn("quorate", "exec "+st.Quorate(t)+` "$@" --root `+files(t, cp, "node1"))
	both := manual.Open(t, nil).Commands(manual.KubesprayRemove)[0]
	play, _, _ := strings.Cut(both, " && ")
	cp.Kill("node3")

	if result := shell.Run(strings.ReplaceAll(both, "node3", "node2")).Want(t, 2, "would-lose-quorum"); strings.Contains(result.Stdout, "kubespray goes on") {
		t.Errorf("remove-node.yml ran after a refusal: %v", result)
	}
	shell.Run(play+" --check").Want(t, 0, "changed=1")
	st.WantVoters(t, cp, "node1", "node2", "node3")

	wrong := st.WriteFile(t, filepath.Join(shell.Dir, "inventory/prod/host_vars/node3.yml"), "ip: 127.0.0.9\n")
	shell.Run(play).Want(t, 2, "No host has the address of etcd1")
	st.WriteFile(t, wrong, "ip: '{{ real }}'\nreal: "+cp.Machine("node3").Address+"\n")

	shell.Run(both).Want(t, 0, "changed=1", "kubespray goes on")
	st.WantVoters(t, cp, "node1", "node2")
	shell.Run(play).Want(t, 0, "changed=0")
}
