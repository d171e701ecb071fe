package cli_test

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// onTerminal runs quorate on a terminal of that width, types the input, and
// returns the screen and the exit code.
func onTerminal(t *testing.T, columns uint16, env []string, input string, args ...string) (string, int) {
	t.Helper()
	return runOnTerminal(t, st.Command(t, args...), columns, env, input)
}

func runOnTerminal(t *testing.T, cmd *exec.Cmd, columns uint16, env []string, input string) (string, int) {
	t.Helper()
	cmd.Env = append(cmd.Env, append([]string{"TERM=xterm", "NO_COLOR="}, env...)...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: columns, Rows: 50})
	st.Check(t, err)
	defer terminal.Close()
	_, err = terminal.WriteString(input)
	st.Check(t, err)
	screen, _ := io.ReadAll(terminal) // a terminal ends in an error, not in EOF
	_ = cmd.Wait()                    // the exit code tells
	return strings.ReplaceAll(string(screen), "\r", ""), cmd.ProcessState.ExitCode()
}

func TestOnATerminal(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.Kill("cp-3")
	file := p.inventory("cp-1", "cp-2")

	screen, _ := onTerminal(t, 100, nil, "", "status", "-f", file)
	wantText(t, screen, "\x1b[")
	for _, columns := range []uint16{60, 100} {
		screen, _ = onTerminal(t, columns, []string{"NO_COLOR=1"}, "", "status", "-f", file)
		for line := range strings.Lines(screen) {
			if strings.Contains(line, "\x1b") || len(line) > int(columns)+1 && !strings.Contains(line, file) {
				t.Errorf("at %d columns under NO_COLOR: %q", columns, line)
			}
		}
	}
	if piped := st.Run(t, "status", "-f", file).Stdout; strings.Contains(piped, "\x1b") {
		t.Errorf("colour in a pipe: %q", piped)
	}
	st.Run(t, "__complete", "remove", "-f", file, "cp-1", "").Want(t, 0, "cp-2\ncp-3\n")

	screen, code := onTerminal(t, 100, nil, "\n", "apply", "-f", file)
	wantText(t, screen, "[y/N]", "Nothing was changed")
	want(t, "exit code", code, 1)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	_, code = onTerminal(t, 100, nil, "yes\n", "apply", "-f", file)
	want(t, "exit code", code, 0)
	p.wantMembers(0, "cp-1", "cp-2")
}
