package terraform

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/quorate-etcd/quorate/internal/document"
)

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestRead(t *testing.T) {
	const owner = "prod.example.com"
	abc := []string{"a", "b", "c"}
	aws := func(address string, fate Fate, zone string) Resource {
		kind, _, _ := strings.Cut(strings.TrimPrefix(address, "module.k."), ".")
		return Resource{Address: address, Type: kind, Fate: fate, Owner: owner, Zone: "eu-north-1" + zone}
	}
	gce := func(kind, name string, fate Fate) Resource {
		return Resource{Address: kind + "." + name, Type: kind, Fate: fate, Owner: "prod-example-com", Zone: "europe-west4-a"}
	}
	for name, want := range map[string]*Plan{
		"aws.json": {
			Volumes: []Volume{
				{Resource: aws("aws_ebs_volume.b-main", Replaced, "b"), Cluster: "main", Member: "b", Peers: abc},
				{Resource: aws("aws_ebs_volume.c-events", Deleted, "c"), Cluster: "events", Member: "c", Peers: abc},
				{Resource: aws("aws_ebs_volume.c-main", Kept, "c"), Cluster: "main", Member: "c", Peers: abc},
				{Resource: aws("module.k.aws_ebs_volume.a-main", Kept, "a"), Cluster: "main", Member: "a", Peers: abc},
			},
			Groups: []Group{
				{aws("aws_autoscaling_group.cp-b", Emptied, "b"), "cp-b"},
				{aws("aws_autoscaling_group.cp-c", Deleted, "c"), "cp-c"},
			},
		},
		"gce.json": {
			Volumes: []Volume{{Resource: gce("google_compute_disk", "a-2", Deleted), Cluster: "main", Member: "a-2", Peers: []string{"a", "a-2", "b"}}},
			Groups:  []Group{{gce("google_compute_instance_group_manager", "cp-a-2", Replaced), "cp-a-2"}},
		},
	} {
		text := fixture(t, name)
		powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		for _, saved := range []string{text, "\ufeff" + text, powerShell} {
			got, err := Read("-", strings.NewReader(saved))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", name, err, diff)
			}
		}
	}
}

func TestWhatIsNoPlanIsRefused(t *testing.T) {
	aws := fixture(t, "aws.json")
	changes := func(list string) string { return `{"format_version": "1.2", "resource_changes": ` + list + `}` }
	for text, want := range map[string]string{
		"":                          "is empty",
		"PK\x03\x04rest":            "binary plan",
		"Terraform will perform":    "not valid JSON",
		"[command]terraform show\n": "not a Terraform plan",
		`{"format_version": "1.0"}`: "not a Terraform plan",
		`{"format_version": "1.0", "values": {}}`:                      "state, not a plan",
		`{"version": 4, "lineage": "x", "resources": []}`:              "state, not a plan",
		`{"@level": "info"}` + "\n" + `{"@level": "info"}`:             "log of terraform plan",
		`{"format_version": "2.0", "resource_changes": []}`:            "unsupported plan format",
		`{"resource_changes": []}`:                                     "format version is missing",
		`{"x": ` + strings.Repeat(`{"x":`, 1000):                       "nested more than",
		strings.Replace(aws, `"errored": false`, `"errored": true`, 1): "planning failed",
		aws[:len(aws)/2]:                        "cut short",
		aws + aws:                               "more text follows",
		changes(`{}`):                           "not a list",
		changes(`[{"type": "aws_ebs_volume"}]`): "has no actions",
		changes(`[{"type": "aws_ebs_volume", "change": {"actions": ["delete"]}}]`): "does not say what it was",
	} {
		if _, err := Read("-", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}

func TestOversizedPlanIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan.json")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, MaxSize+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, nil); !errors.Is(err, document.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkRead200MB pads a plan with unrelated resources in each large section.
func BenchmarkRead200MB(b *testing.B) {
	values := "{" + strings.Repeat(`"attribute": "arn:aws:iam::111122223333:role/example", "n": [1, {"k": true}], `, 25) + `"id": "x"}`
	resource := `{"address": "aws_iam_role.x", "mode": "managed", "type": "aws_iam_role", "change": {"actions": ["no-op"], "before": ` + values + `}},`
	padding := strings.Repeat(resource, 200_000_000/3/len(resource)+1)
	head, tail, _ := strings.Cut(fixture(b, "aws.json"), `"resource_changes": [`)
	parts := []string{head, `"configuration": {"root_module": {"resources": [`, padding, `{}]}}, "resource_drift": [`, padding, `{}], "resource_changes": [`, padding, tail}
	b.SetBytes(int64(3 * len(padding)))
	for b.Loop() {
		var readers []io.Reader
		for _, part := range parts {
			readers = append(readers, strings.NewReader(part))
		}
		if plan, err := Read("-", io.MultiReader(readers...)); err != nil || len(plan.Volumes) != 4 {
			b.Fatal(plan, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixture(f, "aws.json"))
	f.Add(fixture(f, "gce.json"))
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := Read("-", strings.NewReader(text))
		if (plan == nil) == (err == nil) {
			t.Fatalf("got %v and %v", plan, err)
		}
		// No part of a plan may pass for the whole.
		if cut := strings.LastIndexByte(text, '}'); err == nil && cut >= 0 {
			if _, err := Read("-", strings.NewReader(text[:cut])); err == nil {
				t.Fatal("a truncated plan was accepted")
			}
		}
	})
}

func TestUpdatesInPlace(t *testing.T) {
	const (
		group  = "aws_autoscaling_group"
		volume = "aws_ebs_volume"
		tagged = `"tags": {"k8s.io/etcd/main": "a/a,b,c"}`
	)
	for _, c := range []struct{ kind, before, after, unknown, want string }{
		{group, `"max_size": 1`, `"max_size": 0`, ``, "scale to zero[]"},
		{group, `"max_size": "1"`, `"max_size": "0"`, ``, "scale to zero[]"},
		{group, `"max_size": 0`, `"max_size": 0`, ``, "[]"},
		{group, `"max_size": 1`, `"max_size": 2`, ``, "[]"},
		{group, `"max_size": 2`, `"max_size": 1`, ``, "change[max_size]"},
		{group, `"max_size": 1`, ``, `"max_size": true`, "change[max_size]"},
		{group, `"max_instance_lifetime": null`, `"max_instance_lifetime": 0`, `"tag": [{}]`, "[]"},
		{group, `"vpc_zone_identifier": ["a"]`, `"vpc_zone_identifier": ["b"]`, ``, "change[vpc_zone_identifier]"},
		{group, `"vpc_zone_identifier": ["a"]`, ``, `"vpc_zone_identifier": true`, "change[vpc_zone_identifier]"},
		{group, `"vpc_zone_identifier": null`, `"vpc_zone_identifier": ["b"]`, `"availability_zones": true`, "[]"},
		{group, `"instance_refresh": [{}]`, `"instance_refresh": [{}]`, `"launch_template": [{"version": true}]`, "change[instance_refresh]"},
		{volume, tagged + `, "type": "gp2"`, `"tags": {"k8s.io/etcd/main": "a/a,b,d"}, "type": "gp3"`, ``, "[]"},
		{volume, tagged, `"tags": {}`, ``, "change[tags]"},
		{volume, tagged, `"tags": {"k8s.io/etcd/main": "d/b,c,d"}`, ``, "change[tags]"},
		{volume, tagged, tagged + `, "new_field": 1`, ``, "change[new_field]"},
		{"google_compute_instance_group_manager", `"version": [1]`, `"version": [2], "update_policy": [{"type": "OPPORTUNISTIC"}]`, ``, "[]"},
		{"google_compute_instance_group_manager", `"version": [1]`, `"version": [2], "update_policy": [{"type": "PROACTIVE"}]`, ``, "change[update_policy]"},
		{"hcloud_server", `"server_type": "small"`, `"server_type": "large"`, ``, "change[server_type]"},
	} {
		var values [3]attributes
		for i, text := range []string{c.before, c.after, c.unknown} {
			if err := json.Unmarshal([]byte("{"+text+"}"), &values[i]); err != nil {
				t.Fatal(err)
			}
		}
		fate, fields := typeOf(c.kind).weighUpdate(values[0], values[1], values[2])
		if got := fmt.Sprintf("%s%v", fate, fields); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
