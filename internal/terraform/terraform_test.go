package terraform

import (
	"errors"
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
	for name, want := range map[string]*Plan{
		"aws.json": {
			Volumes: []Volume{
				{Resource{"aws_ebs_volume.b-main", Replaced, owner, "eu-north-1b"}, "main", "b", abc},
				{Resource{"aws_ebs_volume.c-events", Deleted, owner, "eu-north-1c"}, "events", "c", abc},
				{Resource{"aws_ebs_volume.c-main", Kept, owner, "eu-north-1c"}, "main", "c", abc},
				{Resource{"module.k.aws_ebs_volume.a-main", Kept, owner, "eu-north-1a"}, "main", "a", abc},
			},
			Groups: []Group{
				{Resource{"aws_autoscaling_group.cp-b", Emptied, owner, "eu-north-1b"}, "cp-b"},
				{Resource{"aws_autoscaling_group.cp-c", Deleted, owner, "eu-north-1c"}, "cp-c"},
			},
		},
		"gce.json": {
			Volumes: []Volume{{Resource{"google_compute_disk.a-2", Deleted, "prod-example-com", "europe-west4-a"}, "main", "a-2", []string{"a", "a-2", "b"}}},
			Groups:  []Group{{Resource{"google_compute_instance_group_manager.cp-a-2", Replaced, "prod-example-com", "europe-west4-a"}, "cp-a-2"}},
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
		changes(`[{"type": "aws_ebs_volume", "change": {"actions": ["delete"]}}]`):                                   "does not say what it was",
		changes(`[{"type": "hcloud_volume", "change": {"actions": ["delete"], "before": {"name": "a.etcd-main"}}}]`): "only AWS and Google Cloud",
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

func TestSizeMayBeText(t *testing.T) {
	for _, zero := range []any{0.0, "0"} {
		running, empty := attributes{"max_size": "1"}, attributes{"max_size": zero}
		if !scalesToZero(running, empty) || scalesToZero(empty, empty) || scalesToZero(running, attributes{}) {
			t.Errorf("a size of %#v is misread", zero)
		}
	}
}
