//go:build e2e

// Package chaos runs quorate towards random targets while etcd members, the
// network and quorate itself fail, and checks what must hold regardless.
package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first round's seed; each further round adds one (default: random)")
	rounds    = flag.Int("rounds", 6, "how many rounds to run")
	seedList  = flag.String("seeds", "", "run these seeds, separated by commas, in place of -seed and -rounds; \"ci\" stands for ciSeeds")
)

// ciSeeds are few, and between them have every fault and every command.
var ciSeeds = []uint64{2, 5, 6, 17, 33, 37, 39, 41, 45, 46, 53, 60, 67, 69, 96, 97, 124, 174}

func TestMain(m *testing.M) { rig.Main(m) }

func TestChaos(t *testing.T) {
	sandboxtest.Quorate(t) // Build before any clock runs.
	seeds, label := chooseSeeds(t)
	totals := &tally{counts: map[string]int{}}
	t.Cleanup(func() { t.Logf("seeds %s:\n%v", label, totals) })
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := newScenario(seed)
			t.Log(s)
			t.Cleanup(func() {
				if t.Failed() {
					totals.add("rounds failed", 1)
					t.Logf("replay with: make chaos SEEDS=%d", seed)
				} else {
					totals.add("rounds passed", 1)
				}
			})
			startRound(t, s, totals).play()
		})
	}
}

// sideRounds plays a fifth as many rounds as [TestChaos], or for CI those of its own seeds.
func sideRounds(t *testing.T, title string, forCI []uint64, choose func(seed uint64) scenario, play func(*round)) {
	t.Helper()
	sandboxtest.Quorate(t)
	seeds, label := chooseSeeds(t)
	switch *seedList {
	case "ci":
		seeds, label = forCI, fmt.Sprint(forCI)
	case "":
		seeds = seeds[:(len(seeds)+4)/5]
	}
	totals := &tally{counts: map[string]int{}}
	t.Cleanup(func() { t.Logf("%s, of seeds %s:\n%v", title, label, totals) })
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := choose(seed)
			t.Log(s)
			play(startRound(t, s, totals))
			totals.add("rounds passed: "+string(s.command), 1)
		})
	}
}

func chooseSeeds(t *testing.T) (seeds []uint64, label string) {
	t.Helper()
	if *seedList == "ci" {
		return ciSeeds, fmt.Sprint(ciSeeds)
	}
	if *seedList != "" {
		for word := range strings.SplitSeq(*seedList, ",") {
			seed, err := strconv.ParseUint(word, 10, 64)
			sandboxtest.Check(t, err)
			seeds = append(seeds, seed)
		}
		return seeds, *seedList
	}
	first := cmp.Or(*firstSeed, 1+rand.Uint64N(1e9))
	for i := range *rounds {
		seeds = append(seeds, first+uint64(i))
	}
	return seeds, fmt.Sprintf("%d to %d", first, first+uint64(*rounds)-1)
}

// A change to the scenarios gives each seed a new meaning.
func TestCISeedsHaveEveryFault(t *testing.T) {
	features := func(seed uint64) []string {
		s := newScenario(seed)
		found := []string{string(s.command), s.etcd}
		for _, f := range slices.Concat(s.standing, s.sudden) {
			found = append(found, string(f.kind), fmt.Sprint("outlasts the lease: ", f.pause > lease))
		}
		return found
	}
	var covered []string
	for _, seed := range ciSeeds {
		covered = append(covered, features(seed)...)
	}
	for seed := uint64(1); seed <= 1000; seed++ {
		if missing := without(features(seed), covered...); len(missing) > 0 {
			t.Errorf("ciSeeds lack %q, which seed %d has", missing, seed)
			covered = append(covered, missing...)
		}
	}
}

// tally counts what the rounds did, to show that a pass was not an idle one.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		lines = append(lines, fmt.Sprintf("%7d %s", t.counts[what], what))
	}
	return strings.Join(lines, "\n")
}
