package cli_test

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// etcdPage adds the page's new machines, and returns it.
func (p plane) etcdPage() manual.Reader {
	p.t.Helper()
	p.add("cp-4", "")
	p.add("cp-5", "")
	return manual.Open(p.t, map[string]string{
		"https://192.0.2.1:2379": p.member("cp-1").ClientURL,
		"https://192.0.2.2:2379": p.member("cp-2").ClientURL,
		"192.0.2.1":              p.Machine("cp-1").Address,
		"192.0.2.2":              p.Machine("cp-2").Address,
		"192.0.2.3":              p.Machine("cp-3").Address,
		"192.0.2.4":              p.Machine("cp-4").Address,
		"192.0.2.5":              p.Machine("cp-5").Address,
		"/etc/etcd/":             p.hostRoot("cp-4") + "/etc/etcd/",
		"/var/lib/etcd/main":     p.member("cp-4").DataDir,
	})
}

func TestEtcdPage(t *testing.T) {
	for section, tc := range map[*manual.Section]struct {
		dead []string
		// edit is set if the section gives the inventory's machines.
		edit          bool
		codes         []int
		voters, calls []string
	}{
		manual.EtcdRemoveDead: {dead: []string{"cp-3"}, codes: []int{2, 0}, voters: []string{"cp-1", "cp-2"}},
		manual.EtcdScaleUp: {edit: true, codes: []int{0, 0}, voters: []string{"cp-1", "cp-2", "cp-3", "cp-4", "cp-5"},
			calls: []string{"start main cp-4", "start main cp-5"}},
		manual.EtcdScaleDown: {edit: true, codes: []int{0, 0}, voters: []string{"cp-1"},
			calls: []string{"stop main cp-2", "stop main cp-3"}},
		manual.EtcdReplace: {edit: true, codes: []int{0}, voters: []string{"cp-1", "cp-2", "cp-4"},
			calls: []string{"start main cp-4", "stop main cp-3"}},
		manual.EtcdMoveZones: {edit: true, codes: []int{0, 0, 0}, voters: []string{"cp-1", "cp-4", "cp-5"},
			calls: []string{"start main cp-4", "start main cp-5", "stop main cp-2", "stop main cp-3"}},
		manual.EtcdRestart: {codes: []int{0}, voters: []string{"cp-1", "cp-2", "cp-3"},
			calls: []string{"start main cp-2", "stop main cp-2"}},
	} {
		t.Run(section.String(), func(t *testing.T) {
			p := lax(t, machines(3))
			page, sh := p.etcdPage(), p.operatorShell()
			inventory := st.ReadFile(t, p.inventoryWith(sandbox.Hooks{Start: []string{"./start-etcd"}, Stop: []string{"./stop-etcd"}}, "cp-1", "cp-2", "cp-3"))
			if tc.edit {
				inventory = regexp.MustCompile(`(?m)^machines:\n([ -].*\n)+`).ReplaceAllLiteralString(inventory, page.Block(section, "yaml"))
			}
			st.WriteFile(t, filepath.Join(sh.Dir, "inventory.yaml"), inventory)
			p.lead("cp-1")
			p.Kill(tc.dead...)

			commands := page.Commands(section)
			want(t, "the number of commands", len(commands), len(tc.codes))
			for i, command := range commands {
				sh.Run(command).Want(t, tc.codes[i])
			}
			p.wantMembers(0, tc.voters...)
			want(t, "calls of systemctl", p.hookCalls(), tc.calls)
		})
	}
}

func TestEtcdPageJoin(t *testing.T) {
	p := lax(t, machines(2))
	p.add("cp-3", "")
	script := p.etcdPage().Block(manual.EtcdJoin, "sh")

	p.operatorShell().With("HOST="+p.hostRoot("cp-4")).With(p.ClientCert.ClientEnv()...).Run(script).Want(t, 0)

	p.wantMembers(0, "cp-1", "cp-2", "cp-4")
	want(t, "calls of systemctl", p.hookCalls(), []string{"start main cp-4"})
}

func TestInventoryPage(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(3), Clusters: twoClusters})
	p.add("cp-4", "c")
	sh, events := p.operatorShell(), p.Cluster("events")
	page := manual.Open(t, map[string]string{
		"cdf818194e3a8c32":       p.Main().ID.String(),
		"https://192.0.2.1:2379": p.member("cp-1").ClientURL,
		"https://192.0.2.1:4002": events.Member("cp-1").ClientURL,
		"2381":                   strconv.Itoa(events.PeerPort),
		"192.0.2.1":              p.Machine("cp-1").Address,
		"192.0.2.2":              p.Machine("cp-2").Address,
		"192.0.2.3":              p.Machine("cp-3").Address,
		"192.0.2.4":              p.Machine("cp-4").Address,
	})
	file := st.WriteFile(t, filepath.Join(sh.Dir, "inventory.yaml"), page.Block(manual.Inventory, "yaml"))
	sh.LinkClientCert("pki", p.ClientCert)

	// From elsewhere, since relative paths start from the file's folder.
	sh.Run("cd / && quorate apply -f "+shell.Quote(file)).Want(t, 0)

	p.wantMembers(0, "cp-1", "cp-2", "cp-4")
	want(t, "calls of systemctl", p.hookCalls(), []string{"start events cp-4", "start main cp-4", "stop events cp-3", "stop main cp-3"})
}

func TestScriptingPage(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.Kill("cp-3")
	file := p.inventory("cp-1", "cp-2")
	page := manual.Open(t, map[string]string{
		"cdf818194e3a8c32":       p.Main().ID.String(),
		"8e9e05c52164694d":       p.member("cp-1").ID().String(),
		"91bc3c398fb3c146":       p.member("cp-3").ID().String(),
		"https://192.0.2.1:2379": p.member("cp-1").ClientURL,
		"https://192.0.2.1:2380": p.member("cp-1").PeerURL,
		"quorate remove cp-3":    "quorate remove cp-3 -f " + shell.Quote(file),
	})
	example := page.Block(manual.ScriptingJSON, "json")
	var shown, printed any
	p.must(json.Unmarshal([]byte(example), &shown))

	st.Run(t, "plan", "-f", file, "-o", "json").Want(t, 0).JSON(t, &printed)

	// The page shows only some of the members, findings and warnings.
	unshown := cmpopts.IgnoreSliceElements(func(element any) bool {
		entry, _ := element.(map[string]any)
		if code, ok := entry["code"].(string); ok {
			return !strings.Contains(example, strconv.Quote(code))
		}
		return entry["health"] != nil && entry["name"] != "cp-1"
	})
	varying := cmp.FilterPath(func(path cmp.Path) bool {
		return slices.Contains([]string{`["version"]`, `["dbSize"]`, `["lag"]`}, path.Last().String())
	}, cmp.Comparer(func(a, b any) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }))
	if diff := cmp.Diff(shown, printed, unshown, varying); diff != "" {
		t.Errorf("the document (-shown +printed):\n%s", diff)
	}
}
