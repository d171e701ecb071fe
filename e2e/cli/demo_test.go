package cli_test

import (
	"os"
	"strings"
	"testing"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestDemo(t *testing.T) {
	if os.Getenv("QUORATE_TEST_ETCD") != "" {
		t.Skip("the demo brings its own etcd")
	}
	for scenario := range strings.Lines(st.Run(t, "__complete", "demo", "").Want(t, 0, "stale-members").Stdout) {
		if scenario = strings.TrimSpace(scenario); strings.HasPrefix(scenario, ":") {
			continue
		}
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			tmp := t.TempDir()
			cmd := st.Command(t, "demo", scenario)
			cmd.Env = append(cmd.Env, "TMPDIR="+tmp, "QUORATE_PROBE_TIMEOUT=5s", "ETCDCTL_ENDPOINTS=not a URL")
			st.Spawn(t, cmd).Wait().Want(t, 0, "Checked: ", "Passed: "+scenario)
			wantEmptyDir(t, tmp)
		})
	}
}
