package kops

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// managed writes a manager's hosts file from pairs of an address and a member.
func managed(key string, pairs ...string) string {
	text := "127.0.0.1\tlocalhost\n# Begin host entries managed by etcd-manager[" + key + "] - do not edit\n"
	for i := 0; i < len(pairs); i += 2 {
		text += pairs[i] + "\t" + pairs[i+1] + ".internal.k.test\n"
	}
	return text + "# End host entries managed by etcd-manager[" + key + "]\n"
}

// kopsHost has main on TLS and events on plain HTTP. Each of members has a volume there.
func kopsHost(t *testing.T, files layouttest.Files, members ...string) layout.Root {
	t.Helper()
	all := layouttest.Files{
		"/etc/hosts":                             "127.0.0.1 localhost api.internal.k.test\n",
		manifestDir + "/etcd-main-cp.manifest":   "--client-urls=https://__name__:4001 --dns-suffix=.internal.k.test --backup-store=s3://backups/main",
		manifestDir + "/etcd-events-cp.manifest": "--client-urls=http://__name__:4002 --peer-urls=http://__name__:2381 --etcd-insecure=true",
	}
	maps.Copy(all, files)
	root := layouttest.Host(t, all)
	pki, err := sandbox.NewPKI(t.TempDir())
	sandboxtest.Check(t, err)
	for _, member := range members {
		_, err := pki.Issue(sandbox.CertSpec{
			CommonName: member, Hosts: []string{member, "main.etcd.internal.k.test", member + ".internal.k.test"},
			CertFile: root.Path("/mnt/master-" + member + "/pki/token/clients/server.crt"),
		})
		sandboxtest.Check(t, err)
	}
	return root
}

func readHost(t *testing.T, root layout.Root) layout.Layout {
	t.Helper()
	l, err := Reader{}.ReadHost(root)
	sandboxtest.Check(t, err)
	return l
}

func TestNamesResolveInTheManagersFiles(t *testing.T) {
	const live, old = podsDir + "/1f/etc-hosts", podsDir + "/0e/etc-hosts"
	both := managed("etcd", "192.0.2.1", "etcd-a", "192.0.2.2", "etcd-b")
	for name, c := range map[string]struct {
		files layouttest.Files
		want  string // the addresses of etcd-a and etcd-b
	}{
		"the kubelet's file": {layouttest.Files{live: both}, "192.0.2.1,192.0.2.2"},
		"the manager's":      {layouttest.Files{"/proc/7/comm": "etcd-manager\n", "/proc/7/root/etc/hosts": both}, "192.0.2.1,192.0.2.2"},
		"its etcd's":         {layouttest.Files{"/proc/8/comm": "etcd\n", "/proc/8/root/etc/hosts": both}, "192.0.2.1,192.0.2.2"},
		"before kops 1.18":   {layouttest.Files{"/etc/hosts": both}, "192.0.2.1,192.0.2.2"},
		"a replaced Pod":     {layouttest.Files{old: both, live: managed("etcd", "192.0.2.9", "etcd-a")}, "192.0.2.9,"},
		"a line by hand": {
			layouttest.Files{live: managed("etcd", "192.0.2.9", "etcd-a"), "/etc/hosts": "192.0.2.1 etcd-a.internal.k.test etcd-b.internal.k.test"},
			"192.0.2.9,192.0.2.1",
		},
		"half written":     {layouttest.Files{live: both[:strings.LastIndex(both, "st\n# End")]}, "192.0.2.1,"},
		"reset":            {layouttest.Files{live: "127.0.0.1\tlocalhost\n"}, ","},
		"a workload's Pod": {layouttest.Files{live: "192.0.2.1 etcd-a.internal.k.test\n", old: "\x00"}, ","},
	} {
		t.Run(name, func(t *testing.T) {
			root := kopsHost(t, c.files)
			if c.files[old] != "" {
				sandboxtest.Check(t, os.Chtimes(root.Path(old), time.Time{}, time.Now().Add(-time.Hour)))
			}
			l := readHost(t, root)
			if got := l.Resolve("etcd-a.internal.k.test") + "," + l.Resolve("etcd-b.internal.k.test"); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestOwnMembers(t *testing.T) {
	running := layouttest.Files{
		podsDir + "/1/etc-hosts": managed("etcd", "192.0.2.1", "etcd-a", "192.0.2.2", "etcd-b"),
		podsDir + "/2/etc-hosts": managed("etcd-events", "192.0.2.1", "etcd-events-b", "192.0.2.2", "etcd-events-a"),
	}
	for want, root := range map[string]layout.Root{
		// The volume of events has no certificate, and need not be main's namesake.
		"etcd-b [https://etcd-b.internal.k.test:2380 http://etcd-events-a.internal.k.test:2381] " +
			"[https://etcd-b.internal.k.test:4001] [http://etcd-events-a.internal.k.test:4002]": kopsHost(t, running, "etcd-b"),
		// No manager runs.
		"etcd-b [https://etcd-b.internal.k.test:2380] [https://127.0.0.1:4001] [http://127.0.0.1:4002]": kopsHost(t, nil, "etcd-b"),
	} {
		l := readHost(t, root)
		if diff := cmp.Diff(want, fmt.Sprintf("%s %v %v %v", l.SelfName, l.SelfPeerURLs, l.Clusters[0].Endpoints, l.Clusters[1].Endpoints)); diff != "" {
			t.Error(diff)
		}
		if events := l.Clusters[1]; events.Spec.ClientScheme != "http" || events.Credentials != (layout.Credentials{}) {
			t.Errorf("events is on %s, with %v", events.Spec.ClientScheme, events.Credentials)
		}
	}
}

func TestOneClustersFileSaysNothingOfAnother(t *testing.T) {
	l := readHost(t, kopsHost(t, layouttest.Files{podsDir + "/1/etc-hosts": managed("etcd", "192.0.2.1", "etcd-a")}))
	machines, err := l.Machines(t.Context(), &layouttest.API{AllNodes: []corev1.Node{node("i-1", "cp-a", "")}})
	sandboxtest.Check(t, err)
	if seats := machines[0].Members; seats["main"].Unidentified || !seats["events"].Unidentified {
		t.Errorf("%+v", seats)
	}
}
