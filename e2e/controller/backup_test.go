//go:build e2e

package controller_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// runBackupJob runs the command of the one CronJob, with a directory in the place
// of its store, which must be the one given.
func runBackupJob(t *testing.T, api rig.API, namespace, store string, flags ...string) {
	t.Helper()
	jobs, err := api.Client.BatchV1().CronJobs(namespace).List(t.Context(), metav1.ListOptions{})
	sandboxtest.Check(t, err)
	if len(jobs.Items) != 1 {
		t.Fatalf("there are %d CronJobs", len(jobs.Items))
	}
	pod := corev1.Pod{ObjectMeta: jobs.Items[0].ObjectMeta, Spec: jobs.Items[0].Spec.JobTemplate.Spec.Template.Spec}
	args, dir := pod.Spec.Containers[0].Args, t.TempDir()
	if !slices.Equal(args[:3], []string{"backup", "save", store}) {
		t.Fatalf("the Job runs %q", args)
	}
	args[2] = dir
	if result := runPod(t, api, pod, append(flags, "--probe-timeout=10s")...).Wait().Want(t, 0, "Saved and verified"); strings.Contains(result.String(), "forbidden") {
		t.Errorf("the chart's role is too narrow: %v", result)
	}
	sandboxtest.Run(t, "backup", "verify", dir).Want(t, 0)
}

func TestChartOfBackups(t *testing.T) {
	render := func(values string) sandboxtest.Result {
		return helm(t, "template", "quorate", chartDir(t), "--show-only", "templates/backup.yaml", "--set", "backup.enabled=true,"+values).Wait()
	}
	const bucket = "backup.store=s3://backups/prod"
	if plain := render(bucket).Want(t, 0, "concurrencyPolicy: Forbid", "healthcheck-client.key").Stdout; strings.Contains(plain, "instance-credentials") || strings.Contains(plain, "secrets") {
		t.Errorf("the CronJob has more than it needs:\n%s", plain)
	}
	render(bucket+",backup.s3.instanceCredentials=true,backup.s3.caConfigMap=ca,backup.s3.endpoint=https://s3.example.org,backup.encryptTo={age1a,age1b}").
		Want(t, 0, "--s3-instance-credentials", "--s3-cacert=/s3/ca.crt", "mountPath: /s3", "--s3-endpoint=https://s3.example.org", "--encrypt-to=age1b")
	render("backup.claimName=volume").Want(t, 0, `- "/backups"`, `claimName: "volume"`)
	for values, says := range map[string]string{
		"backup.keep=3":                                   "either backup.store or backup.claimName",
		bucket + ",backup.claimName=volume":               "either backup.store or backup.claimName",
		"backup.store=/var/backups":                       "store",
		bucket + ",backup.keep=0":                         "keep",
		bucket + ",platform=cluster-api":                  "backup.workloadClusters",
		bucket + ",backup.encryptTo={AGE-SECRET-KEY-1QQ}": "encryptTo",
	} {
		render(values).Want(t, 1).WantStderr(t, says)
	}
}

func TestStaleBackupAlert(t *testing.T) {
	rendered := helm(t, "template", "quorate", chartDir(t), "--namespace", "kube-system", "--show-only", "templates/monitoring.yaml",
		"--set", "monitoring.alerts=true,backup.enabled=true,backup.store=s3://backups").Wait().Want(t, 0).Stdout
	documents := strings.Split(rendered, "\n---\n")
	var rule struct{ Spec map[string]any }
	sandboxtest.Check(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &rule))
	rules, err := yaml.Marshal(rule.Spec)
	sandboxtest.Check(t, err)
	dir := t.TempDir()
	sandboxtest.WriteFile(t, filepath.Join(dir, "rules.yaml"), string(rules))

	// Time starts at zero, and each series keeps one value for a day.
	const hour = 3600
	tests := "rule_files: [rules.yaml]\nevaluation_interval: 5m\ntests:\n"
	for _, c := range []struct {
		name, at string
		series   map[string]int
		firing   bool
	}{
		{"a recent success", "14h", map[string]int{"created": 0, "status_last_successful_time": 2 * hour}, false},
		{"an old success", "16h", map[string]int{"created": 0, "status_last_successful_time": 2 * hour}, true},
		{"a new CronJob", "12h", map[string]int{"created": 0}, false},
		{"never a success", "14h", map[string]int{"created": 0}, true},
		{"no metrics", "1h", nil, true},
	} {
		tests += fmt.Sprintf("- name: %s\n  interval: 5m\n  input_series:\n", c.name)
		for metric, value := range c.series {
			tests += fmt.Sprintf("  - {series: 'kube_cronjob_%s{namespace=\"kube-system\", cronjob=\"quorate-backup\"}', values: %dx288}\n", metric, value)
		}
		samples := ""
		if c.firing {
			samples = "{labels: '{}', value: 1}"
		}
		tests += fmt.Sprintf("  promql_expr_test:\n  - {expr: 'count(ALERTS{alertname=\"QuorateBackupStale\", alertstate=\"firing\"})', eval_time: %s, exp_samples: [%s]}\n", c.at, samples)
	}
	path := sandboxtest.WriteFile(t, filepath.Join(dir, "tests.yaml"), tests)
	sandboxtest.Spawn(t, exec.Command(sandboxtest.Tool(t, "promtool"), "test", "rules", path)).Wait().Want(t, 0, "SUCCESS")
}
