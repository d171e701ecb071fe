//go:build e2e

package recovery

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestRunbookOnKubeadm(t *testing.T) {
	r := rig.Start(t, rig.Options{Kubelet: true})
	survivor, page := r.Machine("cp-1"), manual.Open(t, nil)
	shell := survivor.Shell()
	follow := func(step *manual.Section) sandboxtest.Result {
		t.Helper()
		return shell.Run(page.Block(step, "sh"))
	}
	configMaps := r.Client.CoreV1().ConfigMaps("default")
	var before []*corev1.ConfigMap
	for i := range 20 {
		name := fmt.Sprint("before-", i)
		object, err := configMaps.Create(sandboxtest.Context(t), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"name": name},
		}, metav1.CreateOptions{})
		check(t, err)
		before = append(before, object)
	}

	r.Machine("cp-2").Vanish()
	r.Machine("cp-3").Vanish()
	sandboxtest.Eventually(t, "status to report the loss", func() error {
		if result := follow(manual.RecoveryStatus); result.Code != 4 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	follow(manual.RecoveryStatus).Want(t, 4, "Bring back one of cp-2, cp-3", "quorate rebuild --ssh")
	began := time.Now()
	follow(manual.RecoverySnapshot).Want(t, 0)
	// The rig runs the API server itself, so it stands in for the kubelet there.
	survivor.Kill("kube-apiserver")
	follow(manual.RecoveryStop).Want(t, 0)
	follow(manual.RecoveryChoose).Want(t, 0, "cp-1")
	advice := follow(manual.RecoveryRecover).Want(t, 0, "Leave no backup")
	unwrapped := regexp.MustCompile(` \\\n *`).ReplaceAllString(advice.Stdout, " ")
	for line := range strings.Lines(page.Block(manual.RecoveryStart, "sh")) {
		line = strings.TrimSuffix(line, " &&\n")
		if !strings.Contains(unwrapped, strings.TrimSpace(line)) {
			t.Errorf("recover does not advise %q:\n%s", line, advice)
		}
	}
	follow(manual.RecoveryStart).Want(t, 0)
	survivor.WaitEtcd()
	survivor.StartAPIServer()
	r.WaitWritable(t)
	t.Logf("the API server took a write %s after the runbook was begun", time.Since(began).Round(time.Second))

	for _, want := range before {
		got, err := configMaps.Get(sandboxtest.Context(t), want.Name, metav1.GetOptions{})
		check(t, err)
		if got.UID != want.UID || got.Data["name"] != want.Name {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if left, _ := filepath.Glob(survivor.Path("/etc/kubernetes/manifests/etcd*")); len(left) != 1 {
		t.Errorf("the manifests folder holds %v", left)
	}

	r.Machine("cp-2").DeleteNode()
	r.Machine("cp-3").DeleteNode()
	r.AddMachine("cp-4", "b").Join().Want(t, 0)
	r.AddMachine("cp-5", "c").Join().Want(t, 0)
	r.WantVoters("cp-1", "cp-4", "cp-5")
	follow(manual.RecoveryGrow).Want(t, 0, "cp-5")
}
