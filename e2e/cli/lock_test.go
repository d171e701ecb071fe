package cli_test

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// holder starts an apply that adds cp-4 and then waits, with the lock, for an etcd
// that nobody starts.
func (p plane) holder() (*st.Program, int) {
	p.t.Helper()
	p.add("cp-4", "d")
	cmd := st.Command(p.t, "apply", "--yes", "-f", p.inventoryWith(sandbox.Hooks{}, "cp-1", "cp-2", "cp-3", "cp-4"))
	run := st.Spawn(p.t, cmd)
	run.WaitForStderr("waiting for etcd to be started on cp-4")
	return run, cmd.Process.Pid
}

func (p plane) revokeLocks() {
	p.t.Helper()
	for _, c := range p.Clusters {
		for _, key := range p.lockKeys(c).Kvs {
			_, _ = p.client(c).Revoke(p.ctx(), clientv3.LeaseID(key.Lease)) // it may just have expired
		}
	}
}

func TestWaiterNamesTheHolderAndOutlivesIt(t *testing.T) {
	p := lax(t, machines(3))
	holder, pid := p.holder()
	lease, err := p.client(p.Main()).TimeToLive(p.ctx(), clientv3.LeaseID(p.lockKeys(p.Main()).Kvs[0].Lease))
	p.must(err)
	if lease.GrantedTTL > 12 {
		t.Errorf("the lease lasts %d s, so a killed holder would not free the lock within 15", lease.GrantedTTL)
	}

	waiter := st.Spawn(t, st.Command(t, p.direct("remove", "cp-3", "--yes")...))
	waiter.WaitForStderr(fmt.Sprint(pid))
	p.wantMembers(1, "cp-1", "cp-2", "cp-3")
	holder.Kill()
	waiter.Wait().Want(t, 0).WantStderr(t, "held by quorate apply")
	p.wantMembers(1, "cp-1", "cp-2")
}

// `etcdctl lock` takes a concurrency.Mutex.
func TestLockIsSharedWithEtcdsMutex(t *testing.T) {
	p := lax(t, machines(3))
	session, err := concurrency.NewSession(p.client(p.Main()))
	p.must(err)
	defer session.Orphan()
	mutex := concurrency.NewMutex(session, "/quorate/lock")
	p.must(mutex.Lock(p.ctx()))

	p.add("cp-4", "d")
	run := st.Spawn(t, st.Command(t, "apply", "--yes", "-f", p.inventoryWith(sandbox.Hooks{}, "cp-1", "cp-2", "cp-3", "cp-4")))
	run.WaitForStderr("the owner of " + mutex.Key())
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	p.must(mutex.Unlock(p.ctx()))
	run.WaitForStderr("waiting for etcd to be started on cp-4")
	if err := mutex.TryLock(p.ctx()); !errors.Is(err, concurrency.ErrLocked) {
		t.Errorf("trying for the lock that quorate holds gave %v", err)
	}
}

func TestInterruptFreesTheLockAndGivesAnAccount(t *testing.T) {
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			if sig == syscall.SIGHUP {
				// Under nohup, quorate would inherit an ignored signal, and leave it so.
				signal.Notify(make(chan os.Signal, 1), sig)
				defer signal.Reset(sig)
			}
			p := lax(t, machines(3))
			run, _ := p.holder()
			run.Signal(sig)
			run.Wait().Want(t, 5, "done     add cp-4 to main", "not done start cp-4", "not done promote cp-4", "same command again").WantStderr(t, "interrupted")
			want(t, "lock keys", len(p.lockKeys(p.Main()).Kvs), 0)
		})
	}
}

func TestNothingIsSentOnceTheLockIsLost(t *testing.T) {
	p := lax(t, machines(3))
	run, _ := p.holder()
	p.revokeLocks()
	p.must(p.member("cp-4").Join(p.ctx(), settingsIn(t, run.Output())))
	run.Wait().Want(t, 5).WantStderr(t, "the lock was lost")
	p.wantMembers(1, "cp-1", "cp-2", "cp-3")
}

func TestTwoRemovalsAtOnceKeepQuorum(t *testing.T) {
	// Each is safe alone. Sent together, etcd can apply both and lose quorum.
	p := lax(t, machines(4))
	p.lead("cp-1")
	flags := p.direct("--yes")
	p.Kill("cp-4")
	var runs []*st.Program
	for _, name := range []string{"cp-2", "cp-3"} {
		runs = append(runs, st.Spawn(t, st.Command(t, append([]string{"remove", name}, flags...)...)))
	}
	codes := map[int]int{}
	for _, run := range runs {
		codes[run.Wait().Code]++
	}
	want(t, "exit codes", codes, map[int]int{0: 1, 3: 1})
	p.write()()
}
