//go:build e2e

// Package chaos runs quorate towards random targets while etcd members, the
// network and quorate itself fail, and checks what must hold regardless.
package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first round's seed; each further round adds one (default: random)")
	rounds    = flag.Int("rounds", 6, "how many rounds to run")
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestChaos(t *testing.T) {
	sandboxtest.Quorate(t) // Build before any clock runs.
	first := *firstSeed
	if first == 0 {
		first = 1 + rand.Uint64N(1e9)
	}
	totals := &tally{counts: map[string]int{}}
	t.Cleanup(func() { t.Logf("seeds %d to %d:\n%v", first, first+uint64(*rounds)-1, totals) })
	for i := range *rounds {
		seed := first + uint64(i)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := newScenario(seed)
			t.Log(s)
			t.Cleanup(func() {
				if t.Failed() {
					totals.add("rounds failed", 1)
					t.Logf("replay with: make chaos SEED=%d ROUNDS=1", seed)
				} else {
					totals.add("rounds passed", 1)
				}
			})
			startRound(t, s, totals).play()
		})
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
