package kubeadm

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func TestStrayManifestIsNamedAndItsRemedyWorks(t *testing.T) {
	for name, text := range map[string]string{
		"etcd.yaml.old": stock(t), "etcd.yml": stock(t), "a backup": stock(t), "#etcd.yaml#": stock(t), "etcd.yaml~": "\x00",
	} {
		root := layouttest.Host(t, layouttest.Files{
			etcdManifest: stock(t), manifestDir + "/" + name: text, "/etc/kubernetes/" + name: "taken",
			// The kubelet skips the first two, and the others are no copies.
			manifestDir + "/.etcd.yaml.swp": stock(t), manifestDir + "/old/etcd.yaml": stock(t),
			manifestDir + "/events.yaml": eventsManifest(t), manifestDir + "/etcd-backup.yaml": "{kind: Pod, spec: {containers: [{command: [etcdctl]}]}}",
		})
		l, err := Reader{}.ReadHost(root)
		if err != nil || len(l.Findings) != 1 || l.Findings[0].Code != advice.CodeStrayManifest || !strings.Contains(l.Findings[0].Message, manifestDir+"/"+name) {
			t.Fatalf("%s: got %+v, %v", name, l.Findings, err)
		}
		if out, err := exec.Command("sh", "-c", l.Findings[0].Remedy.Commands[0]).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if l, err := (Reader{}).ReadHost(root); err != nil || l.Findings != nil || !root.Has("/etc/kubernetes/"+name+".2") {
			t.Errorf("%s, after the remedy: %+v, %v", name, l.Findings, err)
		}
	}
}

func TestRenamedManifestStillRuns(t *testing.T) {
	root := layouttest.Host(t, layouttest.Files{etcdManifest + ".old": stock(t)})
	l, err := Reader{}.ReadHost(root)
	if err != nil || (Reader{}).Detect(root) == "" || l.SelfName != "cp-2" || len(l.Findings) != 1 || !strings.Contains(l.Findings[0].Message, "etcd.yaml.old still runs etcd") {
		t.Errorf("got %+v, %v", l, err)
	}
}
