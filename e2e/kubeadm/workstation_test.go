//go:build e2e

package kubeadm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestPortForwardThroughKubelet(t *testing.T) {
	r := rig.Start(t, rig.Options{Kubelet: true})
	quorate := func(args ...string) sandboxtest.Result { return sandboxtest.Run(t, fromWorkstation(r, args...)...) }
	healthy := []string{"cp-1 healthy on cp-1 in a", "cp-2 healthy on cp-2 in b", "cp-3 healthy on cp-3 in c"}
	r.Machine("cp-1").Lead()

	sandboxtest.Run(t, "status", "--platform", "kubeadm", "--kubeconfig", r.Kubeconfig).
		Want(t, 1).WantStderr(t, "--cert", "/etc/kubernetes/pki/etcd/healthcheck-client.crt")
	rig.WantStatus(t, quorate, healthy...)
	page := manual.Open(t, map[string]string{"/host": r.Machine("cp-2").Root})
	statusFromEveryPlace(t, r, page)

	r.FirewallEtcd(t)
	rig.WantStatus(t, quorate, healthy...)
	quorate("status").Want(t, 0, "port-forward: etcd-cp-1, etcd-cp-2, etcd-cp-3", page.Block(manual.PlatformsPortForward, ""))

	// From here a dead member looks just like a broken tunnel, so it is kept
	// even once its Node is gone, until somebody names it.
	r.Machine("cp-3").Vanish()
	rig.WantStatus(t, quorate, healthy[0], healthy[1], "cp-3 unverified on cp-3 in c")
	r.Machine("cp-3").DeleteNode()
	rig.WantStatus(t, quorate, healthy[0], healthy[1], "cp-3 unverified")
	quorate("apply", "--yes").Want(t, 3, "cp-3 has no machine, but may still be serving main")
	r.WantVoters("cp-1", "cp-2", "cp-3")
	quorate("remove", "cp-3", "--yes").Want(t, 0, "port-forward")
	r.WantVoters("cp-1", "cp-2")

	r.Machine("cp-2").Lead()
	quorate("remove", "cp-2", "--yes", "-o", "json").Want(t, 0, `"move-leader"`)
	r.WantVoters("cp-1")
}

func statusFromEveryPlace(t *testing.T, r *rig.Rig, page manual.Reader) {
	t.Helper()
	places := page.Commands(manual.PlatformsPlaces)

	// The first, with sudo, is run in e2e/hosts.
	sandboxtest.NewShell(t).Run(places[1]).Want(t, 0, "Detected kubeadm host cp-2")

	workstation, cert := r.Shell(t).With("KUBECONFIG=config"), r.Machine("cp-1").EtcdCert()
	sandboxtest.WriteFile(t, filepath.Join(workstation.Dir, "config"), sandboxtest.ReadFile(t, r.Kubeconfig))
	workstation.Run(`kubectl config rename-context "$(kubectl config current-context)" prod
		kubectl config unset current-context`).Want(t, 0)
	workstation.LinkClientCert("", cert)
	workstation.Run(places[2]).Want(t, 0, "cp-1", "cp-2", "cp-3")
}

// The rig's first machine becomes a control-plane host whose etcd is on the other
// two, which have no Nodes.
func TestExternalEtcd(t *testing.T) {
	r := rig.Start(t, rig.Options{})
	api, etcd := r.Machine("cp-1"), []*rig.Machine{r.Machine("cp-2"), r.Machine("cp-3")}
	servers := etcd[0].ClientURL() + "," + etcd[1].ClientURL()
	config := fmt.Sprintf(`{"data": {"ClusterConfiguration": "etcd: {external: {endpoints: ['%s']}}"}}`, strings.ReplaceAll(servers, ",", "', '"))
	r.Kubectl(t, "-n", "kube-system", "patch", "configmap", "kubeadm-config", "-p", config).Want(t, 0)
	r.Kubectl(t, "-n", "kube-system", "delete", "pod", "etcd-cp-1", "--force").Want(t, 0)
	sandboxtest.Check(t, os.Remove(api.Path(rig.EtcdManifest)))
	api.EditFile(rig.APIServerManifest, "--etcd-servers=https://127.0.0.1:2379", "--etcd-servers="+servers)
	for _, m := range etcd {
		m.DeleteNode()
		for _, file := range []string{rig.APIServerManifest, "/etc/kubernetes/admin.conf", "/etc/kubernetes/super-admin.conf"} {
			sandboxtest.Check(t, os.RemoveAll(m.Path(file)))
		}
	}
	api.Lead()
	etcd[1].Kill("etcd")

	for _, quorate := range []func(...string) sandboxtest.Result{
		api.Quorate,
		etcd[0].Quorate,
		func(args ...string) sandboxtest.Result { return sandboxtest.Run(t, fromWorkstation(r, args...)...) },
	} {
		rig.WantStatus(t, quorate, "cp-1 healthy", "cp-2 healthy", "cp-3 down")
		if status := quorate("status", "-o", "json").Want(t, 2, "etcd is external"); strings.Contains(status.Stdout, "orphan") {
			t.Errorf("an external member was taken for an orphan:\n%s", status)
		}
		quorate("apply", "--yes").Want(t, 1)
	}
	api.Quorate("leave", "--yes").Want(t, 1)
	r.WantVoters("cp-1", "cp-2", "cp-3")
	etcd[0].Quorate("remove", "cp-3", "--yes").Want(t, 0, "--etcd-servers")
	r.WantVoters("cp-1", "cp-2")
}

// fromWorkstation adds the flags that reach a rig from outside its machines.
func fromWorkstation(r *rig.Rig, args ...string) []string {
	return slices.Concat(args, []string{"--platform", "kubeadm", "--kubeconfig", r.Kubeconfig}, r.Machine("cp-1").EtcdCert().ClientFlags())
}
