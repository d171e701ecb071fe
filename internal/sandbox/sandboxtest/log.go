package sandboxtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// LogTailOnFailure shows the end of a log file, if the test has failed.
func LogTailOnFailure(t testing.TB, title, path string) {
	t.Helper()
	const maxLines, maxWidth = 12, 320
	if !t.Failed() {
		return
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return // The program never ran.
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), maxWidth)]
	}
	t.Logf("the log of %s ends:\n%s", title, strings.Join(lines, "\n"))
}

// Daemon starts a server that ends with the test, and shows the end of its output
// if that fails.
func Daemon(t testing.TB, cmd *exec.Cmd) *sandbox.Child {
	t.Helper()
	name := filepath.Base(cmd.Path)
	logFile := filepath.Join(t.TempDir(), name+".log")
	child, err := sandbox.SpawnLogged(cmd, logFile)
	Check(t, err)
	t.Cleanup(func() {
		child.Kill()
		LogTailOnFailure(t, name, logFile)
	})
	return child
}
