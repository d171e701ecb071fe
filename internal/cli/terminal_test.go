package cli

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/render"
)

func noEnv(string) string { return "" }

// openTerminal returns the user's end and the program's end of a terminal.
func openTerminal(t *testing.T, columns int) (user, program *os.File) {
	t.Helper()
	user, program, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = user.Close(), program.Close() })
	if err := pty.Setsize(user, &pty.Winsize{Cols: uint16(columns), Rows: 50}); err != nil {
		t.Fatal(err)
	}
	return user, program
}

func TestHelpFitsTheTerminal(t *testing.T) {
	root := (&app{}).rootCommand()
	for _, cmd := range append(commands(root), root) {
		for _, columns := range []int{60, 80, 160} {
			user, program := openTerminal(t, columns)
			go func() {
				defer program.Close()
				Main(t.Context(), Env{Out: program, Err: program, Getenv: noEnv}, append(strings.Fields(cmd.CommandPath())[1:], "--help"))
			}()
			screen, _ := io.ReadAll(user) // a terminal ends in an error, not in EOF
			if text := string(screen); !strings.Contains(text, "Examples:") || !strings.Contains(text, "--output") {
				t.Errorf("%s --help printed:\n%s", cmd.CommandPath(), text)
			}
			for line := range strings.SplitSeq(string(screen), "\r\n") {
				if len(line) > columns || strings.Contains(line, "\x1b") {
					t.Errorf("%s --help at %d columns: %q", cmd.CommandPath(), columns, line)
				}
			}
		}
	}
}

func TestConfirm(t *testing.T) {
	const sloppyYes = " YES"
	for typed, want := range map[string]struct{ questions, exit int }{
		"y\n": {1, 0}, sloppyYes + "\n": {1, 0}, "yse\ny\n": {2, 0},
		"no\n": {1, 1}, "\n": {1, 1}, "\x04": {1, 1}, "what\nn\n": {2, 1},
	} {
		user, program := openTerminal(t, 80)
		if _, err := user.WriteString(typed); err != nil {
			t.Fatal(err)
		}
		var screen strings.Builder
		a := &app{Env: Env{In: program, Err: &screen}, log: render.NewPrinter(&screen, noEnv), report: render.Report{Outcome: advice.OK}}
		if err := a.confirm(t.Context(), "Go?"); err != nil {
			a.fail(err)
		}
		text := screen.String()
		if exit := exitCode(a.report.Outcome); exit != want.exit || strings.Count(text, "Go?") != want.questions ||
			strings.Contains(text, "Error") || strings.Contains(text, "Nothing was changed.") != (want.exit == 1) {
			t.Errorf("%q: exit %d, printed %q", typed, exit, text)
		}
	}
}
