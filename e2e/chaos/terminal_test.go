//go:build e2e

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// terminal takes a program's output one write at a time, and can leave it blocked
// in a chosen write, as Ctrl-S does. A signal sent on seeing the text would come
// too late, or land at a different point each time.
//
// It is a pipe that holds one packet and is kept full. The text of the write that
// waits for room is read from the program's memory.
type terminal struct {
	pipe *os.File
	// blocked is set once the program is in the chosen write, which it stays in
	// until release is called.
	blocked atomic.Bool
	release func()

	released, ended chan struct{}
	shown           strings.Builder
}

// attachTerminal sends the command's output to a terminal, by a shell redirection
// to descriptor 3. The caller starts the command, and then calls watch.
func attachTerminal(t *testing.T, cmd *exec.Cmd, redirection string) *terminal {
	t.Helper()
	reader, writer := sandboxtest.PacketPipe(t)
	_, err := writer.WriteString("\n")
	sandboxtest.Check(t, err)
	cmd.ExtraFiles = []*os.File{writer}
	through(cmd, "sh", "-c", `exec "$@" `+redirection+" 3>&-", "sh")

	term := &terminal{pipe: reader, released: make(chan struct{}), ended: make(chan struct{})}
	term.release = sync.OnceFunc(func() { close(term.released) })
	t.Cleanup(term.release)
	return term
}

// watch lets writes through, but for the first that matches.
func (term *terminal) watch(cmd *exec.Cmd, running func() bool, chosen *regexp.Regexp) {
	defer close(term.ended)
	defer term.pipe.Close()
	_ = cmd.ExtraFiles[0].Close()
	for ; !term.blocked.Load() && running(); time.Sleep(3 * time.Millisecond) {
		if !term.full() {
			continue // The write that was given room has yet to wake.
		}
		text := pendingWrite(cmd.Process.Pid)
		if text == "" {
			continue
		}
		if chosen.MatchString(text) {
			term.blocked.Store(true)
			<-term.released
		}
		term.show()
	}
	for term.show() {
	}
}

func (term *terminal) full() bool {
	n, _ := unix.IoctlGetInt(int(term.pipe.Fd()), unix.TIOCINQ)
	return n > 0
}

// show takes one write out of the pipe, and reports whether there may be more.
func (term *terminal) show() bool {
	packet := make([]byte, os.Getpagesize())
	n, err := term.pipe.Read(packet)
	term.shown.Write(packet[:n])
	return err == nil
}

// text waits for the output to end, and returns it.
func (term *terminal) text() string {
	<-term.ended
	return term.shown.String()
}

// pendingWrite returns the text that a process is waiting to write to standard
// output or standard error, if there is any.
func pendingWrite(pid int) string {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/syscall", pid))
	for _, thread := range threads {
		var call, fd, address, size int64
		state, _ := os.ReadFile(thread)
		if _, err := fmt.Sscan(string(state), &call, &fd, &address, &size); err != nil || call != unix.SYS_WRITE || fd > 2 || size == 0 {
			continue
		}
		text := make([]byte, size)
		local := []unix.Iovec{{Base: &text[0]}}
		local[0].SetLen(len(text))
		if _, err := unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(text)}}, 0); err == nil {
			return string(text)
		}
	}
	return ""
}
