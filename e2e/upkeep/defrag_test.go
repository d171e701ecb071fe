package upkeep_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const smallQuota = 8 << 20

var bulk = strings.Repeat("x", 256<<10)

func quotaFlag(bytes int) string { return fmt.Sprint("--quota-backend-bytes=", bytes) }

// bloat leaves that many values' worth of unused space in every member.
func (s site) bloat(values int) {
	s.t.Helper()
	for range values {
		s.put("bulk", bulk)
	}
	_, err := s.client().Compact(s.ctx(), s.put("bulk", ""), clientv3.WithCompactPhysical())
	s.must(err)
	st.Eventually(s.t, "every member to count that space as unused", func() error {
		s.put("bulk", "")
		for _, m := range s.Main().Seats() {
			if status, err := m.Client().Status(s.ctx(), m.ClientURL); err != nil || status.DbSizeInUse > status.DbSize/4 {
				return fmt.Errorf("%s: %v, %w", m, status, err)
			}
		}
		return nil
	})
}

// fill writes until etcd refuses.
func (s site) fill(key func(int) string) {
	s.t.Helper()
	for i, client := 0, s.client(); ; i++ {
		if _, err := client.Put(s.ctx(), key(i), bulk); errors.Is(err, rpctypes.ErrNoSpace) {
			return
		} else if err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s site) sizes(code int) (sizes []int64) {
	s.t.Helper()
	for _, m := range s.status(code).Clusters[0].Members {
		sizes = append(sizes, m.DBSize)
	}
	return sizes
}

func TestDefrag(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true, Flags: []string{st.SteadyLeader, quotaFlag(4 * smallQuota)}})
	page := manual.Open(t, nil).Commands(manual.UpkeepDefrag)
	s.bloat(14)
	_, err := s.member("cp-3").Client().Defragment(s.ctx(), s.member("cp-3").ClientURL)
	s.must(err)
	before := s.sizes(0)
	wantText(t, s.report(0, "status").Finding(t, "unused-space").Commands[0], "quorate defrag")
	s.shell().Run(page[0]).Want(t, 0, "is not in use", "Too little to gain: cp-3")
	want(t, "sizes after a dry run", s.sizes(0), before)

	s.member("cp-3").Kill()
	s.report(3, "defrag --yes --allow-downtime").Finding(t, "would-lose-quorum")
	s.must(s.member("cp-3").Restart(s.ctx()))
	s.run("wait").Want(t, 0)

	writer := s.Main().StartWriter(t.Context(), sandbox.WriterOptions{Writers: 1})
	s.must(writer.WaitForWrites(s.ctx(), 1))
	want(t, "steps", s.report(0, "defrag --yes").Done(), []string{"defrag cp-2", "wait cp-2", "move-leader cp-2", "defrag cp-1", "wait cp-1"})
	s.must(writer.Verify(s.ctx()))
	if after := s.sizes(0); slices.Max(after) > before[0]/4 {
		t.Errorf("the sizes went from %d to %d", before, after)
	}
	var recorded []string
	for _, r := range s.history() {
		recorded = append(recorded, r.Command+": "+r.Action+" "+r.Name)
	}
	want(t, "history", recorded, []string{"quorate defrag: defrag cp-2", "quorate defrag: move-leader cp-2", "quorate defrag: defrag cp-1"})
	s.shell().Run(page[1]).Want(t, 0, "Nothing to do")
}

// A snapshot that nobody reads holds a defragmentation up, for as long as the test likes.
func TestLongDefrag(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	for i := range 80 { // more than gRPC buffers
		s.put(fmt.Sprint("bulk-", i), bulk)
	}
	s.run("wait").Want(t, 0)
	snapshot, err := s.member("cp-2").Client().Snapshot(t.Context())
	s.must(err)
	defer snapshot.Close()

	run := st.Spawn(t, st.Command(t, s.args("defrag cp-2 cp-3 --yes")...))
	run.WaitForStderr("waiting for cp-2 to copy the")
	run.Signal(os.Interrupt)
	run.Wait().Want(t, 5, "not done defragment cp-3").WantStderr(t, "etcd goes on with that")

	// The lock is free, but nobody counts on the member that is still at work.
	s.report(3, "defrag cp-3 --yes --probe-timeout=3s").Finding(t, "would-lose-quorum")
	_, err = io.Copy(io.Discard, snapshot)
	s.must(err)
	s.run("wait").Want(t, 0)
	s.run("defrag cp-3 --yes").Want(t, 0).WantStderr(t, "The database of cp-3 went from")
}

func TestRescue(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true, Flags: []string{quotaFlag(smallQuota)}})
	s.put("kept", "value")
	s.fill(func(int) string { return "history" })
	wantText(t, s.report(2, "status").Finding(t, "alarm-nospace").Commands[0], "quorate defrag --compact")
	s.shell().Run(manual.Open(t, nil).Commands(manual.UpkeepNoSpace)[0]+" --yes").Want(t, 0, "No lock can be taken").
		WantStderr(t, "disarm the alarm", "prove that main takes writes")
	for range 8 { // an alarm that is merely disarmed is back by now
		s.put("after", bulk)
	}
	s.run("status").Want(t, 0)
	kept, err := s.client().Get(s.ctx(), "kept")
	s.must(err)
	want(t, "the value", string(kept.Kvs[0].Value), "value")
	records := s.history()
	want(t, "the first and last records", []string{records[0].Action, records[len(records)-1].Action}, []string{"compact", "write"})
}

func TestRescueOfLiveData(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true, Machines: sandbox.Machines(1), Flags: []string{quotaFlag(4 * smallQuota)}})
	for i := range 40 {
		s.put(fmt.Sprint("live/", i), bulk)
	}
	// A quota that is lowered is certainly below the live data.
	m := s.member("cp-1")
	m.Flags = append(m.Flags, quotaFlag(smallQuota))
	m.Stop()
	s.must(m.Restart(s.ctx()))
	wantText(t, s.report(2, "status").Finding(t, "near-quota").Commands[0], "--compact --allow-downtime")
	s.fill(func(int) string { return "more" })

	s.report(3, "defrag --compact --yes").Finding(t, "needs-downtime")
	wantText(t, s.report(3, "defrag --yes --allow-downtime").Finding(t, "still-full").Message, "a defragmentation alone")
	report := s.report(3, "defrag --compact --yes --allow-downtime")
	refusal := report.Finding(t, "still-full")
	wantText(t, refusal.Message, "live data alone fills the quota")
	report.Finding(t, "alarm-nospace")

	_, err := s.client().Delete(s.ctx(), "live/", clientv3.WithPrefix())
	s.must(err)
	s.paste([]string{refusal.Commands[0] + " --yes"}).Want(t, 0)
	s.put("after", bulk)
}
