//go:build e2e

package hosts_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// The pages about plain etcd, with the unit and hooks of examples/systemd-over-ssh.
func TestPages(t *testing.T) {
	f := example{startFleet(t, rig.FleetOptions{NoEtcd: true, TLS: true, Spares: 2})}
	for _, h := range f.Hosts() {
		h.WriteFile(t, "/etc/systemd/system/etcd@.service", sandboxtest.ReadFile(t, exampleFile(t, "etcd@.service")))
		h.Do(t, "ln -s "+rig.HostTools+"/etcd-3.7.4 /usr/local/bin/etcd")
	}
	f.etcdPage(t)
	t.Run("join", f.joinPage)
	t.Run("inventory", f.inventoryPage)
	t.Run("k3s", f.k3sPage)
}

func (f example) etcdPage(t *testing.T) {
	for section, tc := range map[*manual.Section]struct {
		dead string
		// edit is set if the section gives the inventory's machines.
		edit   bool
		codes  []int
		voters []string
		// restarted is the one member that stays and gets a new process.
		restarted string
	}{
		manual.EtcdRemoveDead: {dead: "cp-3", codes: []int{2, 0}, voters: []string{"cp-1", "cp-2"}},
		manual.EtcdScaleUp:    {edit: true, codes: []int{0, 0}, voters: []string{"cp-1", "cp-2", "cp-3", "cp-4", "cp-5"}},
		manual.EtcdScaleDown:  {edit: true, codes: []int{0, 0}, voters: []string{"cp-1"}},
		manual.EtcdReplace:    {edit: true, codes: []int{0}, voters: []string{"cp-1", "cp-2", "cp-4"}},
		manual.EtcdMoveZones:  {edit: true, codes: []int{0, 0, 0}, voters: []string{"cp-1", "cp-4", "cp-5"}},
		manual.EtcdRestart:    {codes: []int{0}, voters: []string{"cp-1", "cp-2", "cp-3"}, restarted: "cp-2"},
	} {
		t.Run(section.String(), func(t *testing.T) {
			f.found(t, mainCluster)
			page, sh := manual.Open(t, f.addresses(5)), f.operator(t)
			inventory := sandboxtest.ReadFile(t, f.WriteInventory(t, rig.Inventory{More: "hooks: {start: [./start-etcd], stop: [./stop-etcd]}"}))
			if tc.edit {
				inventory = regexp.MustCompile(`(?m)^machines:\n([ -].*\n)+`).ReplaceAllLiteralString(inventory, page.Block(section, "yaml"))
			}
			sandboxtest.WriteFile(t, filepath.Join(sh.Dir, "inventory.yaml"), inventory)
			if tc.dead != "" {
				f.Host(tc.dead).Do(t, "systemctl disable --now etcd@main")
			}
			before := f.invocations(t, "etcd@main")

			for i, command := range page.Commands(section) {
				sh.Run(command).Want(t, tc.codes[i])
			}

			f.WaitHealthy(t, tc.voters...)
			f.wantEnabled(t, "etcd@main", tc.voters...)
			for name, now := range f.invocations(t, "etcd@main") {
				if was, ran := before[name]; ran && (was != now) != (name == tc.restarted) {
					t.Errorf("etcd on %s was invocation %s and is %s; want only %q restarted", name, was, now, tc.restarted)
				}
			}
		})
	}
}

func (f example) joinPage(t *testing.T) {
	f.found(t, mainCluster)
	newcomer := f.Host("cp-4")
	f.WriteInventory(t, rig.Inventory{On: newcomer}) // for its certificates

	newcomer.Shell(t).With("ETCDCTL_CACERT=pki/ca.crt", "ETCDCTL_CERT=pki/client.crt", "ETCDCTL_KEY=pki/client.key").
		Run(manual.Open(t, f.addresses(5)).Block(manual.EtcdJoin, "sh")).Want(t, 0)

	f.WaitHealthy(t, "cp-1", "cp-2", "cp-3", "cp-4")
}

func (f example) inventoryPage(t *testing.T) {
	f.found(t, mainCluster, eventsCluster)
	sh, values := f.operator(t), f.addresses(4)
	values["cdf818194e3a8c32"] = fmt.Sprintf("%x", f.Host("cp-1").Status(t).Header.ClusterId)
	file := sandboxtest.WriteFile(t, filepath.Join(sh.Dir, "inventory.yaml"), manual.Open(t, values).Block(manual.Inventory, "yaml"))

	// From elsewhere, since relative paths start from the file's folder.
	sh.Run("cd / && quorate apply -f "+shell.Quote(file)).Want(t, 0)

	f.WaitHealthy(t, "cp-1", "cp-2", "cp-4")
	events := sh.With(f.ClientCert.ClientEnv()...).Run(sandboxtest.Tool(t, "etcdctl")+
		" --endpoints https://cp-4:4002 member list | cut -d , -f 3,6 | sort").Want(t, 0)
	if want := " events-cp-1, false\n events-cp-2, false\n events-cp-4, false\n"; events.Stdout != want {
		t.Errorf("the members of events, and whether each is a learner:\n%swant\n%s", events.Stdout, want)
	}
	f.wantEnabled(t, "etcd@main", "cp-1", "cp-2", "cp-4")
	f.wantEnabled(t, "etcd@events", "cp-1", "cp-2", "cp-4")
}

// The unit has the restart settings of k3s's, and a program that only waits.
func (f example) k3sPage(t *testing.T) {
	h := f.Host("cp-5")
	h.WriteFile(t, "/etc/systemd/system/k3s.service",
		"[Service]\nExecStart=/bin/sleep infinity\nRestart=always\nRestartSec=5s\n[Install]\nWantedBy=multi-user.target\n")
	h.Do(t, "systemctl enable --now k3s")

	h.Shell(t).Run(manual.Open(t, nil).Block(manual.RancherNoRestart, "sh")).Want(t, 0)

	h.Run(t, "systemctl", "show", "k3s").Want(t, 0, "\nRestart=no\n", "\nActiveState=active\n", "\nUnitFileState=disabled\n")
}

// example is a fleet whose etcd runs under the example's unit.
type example struct{ *rig.Fleet }

type exampleCluster struct {
	name, memberPrefix   string
	clientPort, peerPort int
}

var (
	mainCluster   = exampleCluster{"main", "", 2379, 2380}
	eventsCluster = exampleCluster{"events", "events-", 4002, 2381}
)

func exampleFile(t *testing.T, name string) string {
	return filepath.Join(sandboxtest.Root(t), "examples", "systemd-over-ssh", name)
}

// found starts these clusters on cp-1 to cp-3, led by cp-1, until the test ends.
func (f example) found(t *testing.T, clusters ...exampleCluster) {
	t.Helper()
	founders := f.Hosts()[:3]
	for _, c := range clusters {
		url := func(h *rig.Host, port int) string { return fmt.Sprintf("https://%s:%d", h.Address, port) }
		var peers []string
		for _, h := range founders {
			peers = append(peers, c.memberPrefix+h.Name+"="+url(h, c.peerPort))
		}
		for _, h := range f.Hosts() {
			// Without etcd's own check a change need not wait five seconds.
			h.WriteFile(t, "/etc/etcd/"+c.name+".env", lines(append(rig.TLSSettings(), "ETCD_STRICT_RECONFIG_CHECK=false",
				"ETCD_LISTEN_CLIENT_URLS="+url(h, c.clientPort), "ETCD_LISTEN_PEER_URLS="+url(h, c.peerPort))...))
			t.Cleanup(func() {
				h.Do(t, fmt.Sprintf(`systemctl disable etcd@%[1]s
					systemctl kill --kill-who=main --signal=KILL etcd@%[1]s || true
					systemctl stop etcd@%[1]s
					systemctl reset-failed
					rm -rf /var/lib/etcd/%[1]s* /etc/etcd/%[1]s.*`, c.name))
			})
		}
		for _, h := range founders {
			h.WriteFile(t, "/etc/etcd/"+c.name+".join.env", lines("ETCD_NAME="+c.memberPrefix+h.Name, "ETCD_INITIAL_CLUSTER="+strings.Join(peers, ","),
				"ETCD_ADVERTISE_CLIENT_URLS="+url(h, c.clientPort), "ETCD_INITIAL_ADVERTISE_PEER_URLS="+url(h, c.peerPort)))
			h.Do(t, "systemctl enable --now etcd@"+c.name)
		}
	}
	f.WaitHealthy(t)
	f.Host("cp-1").Lead(t)
}

func lines(lines ...string) string { return strings.Join(lines, "\n") + "\n" }

// addresses maps the pages' first n addresses to the hosts'.
func (f example) addresses(n int) map[string]string {
	addresses := map[string]string{}
	for i, h := range f.Hosts()[:n] {
		addresses[fmt.Sprint("192.0.2.", i+1)] = h.Address
	}
	return addresses
}

// operator returns a shell with the hooks and certificates in its directory.
func (f example) operator(t *testing.T) sandboxtest.Shell {
	sh := f.Shell(t)
	sh.LinkClientCert("pki", f.ClientCert)
	for _, hook := range []string{"start-etcd", "stop-etcd"} {
		sh.Link(hook, exampleFile(t, hook))
	}
	return sh
}

// invocations returns systemd's ID for the unit's current run, on each host that runs it.
func (f example) invocations(t *testing.T, unit string) map[string]string {
	ids := map[string]string{}
	for _, h := range f.Hosts() {
		if h.Run(t, "systemctl", "is-active", unit).Code == 0 {
			ids[h.Name] = h.Do(t, "systemctl show --value --property=InvocationID "+unit)
		}
	}
	return ids
}

// wantEnabled requires that just these hosts run the unit, and would after a reboot.
func (f example) wantEnabled(t *testing.T, unit string, want ...string) {
	t.Helper()
	var enabled []string
	for _, h := range f.Hosts() {
		if h.Run(t, "systemctl", "is-enabled", unit).Code == 0 {
			enabled = append(enabled, h.Name)
		}
	}
	for state, got := range map[string][]string{"enabled": enabled, "active": slices.Sorted(maps.Keys(f.invocations(t, unit)))} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the hosts where %s is %s (-want +got):\n%s", unit, state, diff)
		}
	}
}
