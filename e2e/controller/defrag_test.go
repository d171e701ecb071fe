//go:build e2e

package controller_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The API server is stored in the etcd that fills up, and is never restarted.
func TestDefragUnderAnAPIServer(t *testing.T) {
	etcd := sandboxtest.Start(t, sandbox.Options{
		Machines: sandbox.Machines(3), Flags: []string{"--quota-backend-bytes=20000000"},
		Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 2379, PeerPort: 2380}},
		Launcher: sandbox.Process{Path: sandboxtest.Tool(t, "etcd-3.5.36")}, // It tells its quota only in its metrics.
	})
	api := rig.StartAPIServer(t, etcd, "--etcd-compaction-interval=0").API
	for _, m := range etcd.Machines() {
		createNode(t, api, m)
	}
	maps := api.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault)
	bulk, err := maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "bulk"}}, metav1.CreateOptions{})
	sandboxtest.Check(t, err)
	bulk.ResourceVersion = ""
	serial := 0
	rewrite := func(bytes int) error {
		serial++
		bulk.Data = map[string]string{"serial": fmt.Sprint(serial), "bulk": strings.Repeat("x", bytes)}
		_, err := maps.Update(t.Context(), bulk, metav1.UpdateOptions{})
		return err
	}
	status := append([]string{"status", "--probe-timeout=15s"}, etcd.Main().ConnectionFlags()...)

	step(t, "the remedy of status is the whole rescue", func(t *testing.T) {
		var err error
		for err == nil {
			err = rewrite(900e3)
		}
		if !strings.Contains(err.Error(), "database space exceeded") {
			t.Fatal(err)
		}
		list, err := maps.List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=after"})
		sandboxtest.Check(t, err)
		watcher, err := maps.Watch(sandboxtest.Context(t), metav1.ListOptions{FieldSelector: "metadata.name=after", ResourceVersion: list.ResourceVersion})
		sandboxtest.Check(t, err)
		defer watcher.Stop()

		remedy := sandboxtest.RunJSON(t, 2, status...).Finding(t, "alarm-nospace").Commands
		sandboxtest.NewShell(t).Run(strings.Join(remedy, " && ")+" --yes").Want(t, 0, "Done")
		_, err = maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "after"}}, metav1.CreateOptions{})
		sandboxtest.Check(t, err)
		if event := <-watcher.ResultChan(); event.Type != watch.Added {
			t.Errorf("a watch from before the rescue got %v", event)
		}
		for range 40 {
			sandboxtest.Check(t, rewrite(100e3))
		}
		sandboxtest.Run(t, status...).Want(t, 0)
	})

	// That is the API server's own routine, which was turned off above.
	client := etcd.Main().Member("cp-1").Client()
	now, err := client.Get(t.Context(), "any")
	sandboxtest.Check(t, err)
	_, err = client.Compact(t.Context(), now.Header.Revision)
	sandboxtest.Check(t, err)
	sandboxtest.Eventually(t, "the space to be unused", func() error {
		sandboxtest.Check(t, rewrite(0))
		if out := sandboxtest.Run(t, status...); strings.Count(out.Stdout, "is not in use") < 3 {
			return fmt.Errorf("%v", out)
		}
		return nil
	})
	pod := install(t, api, "defrag=true")
	flags := append(etcd.ClientCert.ClientFlags(), "--interval=300ms", "--leader-elect=false")

	step(t, "the controller defragments each member in turn", func(t *testing.T) {
		r := startReplica(t, api, pod, append(flags, "--dry-run")...)
		r.WaitForStderr("Would defragment")
		r.stop(t)
		r = startReplica(t, api, pod, flags...)
		for _, m := range etcd.Machines() {
			waitEvent(t, api, m.Name, "Defragmented", "is not in use")
		}
		r.waitMetrics(t, `quorate_steps_total{action="defrag",control_plane="local",etcd_cluster="main",state="done"} 3`)
		r.stop(t)
		api.WaitWritable(t)
		sandboxtest.Run(t, status...).Want(t, 0, "No findings")
	})
}
