//go:build bench

package speed

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// compareLargeJoin adds cp-2 to one member with a large database, again and again.
//
// etcd promotes a learner that has the snapshot on disk and has yet to open it, and until
// it has, a cluster of two commits nothing. So the floor ends when the newcomer serves.
func compareLargeJoin(t *testing.T) []*row {
	floor := st.Build(t, "./bench/floor")
	cp := st.Start(t, sandbox.Options{
		Machines: sandbox.Machines(1), Fsync: true, Launcher: sandbox.Process{Path: st.Tool(t, *etcd)},
		Flags: []string{"--quota-backend-bytes=8589934592"},
	})
	st.AddMachine(t, cp, "cp-2", "b")
	leader, newcomer := cp.Main().Member("cp-1"), cp.Main().Member("cp-2")
	fill(t, leader, *largeMiB<<20)

	c := change{leader: "cp-1", want: []string{"cp-1", "cp-2"}, steps: []string{"join cp-2", "read cp-2"}}
	join := func(cmd *exec.Cmd, progress ...string) float64 {
		unix.Sync()
		result := st.Spawn(t, cmd).Wait().Want(t, 0).WantStderr(t, progress...)
		if *showRuns {
			t.Log(result)
		}
		st.WantVoters(t, cp, c.want...)
		st.Check(t, cp.Main().MoveLeaderTo(st.Context(t), c.leader)) // the floor's early promotion can cause an election
		st.Eventually(t, "etcd to remove cp-2", func() error {
			_, err := leader.Client().MemberRemove(t.Context(), uint64(newcomer.ID()))
			return err
		})
		st.Check(t, newcomer.Wipe())
		return milliseconds(result.Elapsed)
	}
	r := &row{work: fmt.Sprintf("apply, join with %d MiB", *largeMiB), rival: "floor", target: multiple(1.1)}
	for run := range *largeRuns {
		interleave(run,
			func() { r.ours.add(join(c.apply(t, cp), "% is sent")) },
			func() { r.theirs.add(join(c.floor(floor)(t, cp))) })
	}
	return []*row{r}
}

// fill writes values of about that many bytes in all. It takes more entries than the leader
// keeps in its log, so that a newcomer gets a snapshot, as in any cluster that is in use.
func fill(t *testing.T, m *sandbox.Member, bytes int) {
	const keys = 16_384
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	value := strings.Repeat("v", bytes/keys)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for key := range keys {
		group.Go(func() error {
			_, err := m.Client().Put(ctx, fmt.Sprintf("/registry/bench/%05d", key), value)
			return err
		})
	}
	st.Check(t, group.Wait())
}
