//go:build bench

package speed

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// compareDistant runs both sides far from members that are near each other.
func compareDistant(t *testing.T) (rows []*row) {
	floor := st.Build(t, "./bench/floor")
	for _, roundTrip := range []time.Duration{50 * time.Millisecond, 200 * time.Millisecond} {
		t.Run(roundTrip.String(), func(t *testing.T) {
			l, away := newLaptop(t, roundTrip), fmt.Sprintf("%d ms away: ", roundTrip.Milliseconds())
			trips := fixed("8 round trips", milliseconds(8*roundTrip))
			one := &row{work: away + "status, one endpoint", rival: "etcdctl", target: trips}
			all := &row{work: away + "status, all endpoints", rival: "etcdctl", target: trips}
			removal := &row{work: away + "remove a follower", rival: "floor", target: multiple(2)}
			rows = append(rows, one, all, removal)

			cp := startEtcd(t, 5)
			for run := range *distantRuns {
				timeStatus(t, one, run, l.run, cp, "cp-1")
				timeStatus(t, all, run, l.run, cp, "cp-1", "cp-2", "cp-3", "cp-4", "cp-5")
			}
			st.Check(t, cp.Close())

			c := change{founders: 3, leader: "cp-1", want: []string{"cp-1", "cp-2"}, steps: []string{"remove cp-3"}}
			afar := func(command commandFor) commandFor {
				return func(t *testing.T, cp *sandbox.ControlPlane) *exec.Cmd { return l.run(command(t, cp)) }
			}
			for run := range *distantRuns {
				ours, theirs := c.layOut(t), c.layOut(t)
				bootstrap(t, ours, theirs)
				interleave(run,
					func() { removal.ours.add(c.time(t, ours, afar(c.apply))) },
					func() { removal.theirs.add(c.time(t, theirs, afar(c.floor(floor)))) })
			}
		})
	}
	return rows
}
