//go:build e2e

package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const reserve command = "reserve"

// reserveSeeds are those that CI plays.
var reserveSeeds = []uint64{1, 2, 3}

// TestReservations has a round for every fifth seed of [TestChaos]. Under its faults every
// machine asks for a reservation at once, and all that get one are killed together.
func TestReservations(t *testing.T) {
	sideRounds(t, "reservations", reserveSeeds, newReserveScenario, (*round).playReservations)
}

func newReserveScenario(seed uint64) scenario {
	s := newUpkeepScenario(3 * seed)
	s.command, s.sudden = reserve, nil
	return s
}

func (r *round) playReservations() {
	r.strikeStanding()
	var runs []*run
	for _, machine := range r.founders {
		runs = append(runs, r.spawn([]string{"reserve", machine, "--until-released", "-o", "json", r.troubled()}))
	}
	var cleared []string
	for i, run := range runs {
		outcome := r.judge(run.wait()).Outcome
		if r.totals.add("claims: "+outcome, 1); outcome == "ok" {
			cleared = append(cleared, r.founders[i])
		}
	}
	for _, machine := range cleared {
		r.strike(fault{kind: kill, machine: machine}, true)
	}
	if len(cleared) > 0 {
		limit := sandboxtest.Patience
		if !viable(r.founders, r.faults()) {
			limit = hopeless
		}
		if err := r.commit(limit); err != nil {
			r.fail(lostQuorum, "%v were reserved, and then: %v", cleared, err)
		}
	}

	// Nothing may be left that release cannot take away.
	r.heal()
	for _, args := range slices.Concat(eachMachine("release", r.founders), eachMachine("reserve", r.founders[:1])) {
		for runs := 1; r.judge(r.spawn(append(args, patient...)).wait()).Outcome != "ok"; runs++ {
			if runs == 6 {
				r.fail("a needless refusal", "%v fails with every fault healed", args)
			}
			r.awaitRejoin()
			time.Sleep(time.Duration(runs) * 2 * time.Second) // etcd is slow to call a link healed.
		}
	}
}

func eachMachine(command string, machines []string) (all [][]string) {
	for _, machine := range machines {
		all = append(all, []string{command, machine, "-o", "json"})
	}
	return all
}
