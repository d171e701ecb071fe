//go:build e2e

package hosts_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const briefHold = "--hold=200ms"

// steadyLeader is for a test whose steps depend on who leads. It keeps a busy machine from
// causing an election. Without pre-vote, as in etcd 3.4, a restarted member could too.
var steadyLeader = []string{"ETCD_ELECTION_TIMEOUT=3000", "ETCD_PRE_VOTE=true"}

// watchRestarts returns a function that ends the test unless, since the last call,
// etcd has become a new process on just these hosts, in this order.
func watchRestarts(t *testing.T, f *rig.Fleet) func(want ...string) {
	starts := func() map[string]uint64 {
		starts := map[string]uint64{}
		for _, h := range f.Hosts() {
			starts[h.Name] = h.Started(t, "etcd")
		}
		return starts
	}
	last := starts()
	return func(want ...string) {
		t.Helper()
		now := starts()
		var got []string
		for name, start := range now {
			if start != last[name] {
				got = append(got, name)
			}
		}
		slices.SortFunc(got, func(a, b string) int { return cmp.Compare(now[a], now[b]) })
		if last = now; !slices.Equal(got, want) {
			t.Fatalf("etcd has restarted or ended on %q, want %q", got, want)
		}
	}
}

// run runs quorate on the workstation, and ends the test unless it exits with code.
func run(t *testing.T, f *rig.Fleet, code int, args ...string) (report sandboxtest.Report) {
	t.Helper()
	f.Quorate(t, append([]string{"--output=json"}, args...)...).Want(t, code).JSON(t, &report)
	return report
}

func wantSteps(t *testing.T, report sandboxtest.Report, want ...string) {
	t.Helper()
	if got := report.Done(); !slices.Equal(got, want) {
		t.Fatalf("the steps were %q, want %q", got, want)
	}
}

var followersFirst = []string{"restart cp-2", "wait cp-2", "restart cp-3", "wait cp-3", "move-leader cp-2", "restart cp-1", "wait cp-1"}

func TestRestartUnderSystemd(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{TLS: true, Settings: steadyLeader})
	restart := []string{"restart", "--ssh", "--yes", briefHold, "-f", f.WriteInventory(t, rig.Inventory{})}
	cp1, cp2, writer := f.Host("cp-1"), f.Host("cp-2"), f.StartWriter(t)
	settings, wantRestarts := cp2.ReadFile(t, rig.EtcdDefaults), watchRestarts(t, f)

	cp1.Lead(t)
	wantSteps(t, run(t, f, 0, restart...), followersFirst...)
	wantRestarts("cp-2", "cp-3", "cp-1")
	if now := cp2.ReadFile(t, rig.EtcdDefaults); now != settings {
		t.Errorf("a restart changed the settings to\n%s", now)
	}

	cp1.Lead(t)
	cp2.WriteFile(t, rig.EtcdDefaults, settings+"ETCD_HEARTBEAT_INTERVAL=often\n")
	f.Quorate(t, restart...).Want(t, 1)
	wantRestarts("cp-2")

	cp2.WriteFile(t, rig.EtcdDefaults, settings)
	wantSteps(t, run(t, f, 0, restart...), followersFirst...)
	wantRestarts("cp-2", "cp-3", "cp-1")
	cp2.Run(t, "systemctl", "is-enabled", "etcd").Want(t, 0, "enabled")
	wantWhole(t, f, writer)
}

// It runs on a host, where it needs no inventory, and stops the etcd of its own API server.
func TestRestartOfStaticPods(t *testing.T) {
	f := kubeadmFleet(t)
	restart := []string{"restart", "--ssh", "--yes", briefHold}
	cp1, cp2, writer := f.Host("cp-1"), f.Host("cp-2"), f.StartWriter(t)
	manifest, wantRestarts := cp2.ReadFile(t, rig.EtcdManifest), watchRestarts(t, f)
	cp1.Lead(t)

	// The Pod runs on, but cannot start again without its image.
	const image, tag = "rig.invalid/etcd:3.6.17", "ctr --namespace k8s.io images tag "
	cp2.Do(t, tag+image+" rig.invalid/kept:1; ctr --namespace k8s.io images remove "+image)
	stuck := sandboxtest.Spawn(t, cp1.Command(t, "quorate", restart...))
	cp2.WaitJournal(t, "kubelet", "ErrImagePull")
	cp1.Signal("quorate", syscall.SIGINT)
	if result := stuck.Wait(); result.Code == 0 {
		t.Fatalf("want a failure from %v", result)
	}
	wantRestarts("cp-2")

	cp2.Do(t, tag+"rig.invalid/kept:1 "+image)
	var report sandboxtest.Report
	cp1.Quorate(t, append(restart, "--output=json")...).Want(t, 0).JSON(t, &report)
	wantSteps(t, report, followersFirst...)
	wantRestarts("cp-2", "cp-3", "cp-1")
	if now := cp2.ReadFile(t, rig.EtcdManifest); now != manifest {
		t.Errorf("a restart changed the manifest to\n%s", now)
	}
	wantWhole(t, f, writer)
	f.WaitKubernetes(t)
}

func TestRestartCarriesAnUpgrade(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.5.36", Settings: steadyLeader})
	inventory, writer, wantRestarts := f.WriteInventory(t, rig.Inventory{}), f.StartWriter(t), watchRestarts(t, f)

	for _, release := range []struct{ server, cluster string }{{"3.6.17", "3.6.0"}, {"3.7.4", "3.7.0"}} {
		f.Host("cp-1").Lead(t)
		upgrade := fmt.Sprintf(`ssh "$QUORATE_ADDRESS" 'sudo install %s/etcd-%s /usr/bin/etcd && sudo systemctl restart etcd'`, rig.HostTools, release.server)

		wantSteps(t, run(t, f, 0, "restart", "--yes", briefHold, "-f", inventory, "--", "sh", "-c", upgrade), followersFirst...)

		wantRestarts("cp-2", "cp-3", "cp-1")
		for _, h := range f.Hosts() {
			sandboxtest.Eventually(t, "the new release on "+h.Name, func() error {
				got, err := sandboxtest.Fetch(t, h.ClientURL()+"/version", nil)
				if want := fmt.Sprintf(`"etcdserver":%q,"etcdcluster":%q`, release.server, release.cluster); err == nil && !strings.Contains(got, want) {
					err = errors.New("it has " + got)
				}
				return err
			})
		}
	}
	wantWhole(t, f, writer)
}
