//go:build e2e

package controller_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The backups' alert, which only the chart can render, is tested with them.
func TestAlerts(t *testing.T) {
	const cases = "testdata/alerts.yaml"
	sandboxtest.Spawn(t, exec.Command(sandboxtest.Tool(t, "promtool"), "test", "rules", cases)).Wait().Want(t, 0, "SUCCESS")
	rules := sandboxtest.ReadFile(t, filepath.Join(chartDir(t), "files", "alerts.yaml"))
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		if !strings.Contains(sandboxtest.ReadFile(t, cases), "alertname: "+alert[1]+"\n") {
			t.Errorf("no case makes %s fire", alert[1])
		}
	}
}
