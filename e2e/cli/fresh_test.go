package cli_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// These tests are of what can happen between a check and the act (rule 20), and
// while the act is under way.

// blocked starts quorate with a full pipe for its progress, as after Ctrl-S, and
// waits until it has sat on its lock for a while. resume lets it go on to its end.
func (p plane) blocked(args ...string) (run *sandbox.Child, resume func() (code int, progress string)) {
	p.t.Helper()
	r, w, err := os.Pipe()
	p.must(err)
	var filler int
	for filler == 0 { // on a busy machine the deadline can pass before the write begins
		p.must(w.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)))
		filler, _ = w.Write(make([]byte, 1<<20)) // it can only run out of time
	}
	cmd := st.Command(p.t, args...)
	cmd.Stderr = w
	run, err = sandbox.Spawn(cmd)
	p.must(errors.Join(err, w.Close()))
	p.t.Cleanup(run.Kill)
	// The first renewal comes after some seconds, when even a busy host has got as far as the pipe.
	var left int64
	st.Eventually(p.t, "the lock to be renewed", func() error {
		for _, key := range p.lockKeys(p.Main()).Kvs {
			if lease, err := p.client(p.Main()).TimeToLive(p.ctx(), clientv3.LeaseID(key.Lease)); err == nil && left > 0 && lease.TTL > left {
				return nil
			} else if err == nil {
				left = lease.TTL
			}
		}
		return errors.New("there is no lock of that age")
	})
	return run, func() (int, string) {
		defer r.Close()
		text, err := io.ReadAll(r)
		p.must(err)
		_ = run.Wait() // the exit code says it all
		return cmd.ProcessState.ExitCode(), string(text[filler:])
	}
}

func TestCheckIsMadeAgainAfterBlockedOutput(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	_, resume := p.blocked(p.direct("remove", "cp-2", "--yes", briefProbes)...)
	p.must(p.member("cp-3").Freeze())
	code, progress := resume()
	want(t, "exit code after "+progress, code, 3)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}

func TestNothingIsSentAfterAPausePastTheLease(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	run, resume := p.blocked(p.direct("remove", "cp-2", "--yes")...)
	run.Signal(syscall.SIGSTOP)
	p.revokeLocks()
	run.Signal(syscall.SIGCONT)
	code, progress := resume()
	want(t, "exit code", code, 5)
	wantText(t, progress, "the lock was lost")
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}

func TestGuardedCommand(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	flags := p.direct()
	guard := func() (run *st.Program, finish func()) {
		fifo := filepath.Join(t.TempDir(), "fifo")
		p.must(syscall.Mkfifo(fifo, 0o600))
		args := append(append([]string{"check", "stop", "cp-1"}, flags...), "--", "sh", "-c", `echo begun; cat "$0"`, fifo)
		run = st.Spawn(t, st.Command(t, args...))
		run.WaitForStdout("begun")
		return run, func() { st.WriteFile(t, fifo, "") }
	}

	run, finish := guard()
	leader, err := p.Main().Leader(p.ctx())
	p.must(err)
	if leader.Name == "cp-1" {
		t.Error("the command ran while its machine still led")
	}
	wantText(t, st.RunJSON(t, 3, p.direct("check", "stop", "cp-2")...).Finding(t, "lock-held").Message, "quorate check stop")
	p.revokeLocks()
	run.WaitForStderr("The lock was lost")
	finish()
	run.Wait().Want(t, 1).WantStderr(t, "perhaps not alone")

	run, finish = guard()
	p.Kill("cp-1")
	finish()
	run.Wait().Want(t, 0).WantStderr(t, "cp-1 is not back")
}

func (p plane) raise(alarm pb.AlarmType, id membership.MemberID) {
	p.t.Helper()
	_, err := pb.NewMaintenanceClient(p.client(p.Main()).ActiveConnection()).Alarm(p.ctx(),
		&pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: uint64(id), Alarm: alarm})
	p.must(err)
}

func TestGuardedCommandUnderAnAlarm(t *testing.T) {
	p := lax(t, machines(3))
	p.raise(pb.AlarmType_NOSPACE, p.member("cp-1").ID())
	st.Run(t, append(p.direct("check", "stop", "cp-2"), "--", "echo", "it ran")...).Want(t, 3, "--no-lock")
	st.Run(t, append(p.direct("check", "stop", "cp-2", "--no-lock"), "--", "echo", "it ran")...).Want(t, 0, "it ran")
}

// Without the lock, no write of quorate's follows the removal.
func TestRemovalOutlastsACrashOfTheLastVoter(t *testing.T) {
	p := lax(t, machines(2))
	p.lead("cp-1")
	p.raise(pb.AlarmType_NOSPACE, p.member("cp-1").ID())
	// The test binary stands in for quorate, and dies as it reports the step.
	self, err := os.Executable()
	p.must(err)
	cmd := st.Command(t, p.direct("remove", "cp-2", "--yes", "--no-lock")...)
	cmd.Path, cmd.Env = self, append(cmd.Env, dieAfterStep+"=1")
	st.Spawn(t, cmd).Wait().Want(t, -1)
	p.Kill("cp-1", "cp-2")
	p.must(p.member("cp-1").Restart(p.ctx()))
	p.wantMembers(0, "cp-1")
}
