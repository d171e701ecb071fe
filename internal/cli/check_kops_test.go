package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/cli"
)

const (
	fiveZones  = "../platform/kops/testdata/five-zones.yaml"
	threeZones = "../platform/kops/testdata/three-zones.yaml"
)

// runOffline runs a command that ends before it would connect to anything.
func runOffline(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, log bytes.Buffer
	code = cli.Main(t.Context(), cli.Env{In: strings.NewReader(stdin), Out: &out, Err: &log, Getenv: func(string) string { return "" }}, args)
	return code, out.String(), log.String()
}

func TestKopsAndTerraformInput(t *testing.T) {
	data, err := os.ReadFile(fiveZones)
	if err != nil {
		t.Fatal(err)
	}
	five := string(data)
	for _, c := range []struct {
		args, stdin string
		code        int
		want        string
	}{
		{"check kops -", five, 0, "events of shop.example.test: can lose 2 of 5"},
		{"check kops FIVE -", strings.Replace(five, "1.33.4", "1.34.0", 1), 0, "Safe:"},
		{"check kops FIVE THREE", "", 3, "main would be down to 3 of its 5 members"},
		{"check kops FIVE -", strings.ReplaceAll(five, "- name: e\n", "- name: f\n"), 3, "Stage 1: replace"},
		{"check kops FIVE -", strings.ReplaceAll(five, "control-plane-us-east-1e", "other"), 3, "in one go or in stages"},
		{"check kops FIVE -", strings.ReplaceAll(five, "shop.", "blog."), 1, "two clusters"},
		{"check kops - -", five, 1, "both be standard input"},
		{"check kops FIVE --stages out", "", 1, "needs the old and the new"},
		{"check kops", "", 1, "no default"},
		{"check terraform -", `{"format_version": "1.0", "values": {}}`, 1, "state, not a plan"},
		{"check terraform - -f -", "", 1, "both be standard input"},
		{"plan -f -", strings.Replace(five, "shop.example.test", "{{ .name }}", 1), 1, "unrendered template"},
		{"plan -f FIVE -f THREE", "", 1, "a second Cluster"},
		{"plan -f FIVE --platform k3s", "", 1, "--platform is k3s"},
	} {
		args := strings.Fields(strings.NewReplacer("FIVE", fiveZones, "THREE", threeZones).Replace(c.args))
		if code, stdout, stderr := runOffline(t, c.stdin, args...); code != c.code || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: want exit %d and %q, got %d:\n%s%s", c.args, c.code, c.want, code, stdout, stderr)
		}
	}
}

func TestCheckKopsWritesStages(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "stages")
	code, stdout, _ := runOffline(t, "", "check", "kops", fiveZones, threeZones, "--stages", dir, "-o", "json")
	var report struct {
		Outcome  string
		Findings []struct{ Code string }
		Result   struct {
			Stages []struct {
				File  string
				Tasks []struct{ Commands []string }
			}
		}
	}
	err := json.Unmarshal([]byte(stdout), &report)
	if err != nil || code != 3 || report.Outcome != "refused" || report.Findings[0].Code != "kops-member-dropped" || len(report.Result.Stages) != 2 {
		t.Fatalf("exit %d, %v:\n%s", code, err, stdout)
	}
	for _, stage := range report.Result.Stages {
		if first := stage.Tasks[0].Commands[0]; !strings.HasPrefix(first, "quorate apply -f ") {
			t.Errorf("%s starts with %q", stage.File, first)
		}
		if code, stdout, stderr := runOffline(t, "", "check", "kops", stage.File); code != 0 || strings.Contains(stdout, "critical") {
			t.Errorf("%s: exit %d:\n%s%s", stage.File, code, stdout, stderr)
		}
	}
}
