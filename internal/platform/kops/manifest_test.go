package kops

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/advice"
)

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func load(t fataler, text string) *Manifest {
	t.Helper()
	m, err := Load(strings.NewReader(text), "-")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// manifests writes a cluster whose seats are MEMBER:GROUP:ZONE. A zone of "-"
// leaves the group out.
func manifests(seats ...string) string {
	var members, groups strings.Builder
	for _, seat := range seats {
		f := strings.Split(seat, ":")
		fmt.Fprintf(&members, "    - {name: %s, instanceGroup: %s}\n", f[0], f[1])
		if f[2] != "-" {
			fmt.Fprintf(&groups, "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: %s}\nspec: {role: Master, zones: [%s]}\n", f[1], f[2])
		}
	}
	return "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: k.test}\nspec:\n  etcdClusters:\n" +
		"  - name: main\n    etcdMembers: &members\n" + members.String() + "  - {name: events, etcdMembers: *members}\n" + groups.String()
}

func seats(m *Manifest) string {
	var all []string
	for _, g := range m.Groups {
		all = append(all, fmt.Sprintf("%s@%s=%s", g.Name, g.Zone, strings.Join(m.memberNames(g), "+")))
	}
	return strings.Join(all, " ")
}

func codes(findings []advice.Finding) string {
	var all []string
	for _, f := range findings {
		if code := strings.TrimPrefix(string(f.Code), "kops-"); f.Cluster != "events" {
			all = append(all, code)
		}
	}
	return strings.Join(all, " ")
}

func TestEveryAPIVersionAndRole(t *testing.T) {
	const members = "etcdClusters: [{name: main, etcdMembers: [{name: 010, instanceGroup: master-z1}]}]"
	for _, c := range []struct{ version, cluster, group string }{
		{"kops/v1alpha1", "zones: [{name: z1}], etcdClusters: [{name: main, etcdMembers: [{name: 010, zone: z1}]}]", "role: Master, zones: [z1]"},
		{"kops/v1alpha2", "subnets: [{name: s, zone: z1}], " + members, "role: master, subnets: [s]"},
		{"kops.k8s.io/v1alpha2", "subnets: [{name: s, region: r}], " + members, "role: control-plane, subnets: [s], zones: [z1]"},
		{"kops.k8s.io/v1alpha3", "cloudProvider: {aws: {}}, networking: {subnets: [{name: s, zone: z1}]}, " + members, "role: ControlPlane, subnets: [s]"},
		{"kops.k8s.io/v1alpha3", members, `role: "APIServer,Etcd", zones: [z1]`},
	} {
		m := load(t, fmt.Sprintf("apiVersion: %s\nkind: Cluster\nmetadata: {name: k}\nspec: {%s}\n---\napiVersion: %[1]s\nkind: InstanceGroup\nmetadata: {name: master-z1}\nspec: {%[3]s}\n", c.version, c.cluster, c.group))
		if got := seats(m) + " " + codes(m.Risks()); got != "master-z1@z1=etcd-010 single-member" {
			t.Errorf("%v: %s", c, got)
		}
	}
}

func TestAllFourEtcdClusters(t *testing.T) {
	m := load(t, strings.Replace(manifests("a:g:z"), "---", "  - {name: cilium, etcdMembers: *members}\n  - {name: leases, etcdMembers: *members}\n---", 1))
	if got := seats(m); got != "g@z=etcd-a+etcd-events-a+etcd-cilium-a+etcd-leases-a" {
		t.Error(got)
	}
}

func TestFolderReadsLikeOneFile(t *testing.T) {
	text := fixture(t, "five-zones.yaml")
	docs := strings.Split(text, "---\n")
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{
		"config": docs[0], "instancegroup/a": docs[1], "groups/more/b.YML": docs[2], "rest.yaml": strings.Join(docs[3:], "---\n"),
		"values.yaml": "replicas: 3", "README.md": "{{", ".git/x.yaml": "{{",
	})
	m, err := Load(nil, dir)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(seats(load(t, text)), seats(m)); diff != "" || len(m.Risks()) > 0 {
		t.Error(diff, m.Risks())
	}
	writeFiles(t, dir, map[string]string{"groups/more/b.YML": "a: b: c"})
	if _, err := Load(nil, dir); err == nil || !strings.Contains(err.Error(), "b.YML") {
		t.Errorf("a broken file must not pass for a deleted group: %v", err)
	}
}

func TestClusterOnlyGuessesZones(t *testing.T) {
	cluster, _, _ := strings.Cut(fixture(t, "three-zones.yaml"), "---")
	m := load(t, cluster)
	if g := m.Groups[3]; g.Missing || g.Zone != "us-east-1a" || codes(m.Risks()) != "shared-zone no-groups" {
		t.Error(g, m.Risks())
	}
}

func TestRisks(t *testing.T) {
	three := manifests("a:ga:x", "b:gb:y", "c:gc:z")
	for text, want := range map[string]string{
		three:                                                 "",
		manifests("a:ga:x", "b:gb:x", "c:gc:z"):               "zone-risk shared-zone",
		manifests("a:ga:x", "b:gb:y"):                         "even-members",
		manifests("a:ga:x", "b:gb:y", "c:gc:-"):               "group-missing",
		strings.Replace(three, "[z]", "[z, y]", 1):            "group-invalid",
		strings.Replace(three, "[z]", "[z], subnets: [s]", 1): "group-invalid",
		strings.Replace(three, "Master", "Node", 1):           "group-invalid",
		strings.Replace(three, "[z]", "[z], maxSize: 0", 1):   "group-empty",
		strings.Replace(three, "[z]", "[z], maxSize: 2", 1):   "group-invalid",
		strings.Replace(three, "Group: gc", "Group: gd", 1):   "group-missing group-without-member",
	} {
		if got := codes(load(t, text).Risks()); got != want {
			t.Errorf("got %q, want %q for\n%s", got, want, text)
		}
	}
}

func TestBadManifests(t *testing.T) {
	good := manifests("a:ga:x", "b:gb:y", "c:gc:z")
	edit := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for text, want := range map[string]string{
		"": "standard input: no kops Cluster",
		"apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster": "no kops Cluster",
		good + "---\n" + good:                                                  "a second Cluster",
		edit("k.test", "{{ .name }}"):                                          ":3: this is an unrendered template",
		edit("    - {name: b", "{{- range .z }}\n- {name: b"):                  ":9: this is an unrendered template",
		edit("k.test", `"{{ .name }}"`):                                        "unrendered template",
		edit("[x]", `["${ZONE}"]`):                                             "unrendered template",
		edit("[x]", "$ZONES"):                                                  "unrendered template",
		good + "notes: |\n  {{ .Hostname }}\na: b: c":                          "not valid YAML",
		edit("InstanceGroup", "Instancegroup"):                                 "kops has no kind",
		edit("[x]", "[x], maxSize: many"):                                      "spec.maxSize must be a whole number",
		edit("name: b,", "name: b, encryptedVolume: maybe,"):                   "must be true or false",
		edit("{name: gb}", "{name: gb, labels: [x]}"):                          "must be a mapping",
		edit("[x]", "x"):                                                       "spec.zones must be a list",
		edit("name: b,", "name: A,"):                                           `:9: etcd cluster "main" has two members named "A"`,
		edit("Group: gb", "Group: GB"):                                         "case matters",
		edit("Group: gb", "Group: ga"):                                         "share the instance group",
		edit(", instanceGroup: gb", ""):                                        ":9: instanceGroup is missing",
		edit("name: b,", `name: "b; reboot",`):                                 "not a valid name",
		edit("name: b,", "name: --yes,"):                                       "not a valid name",
		edit("name: events", "name: main"):                                     "listed twice",
		edit("name: events", "name: other"):                                    "unknown etcd cluster",
		edit("*members", "[]"):                                                 "has 0 etcdMembers",
		edit("etcdClusters", "etcdclusters"):                                   "no spec.etcdClusters",
		edit("{name: gb}", "{name: ga}"):                                       "also defined at",
		edit("{name: gb}", "{name: gb, labels: {kops.k8s.io/cluster: other}}"): "belongs to the cluster",
		edit("---\napiVersion: kops.k8s.io/v1alpha2", "---"):                   "needs an apiVersion",
	} {
		if _, err := Load(strings.NewReader(text), "-"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q for\n%s", err, want, text)
		}
	}
}
