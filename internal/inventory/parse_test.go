package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
)

const header = "apiVersion: quorate/v1\nkind: ControlPlane\n"

const whole = header + `clusters:
  - name: main
    id: 1234567890123e45
    endpoints: ["https://[2001:db8::1]:2379"]
    tls: {cacert: ca.crt}
  - {name: events, clientPort: 4002, peerPort: "02381", memberName: "events-{name}-x"}
machines:
  - &first {name: 010, address: "[2001:DB8::1]", zone: 1}
  - {<<: *first, name: NO, address: Host.example, state: leaving, ports: {events: {client: 1, peer: 2}}}
hooks:
  start: [./start, 007, "a b", ~]
`

func parse(text, dir string) (*File, error) {
	file, err := document.Read(document.Stdin, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	file.Name = "inv.yaml"
	return Parse(file, dir)
}

func TestParse(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "ca.crt"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	want := &File{
		Clusters: []Cluster{
			{Name: "main", ID: 0x1234567890123e45, Endpoints: []string{"https://[2001:db8::1]:2379"}, TLS: TLS{CACert: filepath.Join(dir, "ca.crt")}},
			{Name: "events", ClientPort: 4002, PeerPort: 2381, Naming: membership.Naming{Prefix: "events-", Suffix: "-x"}},
		},
		Machines: []Machine{
			{Machine: membership.Machine{Name: "010", Addresses: []string{"2001:db8::1"}, Zone: "1", State: membership.Present}},
			{membership.Machine{Name: "NO", Addresses: []string{"Host.example"}, Zone: "1", State: membership.Leaving}, map[string]Ports{"events": {1, 2}}},
		},
		Hooks: Hooks{Dir: dir, Start: []string{"./start", "007", "a b", "~"}},
	}
	for form, text := range map[string]string{
		"clean":           whole,
		"from Windows":    "\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n"),
		"empty documents": "---\n# nothing\n---\n" + whole + "---\n",
	} {
		got, err := parse(text, dir)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", form, err, diff)
		}
	}
}

func TestParseHowMachinesAreReached(t *testing.T) {
	const text = header + "clusters: [{name: main, dataDir: '/srv/{name}/'}]\nmachines: [{name: a, sshHost: root@a.example}]\nhooks: {start: [x], keepsData: true}\n"
	for more, want := range map[string]*SSH{
		"":                                    nil,
		"ssh:":                                {Dir: "/dir"},
		"ssh: {}":                             {Dir: "/dir"},
		"ssh: {user: admin, args: [-p, 022]}": {Dir: "/dir", User: "admin", Args: []string{"-p", "022"}},
	} {
		got, err := parse(text+more, "/dir")
		if err != nil {
			t.Fatalf("%q: %v", more, err)
		}
		if !cmp.Equal(got.SSH, want) || !got.Hooks.KeepsData || got.Clusters[0].DataDir != "/srv/{name}" || got.Machines[0].SSHHost != "root@a.example" {
			t.Errorf("%q: got %+v with %+v", more, got, got.SSH)
		}
	}
}

func TestParseErrors(t *testing.T) {
	const one = "machines: [{name: a}]\n"
	for text, want := range map[string]string{
		"":                                "inv.yaml: the file is empty",
		"- a\n":                           "inv.yaml:1: expected a mapping",
		"kind: ControlPlane\n" + one:      `inv.yaml:1: apiVersion: it must be quorate/v1, not ""`,
		"apiVersion: quorate/v2\n" + one:  `inv.yaml:1: apiVersion: it must be quorate/v1, not "quorate/v2"`,
		"apiVersion: quorate/v1\nkind: x": "inv.yaml:2: kind: it must be ControlPlane",
		header:                            "machines: no machines are listed",
		header + "machines: []\n":         "machines: no machines are listed",
		header + "machines: a\n":          "inv.yaml:3: expected a list",
		header + one + "machnes: []\n":    `inv.yaml:4: unknown field "machnes"`,
		header + one + "---\n" + header:   "inv.yaml:5: a second document",
		header + one + "hooks: {stop: x}": "inv.yaml:4: expected a list",

		header + "machines:\n- name: a\n- name: A\n":                `inv.yaml:5: duplicate machine "A", first listed on line 4`,
		header + "machines:\n- name: a\n-\n":                        "inv.yaml:5: expected a mapping",
		header + "machines:\n- address: ::1\n":                      "inv.yaml:4: the machine's name is missing",
		header + "machines:\n- name: a,b\n":                         `name: "a,b" is not a name`,
		header + "machines:\n- {name: a, state: Leaving}\n":         `state: "Leaving" is neither`,
		header + "machines:\n- {name: a, address: 10.0.0.256}\n":    `inv.yaml:4: address: "10.0.0.256" is not a valid IP address`,
		header + "machines:\n- {name: a, address: 'h:2379'}\n":      "give no scheme or port",
		header + "machines:\n- {name: a, address: 'a b'}\n":         "not an IP address or host name",
		header + "machines:\n- {name: a, address: 0.0.0.0}\n":       "where a server listens",
		header + "machines:\n- {name: a, ports: {events: {}}}\n":    `ports: unknown cluster "events"`,
		header + "machines:\n- {name: a, ports: {main: {peer: 1}}}": "needs client, peer and an address",

		header + one + "clusters: [{name: m}, {name: M}]":                       `duplicate cluster "M"`,
		header + one + "clusters: [{name: m, id: xyz}]":                         `id: "xyz" is not an ID`,
		header + one + "clusters: [{name: m, endpoints: [~]}]":                  "inv.yaml:4: endpoints",
		header + one + "clusters: [{name: m, tls: {ca: x}}]":                    `unknown field "ca"; the fields are cacert, cert, key`,
		header + one + "clusters: [{name: m, id: [1]}]":                         "inv.yaml:4: expected a single value",
		header + one + "clusters: [{name: m, id: 0}]":                           `id: no cluster has the ID`,
		header + one + "clusters: [{name: m, peerPort: 70000}]":                 "inv.yaml:4: peerPort",
		header + one + "clusters: [{name: m, memberName: etcd}]":                "holds {name} once",
		header + one + "clusters: [{name: m, endpoints: [https://h]}]":          "inv.yaml:4: endpoints",
		header + one + "clusters: [{name: m, endpoints: ['u:pw@h:1']}]":         "must not hold a user or password",
		header + one + "clusters: [{name: m, tls: {cacert: gone.crt}}]":         "inv.yaml:4: cacert: open /nowhere/gone.crt: no such file",
		header + one + "clusters: [{name: m, tls: {cert: " + os.DevNull + "}}]": "cert and key go together",

		header + one + "ssh: true":                                                                        "inv.yaml:4: expected a mapping",
		header + one + "ssh: {user: -x}":                                                                  `user: "-x" is not a name for ssh`,
		header + one + "ssh: {args: -v}":                                                                  "expected a list",
		header + "machines: [{name: a, sshHost: -oProxyCommand}]":                                         `sshHost: "-oProxyCommand" is not a name for ssh`,
		header + "machines: [{name: a, sshHost: 'a b'}]":                                                  "is not a name for ssh",
		header + one + "hooks: {keepsData: maybe}":                                                        `keepsData: "maybe" is neither true nor false`,
		header + one + "clusters: [{name: m, dataDir: /d}]":                                               "only for machines that hooks.start runs",
		header + one + "clusters: [{name: m, dataDir: d}]":                                                "must be an absolute path",
		header + one + "clusters: [{name: m, dataDir: '/d/{cluster}'}]":                                   "only {name} is replaced",
		header + one + "hooks: {start: [x]}\nclusters: [{name: m, dataDir: /d}, {name: n, dataDir: /d/}]": "another cluster has /d too",
	} {
		if _, err := parse(text, "/nowhere"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(strings.Replace(whole, "    tls: {cacert: ca.crt}\n", "", 1))
	f.Add(`{"apiVersion":"quorate/v1","kind":"ControlPlane","machines":[{"name":"a"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "tls") {
			t.Skip("it would open files")
		}
		file, err := parse(text, "/nowhere")
		if err != nil {
			return
		}
		seen := map[string]bool{}
		for _, m := range file.Machines {
			if CheckName(m.Name) != nil || seen[strings.ToLower(m.Name)] {
				t.Fatalf("accepted the machine %q", m.Name)
			}
			seen[strings.ToLower(m.Name)] = true
		}
		if len(seen) == 0 {
			t.Fatal("accepted no machines")
		}
	})
}
