package upkeep_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// shell has the variables that reach the first cluster.
func (s site) shell() st.Shell {
	return st.NewShell(s.t).With("ETCDCTL_ENDPOINTS=" + strings.Join(s.Main().Endpoints(), ","))
}

func TestPages(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	page, shell := manual.Open(t, nil), s.shell()
	for section, phrase := range map[*manual.Section]string{
		manual.UpkeepData:       "hold the same data",
		manual.UpkeepUpgrade:    "Safe: main may go",
		manual.UpkeepHistory:    "No step has been recorded",
		manual.UpkeepInventory:  "",
		manual.ScriptingWaiting: "Healthy and caught up: cp-2",
	} {
		shell.Run(page.Commands(section)[0]).Want(t, 0, phrase)
	}
	shell.Run("quorate plan -f inventory.yaml").Want(t, 0, "Nothing to do")

	dir := t.TempDir()
	s.Kill("cp-3")
	shell.Run(strings.Join(manual.Open(t, map[string]string{"/var/lib/node_exporter": dir}).Commands(manual.ScriptingMetrics), "\n")).Want(t, 0)
	want(t, "tolerance", scrape(t, st.Result{Stdout: st.ReadFile(t, filepath.Join(dir, "quorate.prom"))})["quorate_fault_tolerance"], []float64{0})
}
