package cli_test

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestDemoPausesOnATerminal(t *testing.T) {
	if os.Getenv("QUORATE_TEST_ETCD") != "" {
		t.Skip("the demo brings its own etcd")
	}
	t.Parallel()
	cmd := st.Command(t, "demo")
	cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir(), "QUORATE_PROBE_TIMEOUT=5s")
	terminal, err := pty.Start(cmd)
	st.Check(t, err)
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	for read := ""; !strings.Contains(read, "Press Enter for the next scenario (remediation)"); {
		more, err := screen.ReadString(' ')
		if read += more; err != nil {
			t.Fatalf("it did not pause:\n%s", read)
		}
	}
	_, err = terminal.WriteString("\x03")
	st.Check(t, err)
	rest, _ := io.ReadAll(screen) // a terminal ends in an error, not in EOF
	_ = cmd.Wait()                // the exit code tells
	want(t, "exit code", cmd.ProcessState.ExitCode(), 5)
	want(t, "it went on", strings.Contains(string(rest), "==="), false)
}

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
