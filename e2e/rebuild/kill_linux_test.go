package rebuild_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The steps of a whole run, as it reports them: fence; recover; move aside twice; start;
// stop, add, start and promote twice; compare; finish.
const wholeRun = 15

func TestKilledAfterEveryStep(t *testing.T) {
	t.Parallel()
	for point := 1; point <= wholeRun; point++ {
		t.Run(fmt.Sprint(point), func(t *testing.T) {
			s := start(t, sandbox.Options{Plain: true})
			s.Kill("cp-1")
			s.write()
			s.crash(all...)
			old := s.oldData()
			want(t, "old directories", len(old), 3)

			log := killAfter(t, point, st.Command(t, "rebuild", "--yes", "-f", s.inventory))
			want(t, "the last step is the last point", strings.Contains(log, "as finished"), point == wholeRun)
			if point == wholeRun {
				s.refused("quorum-holds", s.inventory)
			} else {
				s.rebuild("--yes").Want(t, 0)
			}
			s.wantWhole(all...)
			want(t, "the old data", s.oldData(), old)
		})
	}
}

// The next run must know the new data for that of its own snapshot.
func TestKilledWhileGoingBackToASnapshot(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	s.crash()
	snapshot := filepath.Join(t.TempDir(), "main.db")
	st.Run(t, "snapshot", snapshot, "-f", s.inventory).Want(t, 0)
	s.Kill(all...)
	old, args := s.oldData(), []string{"rebuild", "--yes", "-f", s.inventory, "--snapshot", snapshot, "--over-data"}

	want(t, "it recovered", strings.Contains(killAfter(t, 2, st.Command(t, args...)), "create the new main"), true)
	want(t, "it started", strings.Contains(killAfter(t, 4, st.Command(t, args...)), "start the new main"), true)
	st.Run(t, args...).Want(t, 0, "was not finished")
	s.wantWhole(all...)
	want(t, "the old data", s.oldData(), old)
}

// killAfter kills a run once it has taken that many steps, and before it begins the
// next. It returns the run's log.
//
// The log is a pipe with room for one line. While "done" lies in it unread, the run
// cannot announce another step, and so cannot take it.
func killAfter(t *testing.T, steps int, cmd *exec.Cmd) string {
	t.Helper()
	const done = "   done\n"
	progress, log := st.PacketPipe(t)
	defer progress.Close()
	cmd.Stderr = log
	run, err := sandbox.Spawn(cmd)
	st.Check(t, errors.Join(err, log.Close()))
	defer run.Kill()

	var text strings.Builder
	for line := make([]byte, os.Getpagesize()); ; {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(progress.Fd()), Events: unix.POLLIN}}, int(st.Patience.Milliseconds())); errors.Is(err, unix.EINTR) {
			continue
		}
		size, err := unix.IoctlGetInt(int(progress.Fd()), unix.TIOCINQ)
		if st.Check(t, err); size == 0 {
			t.Fatalf("the run ended or hung %d steps too early:\n%s", steps, &text)
		}
		if size == len(done) {
			if steps--; steps == 0 {
				return text.String()
			}
		}
		n, err := progress.Read(line)
		st.Check(t, err)
		text.Write(line[:n])
	}
}
