package planner_test

import (
	"flag"
	"fmt"
	"math/bits"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

func TestMain(m *testing.M) {
	// Set before parsing, so that the command line can choose another seed.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A quorum is the smallest size at which any two sets of voters share one.
func TestTallyAgainstDefinition(t *testing.T) {
	for voters := 1; voters <= 9; voters++ {
		quorum := 1
		for a := range uint(1) << voters {
			for b := range uint(1) << voters {
				if size := bits.OnesCount(a); a&b == 0 && size == bits.OnesCount(b) {
					quorum = max(quorum, size+1)
				}
			}
		}
		for healthy := 0; healthy <= voters; healthy++ {
			spare := 0
			for healthy-spare-1 >= quorum {
				spare++
			}
			got := membership.Tally{Voters: voters, Healthy: healthy}
			if got.Quorum() != quorum || got.HasMajority() != (healthy >= quorum) || got.Tolerance() != spare {
				t.Errorf("%+v: quorum %d, majority %t, tolerance %d; want quorum %d, tolerance %d",
					got, got.Quorum(), got.HasMajority(), got.Tolerance(), quorum, spare)
			}
		}
	}
}

// drawWorld draws the lines of a control plane of one or two clusters, in zones.
func drawWorld(t *rapid.T) []string {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	size := rapid.IntRange(1, 6).Draw(t, "members")
	var machines []string
	for i := range size + rapid.IntRange(0, 2).Draw(t, "newcomers") {
		if state := pick("machine", "", "", "leaving", "gone"); state != "gone" {
			machines = append(machines, fmt.Sprintf("cp-%d zone=%s %s", i+1, pick("zone", "a", "b", "c", "d"), state))
		}
	}
	lines := []string{"inventory " + pick("source", "declared adds start-hook", "declared", "observed") + ": " + strings.Join(machines, ", ")}
	for _, cluster := range []string{"main", "events"}[:rapid.IntRange(1, 2).Draw(t, "clusters")] {
		members := make([]string, size)
		for i := range members {
			members[i] = fmt.Sprintf("cp-%d %s", i+1,
				pick("member", "", "", "", "", "", "leader", "down", "isolated", "bad-tls", "learner", "learner unstarted"))
		}
		lines = append(lines, "cluster "+cluster+": "+strings.Join(members, ", "))
	}
	return lines
}

func TestOrderOfInputDoesNotMatter(t *testing.T) {
	describe := func(view *membership.View) []string {
		var out output
		out.members(view)
		plan := planner.Make(view, planner.Request{})
		// Refusals quote addresses and machines in the order that they were given.
		for _, r := range advice.ExplainAll(view, plan.Refusals) {
			out.line("%s %s %s", r.Code, r.Cluster, r.Member)
		}
		plan.Refusals = nil
		out.plan(view, plan, true)
		return out.lines
	}
	rapid.Check(t, func(rt *rapid.T) {
		w := plannertest.Parse(t, drawWorld(rt)...)
		observations := w.Observe()
		w.Ask(observations, new(planner.Request).Concern)
		want := describe(membership.Assess(w.Inventory, observations))

		w.Inventory.Machines = shuffle(rt, w.Inventory.Machines)
		observations = shuffle(rt, observations)
		for i := range observations {
			obs := &observations[i]
			obs.Answers, obs.PeerAnswers = shuffle(rt, obs.Answers), shuffle(rt, obs.PeerAnswers)
			for j := range obs.Answers {
				obs.Answers[j].Members = shuffle(rt, obs.Answers[j].Members)
			}
		}
		if diff := cmp.Diff(want, describe(membership.Assess(w.Inventory, observations))); diff != "" {
			rt.Fatalf("shuffling the input changed the plan:\n%s", diff)
		}
	})
}

func shuffle[T any](t *rapid.T, s []T) []T { return rapid.Permutation(s).Draw(t, "order") }
