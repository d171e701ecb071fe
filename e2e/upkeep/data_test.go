package upkeep_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/cli"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var dataRuns = flag.Int("data-runs", 20, "how often check data is run on a busy cluster")

// alter changes a stored value on one member, behind etcd's back.
func (s site) alter(machine, from, to string) {
	s.t.Helper()
	m := s.member(machine)
	m.Stop()
	path := filepath.Join(m.DataDir, "member", "snap", "db")
	data, err := os.ReadFile(path)
	s.must(err)
	if !bytes.Contains(data, []byte(from)) {
		s.t.Fatalf("%s does not hold %q", path, from)
	}
	s.must(os.WriteFile(path, bytes.ReplaceAll(data, []byte(from), []byte(to)), 0o600))
	s.must(m.Restart(s.ctx()))
}

func TestCheckDataNamesTheMemberWithOneAlteredValue(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.put("other", "value")
	revision := s.put("key", "the-true-value")

	// At exactly the compacted revision, only a member that has restarted hashes afresh.
	_, err := s.client().Compact(s.ctx(), revision, clientv3.WithCompactPhysical())
	s.must(err)
	s.must(s.member("cp-3").Restart(s.ctx()))
	s.run("check data").Want(t, 0, fmt.Sprintf("the 3 voters of main hold the same data at revision %d", revision))

	s.alter("cp-2", "the-true-value", "the-TRUE-value")
	finding := s.report(3, "check data").Finding(t, "data-differs")
	want(t, "member", finding.Member, s.member("cp-2").ID().String())
	wantText(t, finding.Message, "the data of cp-2 differs from the rest of main")

	writer := s.Main().StartWriter(t.Context(), sandbox.WriterOptions{})
	s.must(writer.WaitForWrites(s.ctx(), 10))
	s.run("check data").Want(t, 3, "the data of cp-2 differs")
	writer.Stop()

	s.alter("cp-3", "the-true-value", "THE-true-value")
	finding = s.report(3, "check data").Finding(t, "data-differs")
	want(t, "member", finding.Member, "")
	wantText(t, finding.Message, "no majority agrees")
}

func TestCheckDataIsNoYesWithoutEveryVoter(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	s.member("cp-3").Kill()
	wantText(t, s.report(3, "check data").Finding(t, "data-unverified").Message, "cp-3 is down")
	s.member("cp-2").Kill()
	s.run("check data --probe-timeout=5s").Want(t, 4, "lost quorum")
}

func TestCheckDataHasNoFalseAlarm(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	args, client := s.args("check data"), s.member("cp-1").Client()
	writer := s.Main().StartWriter(t.Context(), sandbox.WriterOptions{Writers: 2})
	ctx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	// On a starved host, a run can take longer to hash three members than a revision
	// lasts. Its answer is then rightly "not known", so each run gets only so many.
	var compactionsLeft atomic.Int32
	compactions := 0
	background.Go(func() {
		for tick := time.Tick(150 * time.Millisecond); ctx.Err() == nil; <-tick {
			if compactionsLeft.Add(-1) < 0 {
				continue
			}
			_, _ = client.Put(ctx, "doomed", "value") // a restart can cost a call
			if reply, err := client.Delete(ctx, "doomed"); err == nil {
				if _, err := client.Compact(ctx, reply.Header.Revision); err == nil {
					compactions++
				}
			}
		}
	})

	for run := range *dataRuns {
		compactionsLeft.Store(10)
		var restart sync.WaitGroup
		if run%10 == 5 {
			restart.Go(func() {
				if err := s.member(fmt.Sprint("cp-", 2+run/10%2)).Restart(ctx); err != nil {
					t.Error(err)
				}
			})
		}
		var out strings.Builder
		code := cli.Main(t.Context(), cli.Env{Out: &out, Err: &out, Getenv: os.Getenv}, args)
		if restart.Wait(); code != 0 {
			t.Fatalf("run %d exited %d:\n%s", run, code, &out)
		}
	}
	stop()
	background.Wait()
	st.Check(t, writer.Verify(s.ctx()))
	if compactions == 0 {
		t.Error("nothing was compacted")
	}
	t.Logf("%d runs under %d writes and %d compactions", *dataRuns, writer.Stats().Acknowledged, compactions)
}
