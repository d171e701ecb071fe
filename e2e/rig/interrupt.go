//go:build e2e || bench

package rig

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Console is where a command runs: the workstation of a [Fleet], or a [Host].
type Console interface {
	Command(t testing.TB, program string, args ...string) *exec.Cmd
}

// Interrupt runs quorate, or a shell that runs it. It calls fault once that many steps are
// done, and holds the next step back until that returns. The look that precedes that step
// is not held back, so it may or may not meet the fault. A run may also succeed in
// fewer steps, and then meets none.
//
// quorate announces each step before it takes it. Its standard error is a pipe with
// room for one write, so it cannot do that while the last "done" is left unread.
func Interrupt(t testing.TB, at Console, steps int, fault func(), program string, args ...string) sandboxtest.Result {
	t.Helper()
	progress, stderr := sandboxtest.PacketPipe(t)
	peeked, peek := sandboxtest.PacketPipe(t)
	cmd := at.Command(t, "sh", append([]string{"-c", `exec "$0" "$@" 2>&3 3>&-`, program}, args...)...)
	cmd.ExtraFiles = []*os.File{stderr}
	run := sandboxtest.Spawn(t, cmd)
	sandboxtest.Check(t, stderr.Close())
	defer time.AfterFunc(2*sandboxtest.Patience, run.Kill).Stop()

	var shown strings.Builder
	for packet := make([]byte, os.Getpagesize()); ; {
		n, err := unix.Tee(int(progress.Fd()), int(peek.Fd()), len(packet), 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if sandboxtest.Check(t, err); n == 0 {
			break
		}
		_, err = peeked.Read(packet)
		sandboxtest.Check(t, err)
		shown.Write(packet[:n])
		if strings.TrimSpace(string(packet[:n])) == "done" {
			if steps--; steps == 0 {
				fault()
			}
		}
		_, err = progress.Read(packet)
		sandboxtest.Check(t, err)
	}
	result := run.Wait()
	if result.Stderr = shown.String(); steps > 0 && result.Code != 0 {
		t.Fatalf("want %d more steps from %v", steps, result)
	}
	return result
}
