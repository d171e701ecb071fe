package platform

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func TestStepsAfterRecovery(t *testing.T) {
	for name, phrases := range map[Name][]string{
		Kubeadm: {"mv /new/member /", "/var/lib/etcd/", "Leave no backup", "kubeadm join"},
		K3s:     {"quorate snapshot", "k3s server --cluster-reset"},
		RKE2:    {"quorate snapshot", "rke2-killall.sh", "rke2 server --cluster-reset"},
		Kops:    {"quorate snapshot", "restore-backup"},
	} {
		p, _, err := detect(name, "")
		if err != nil {
			t.Fatal(err)
		}
		recovery, err := p.Recovery()
		if err != nil {
			t.Fatal(err)
		}
		var text string
		for _, step := range recovery.AfterRecovery(layout.Root(t.TempDir()), layout.Recovered{Out: "/new"}) {
			text += step.String() + "\n"
		}
		for _, phrase := range phrases {
			_, rest, found := strings.Cut(text, phrase)
			if text = rest; !found {
				t.Errorf("%s: %q is missing or out of order", name, phrase)
			}
		}
	}
}

func TestSwapKeepsEveryOldFile(t *testing.T) {
	dir := t.TempDir()
	for path, content := range map[string]string{
		"it's/member/snap/db": "old", "the log/0.wal": "old", "the log/1.wal": "old", "it's-before-recovery/member/snap/db": "older",
		"$new/member/snap/db": "new", "$new/member/wal/0.wal": "new",
	} {
		path = filepath.Join(dir, path)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatalf("cannot write %s", path)
		}
	}
	commands := layout.Recovered{Out: dir + "/$new"}.Swap("", dir+"/it's", dir+"/the log")
	if out, err := exec.Command("sh", "-c", strings.Join(commands, " && ")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	got := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(filepath.Join(dir, path)); err == nil {
			got[path] = string(content)
		}
		return nil
	})
	want := map[string]string{
		"it's/member/snap/db": "new", "the log/0.wal": "new", "it's-before-recovery/member/snap/db": "older",
		"it's-before-recovery-2/member/snap/db": "old", "it's-before-recovery-2/0.wal": "old", "it's-before-recovery-2/1.wal": "old",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSwapStopsIfAnOldLogCannotMove(t *testing.T) {
	dir := string(layouttest.Host(t, layouttest.Files{
		"/data/member/snap/db": "old", "/log/0.wal": "old", "/new/member/wal/0.wal": "new",
	}))
	commands := layout.Recovered{Out: dir + "/new"}.Swap("", dir+"/data", dir+"/log")
	// A directory of the log file's name is in its way.
	block := "mkdir -p " + dir + "/data-before-recovery/0.wal/full"
	commands = slices.Insert(commands, len(commands)-2, block)
	if out, err := exec.Command("sh", "-c", strings.Join(commands, " && ")).CombinedOutput(); err == nil {
		t.Errorf("the commands succeeded: %s", out)
	}
	if log, err := os.ReadFile(dir + "/log/0.wal"); string(log) != "old" {
		t.Errorf("the old log holds %q, %v", log, err)
	}
}

func TestAnotherClustersDataIsNotPutInMainsPlace(t *testing.T) {
	root := layouttest.Host(t, layouttest.Files{"/etc/kubernetes/manifests/etcd.yaml": `{kind: Pod, metadata: {name: etcd}, spec: {containers: [{name: etcd, command: [
  etcd, --name=cp-1, --data-dir=/var/lib/etcd, "--initial-advertise-peer-urls=https://192.0.2.1:2380"]}]}}`})
	guide, err := NewGuide("", string(root))
	if err != nil {
		t.Fatal(err)
	}
	for peerURL, swaps := range map[string]bool{"https://192.0.2.1:2380": true, "https://192.0.2.9:2380": true, "https://192.0.2.1:2384": false} {
		steps := fmt.Sprint(guide.Steps(layout.Recovered{Out: "/new", Name: "cp-1", PeerURLs: []string{peerURL}}, func(string) string { return "" }))
		if strings.Contains(steps, "mv /new/member") != swaps {
			t.Errorf("for a member at %s, the steps are %s", peerURL, steps)
		}
	}
}

func TestNewNameKeepsTheDefaultDataDirectory(t *testing.T) {
	service := etcdService{layout.EtcdService{Settings: layout.Settings{"name": "old"}}}
	changes := service.changes(layout.Recovered{Name: "new", PeerURLs: []string{"http://localhost:2380"}})
	if diff := cmp.Diff([]membership.Setting{{Flag: "name", Value: "new"}, {Flag: "data-dir", Value: "/old.etcd"}}, changes); diff != "" {
		t.Error(diff)
	}
}
