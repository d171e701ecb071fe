package sandboxtest

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// PacketPipe returns a pipe with room for one write, so that a program which prints to
// it can be held at a chosen line. Both ends are closed when the test ends.
func PacketPipe(t testing.TB) (r, w *os.File) {
	t.Helper()
	var ends [2]int
	Check(t, unix.Pipe2(ends[:], unix.O_DIRECT|unix.O_CLOEXEC))
	r, w = os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe")
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	_, err := unix.FcntlInt(w.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	Check(t, err)
	return r, w
}
