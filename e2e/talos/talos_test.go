//go:build e2e

// Package talos_test runs quorate on real etcd and a real API server, laid out as
// Talos lays them out. It tests that contract, not Talos itself.
package talos_test

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	st.SetProbeTimeout(5 * time.Second)
	rig.Main(m)
}

const secrets = " --talos-secrets secrets.yaml"

// workstation returns a shell with a kubeconfig and the secrets. Its talosctl
// prints a machine's configuration when asked, and otherwise its own arguments.
func workstation(t *testing.T, cp *sandbox.ControlPlane, api *rig.APIServer) st.Shell {
	encoded := func(path string) string { return base64.StdEncoding.EncodeToString([]byte(st.ReadFile(t, path))) }
	ca := fmt.Sprintf("{crt: %s, key: %s}", encoded(cp.PKI.CA.CertFile), encoded(cp.PKI.CA.KeyFile))
	shell := st.NewShell(t).With("KUBECONFIG=" + api.Kubeconfig)
	st.WriteFile(t, filepath.Join(shell.Dir, "secrets.yaml"), "certs:\n  etcd: "+ca+"\n")
	st.WriteFile(t, filepath.Join(shell.Dir, "resource"), "node: 192.0.2.1\nspec: |\n  version: v1alpha1\n  cluster:\n    etcd:\n      ca: "+ca+"\n")
	shell.StandIn("talosctl", `if [ "$1" = get ]; then cat resource; else echo "talosctl $*"; fi`)
	shell.Provide("etcdutl")
	return shell
}

func TestTalos(t *testing.T) {
	cp := st.Start(t, sandbox.Options{
		Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 2379, PeerPort: 2380}},
		Flags:    []string{"--tls-min-version=TLS1.3", "--strict-reconfig-check=false"},
	})
	etcd := cp.Main()
	st.Check(t, etcd.MoveLeaderTo(st.Context(t), "cp-1"))
	api := rig.StartAPIServer(t, cp, "--etcd-servers="+etcd.Member("cp-1").ClientURL)
	shell, page := workstation(t, cp, api), manual.Open(t, nil)

	api.CreateNode(t, rig.ControlPlaneNode("elsewhere", "127.0.0.9"))
	shell.Run("quorate status"+secrets).Want(t, 1).WantStderr(t, "no control-plane Node runs Talos")
	api.DeleteNode(t, "elsewhere")
	for name, machine := range map[string]string{"cp-1": "cp-1", "cp-2": "cp-2", "cp-3.example.com": "cp-3"} {
		node := rig.ControlPlaneNode(name, cp.Machine(machine).Address)
		node.Status.NodeInfo.OSImage = "Talos (v1.11.2)"
		api.CreateNode(t, node)
	}

	for _, command := range page.Commands(manual.TalosConnect) {
		shell.Run(command).Want(t, 0, "Reading talos", "cp-3.example.com")
	}
	shell.Run("quorate status --kubeconfig $KUBECONFIG").Want(t, 1).WantStderr(t, "--talos-secrets")
	shell.Run("quorate status --platform talos "+strings.Join(cp.ClientCert.ClientFlags(), " ")).Want(t, 0)
	shell.Run("ETCDCTL_CACERT=absent quorate status"+secrets).Want(t, 0).WantStderr(t, "ETCDCTL_CACERT is set")
	wantNoDiskNeeded(t, shell)
	wantTalosctlRemedies(t, etcd, shell)
	shell.Run(page.Commands(manual.TalosReboot)[0]).Want(t, 0, "talosctl reboot")
	wantEveryCommand(t, shell)

	cp.Kill("cp-3")
	remove := page.Commands(manual.TalosRemove)
	shell.Run(remove[1]).Want(t, 3, "quorate remove cp-3.example.com"+secrets)
	shell.Run(remove[0]).Want(t, 0, "talosctl")
	shell.Run(remove[1]).Want(t, 0)
	st.WantVoters(t, cp, "cp-1", "cp-2")

	survivor := etcd.Member("cp-1")
	api.Kill()
	cp.Kill("cp-2")
	shell.Run("quorate status --endpoints "+survivor.ClientURL+secrets).Want(t, 4, "--recover-from")
	cp.Kill("cp-1")
	shell.Run("cp -r "+survivor.DataDir+" copy; quorate recover --data-dir copy --out recovered"+secrets).
		Want(t, 0, "talosctl bootstrap --nodes ADDRESS --recover-skip-hash-check", "recovered/member/snap/db")
	// Talos restores a database as etcdutl does, so that must take the recovered one.
	shell.Run("etcdutl snapshot restore --skip-hash-check --data-dir restored recovered/member/snap/db").Want(t, 0)
}

// wantNoDiskNeeded runs quorate in a mount namespace where nothing can be written.
func wantNoDiskNeeded(t *testing.T, shell st.Shell) {
	shell = shell.Via("unshare", "--mount", "sh", "-ec",
		`findmnt --raw --noheadings --output TARGET | while read -r dir; do mount -o remount,bind,ro "$dir" || true; done; exec "$@"`, "sh")
	shell.Run(`for dir in . "$HOME" /tmp /var/tmp /dev/shm; do test ! -w "$dir"; done; quorate status`+secrets).Want(t, 0, "cp-3")
}

func wantTalosctlRemedies(t *testing.T, etcd *sandbox.Cluster, shell st.Shell) {
	client, err := etcd.Client(st.Context(t))
	st.Check(t, err)
	alarm := func(action pb.AlarmRequest_AlarmAction) {
		_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(st.Context(t), &pb.AlarmRequest{Action: action, Alarm: pb.AlarmType_NOSPACE, MemberID: 1})
		st.Check(t, err)
	}
	alarm(pb.AlarmRequest_ACTIVATE)
	defer alarm(pb.AlarmRequest_DEACTIVATE)
	if result := shell.Run("quorate status"+secrets).Want(t, 2, "defrag"); strings.Contains(result.Stdout, "etcdctl") {
		t.Errorf("a workstation has no certificate for etcdctl: %v", result)
	}
}

// wantEveryCommand has each work, or say why not.
func wantEveryCommand(t *testing.T, shell st.Shell) {
	for _, c := range []struct {
		command string
		code    int
		says    string
	}{
		{"plan", 0, ""},
		{"check data", 0, ""},
		{"snapshot talos.db", 0, ""},
		{"check upgrade 3.7.4", 0, ""},
		{"defrag --hold 1ms", 0, ""},
		{"wait", 0, ""},
		{"history", 0, ""},
		{"inventory", 0, "name: cp-1"},
		{"backup save backups", 0, ""},
		{"replace cp-2 --ssh", 3, "talosctl reset"},
		{"restart cp-2 --ssh", 1, "no shell"},
		{"rebuild --ssh", 3, "talosctl bootstrap"},
		{"leave", 1, "no shell"},
		{"join --name cp-4 --address 127.0.0.9", 1, "talosctl reset"},
	} {
		result := shell.Run("quorate " + c.command + secrets)
		if said := strings.Join(strings.Fields(result.Stdout+result.Stderr), " "); result.Code != c.code || !strings.Contains(said, c.says) {
			t.Errorf("want exit %d and %q from %v", c.code, c.says, result)
		}
	}
}
