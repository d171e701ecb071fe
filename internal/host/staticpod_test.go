package host

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const stoppedManifest = "/etc/kubernetes/stopped-by-quorate/etcd.yaml"

// kubeletHost has a kubelet in its /proc. e2e/hosts has real ones.
func kubeletHost(t *testing.T, all files) layout.Root {
	t.Helper()
	all["/proc/7/comm"], all["/run/empty"], all["/etc/kubernetes/manifests/.keep"] = "kubelet\n", "", ""
	return layouttest.Host(t, all)
}

func TestManifestLeavesAndReturns(t *testing.T) {
	t.Parallel()
	root := kubeletHost(t, files{manifest: plainPod, stoppedManifest: plainPod + "    - --name=stale\n"})
	for range 2 {
		st.Check(t, find(t, root, cp1).stop(t.Context()))
	}
	facts, err := find(t, root, cp1).describe(t.Context())
	if st.Check(t, err); !facts.Stopped || facts.Unit != stoppedManifest || st.ReadFile(t, root.Path(stoppedManifest)) != plainPod {
		t.Fatalf("got %+v", facts)
	}
	for range 2 {
		st.Check(t, find(t, root, cp1).start(t.Context(), joining))
	}
	live, kept := glob(t, root, "/etc/kubernetes/manifests/[^.]*"), glob(t, root, stoppedManifest+"*")
	if !slices.Equal(live, []string{root.Path(manifest)}) || len(kept) != 2 || !strings.HasPrefix(st.ReadFile(t, live[0]), plainPod+"    - --name=cp-1\n") {
		t.Errorf("the kubelet has %q, and %q are kept:\n%s", live, kept, st.ReadFile(t, root.Path(manifest)))
	}
}

func TestManifestParkedByTheRunbookIsFound(t *testing.T) {
	t.Parallel()
	root := kubeletHost(t, files{"/etc/kubernetes/etcd.yaml": plainPod})
	st.Check(t, find(t, root, cp1).start(t.Context(), nil))
	if st.ReadFile(t, root.Path(manifest)) != plainPod {
		t.Error("the manifest has changed")
	}
}

func TestPodIsNotStoppedWhileTheKubeletHasIt(t *testing.T) {
	t.Parallel()
	const uid = "0123456789abcdef0123456789abcdef"
	for name, process := range map[string]files{
		"between two crashes": {
			"/var/log/pods/kube-system_etcd-cp-1_" + uid + "/etcd/3.log": "",
			"/proc/9/comm": "pause\n", "/proc/9/cgroup": "0::/kubepods/burstable/pod" + uid + "/c\n",
		},
		"without its files": {
			"/proc/9/comm": "etcd\n", "/proc/9/environ": "",
			"/proc/9/cmdline": "etcd\x00--data-dir=/data\x00--initial-advertise-peer-urls=https://192.0.2.1:2380\x00",
		},
	} {
		process[stoppedManifest] = plainPod
		root := kubeletHost(t, process)
		for _, want := range []bool{false, true} {
			if stopped, err := find(t, root, cp1).stopped(t.Context()); stopped != want || err != nil {
				t.Errorf("%s: stopped is %t, %v", name, stopped, err)
			}
			st.Check(t, os.RemoveAll(root.Path("/proc/9")))
		}
	}
}

func TestPodThatCouldNotComeBack(t *testing.T) {
	t.Parallel()
	root := kubeletHost(t, files{manifest: plainPod + "    - --force-new-cluster\n"})
	_, err := find(t, root, cp1).describe(t.Context())
	wantError(t, err, "force-new-cluster")

	root = kubeletHost(t, files{manifest: plainPod})
	st.Check(t, os.RemoveAll(root.Path("/proc/7")))
	_, err = find(t, root, cp1).describe(t.Context())
	wantError(t, err, "kubelet is not running")
}
