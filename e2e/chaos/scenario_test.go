//go:build e2e

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

type faultKind string

const (
	// destroy kills a machine for good. Every other fault is healed.
	destroy faultKind = "destroy"
	kill    faultKind = "kill"
	freeze  faultKind = "freeze"
	// isolate cuts a machine off from all of its peers, and cutLink from one.
	// Clients, quorate among them, still reach it.
	isolate faultKind = "isolate"
	cutLink faultKind = "cut a link"

	killQuorate faultKind = "kill quorate"
	// rival starts a second apply of the same inventory.
	rival faultKind = "start a rival"
)

type fault struct {
	kind faultKind
	// machine is the victim, if the fault has one, and other the far end of a link.
	machine, other string
	// A fault that strikes during a run waits for this many lines of progress,
	// and then for delay.
	afterLines int
	delay      time.Duration
}

func (f fault) String() string {
	return strings.TrimSpace(fmt.Sprint(f.kind, " ", f.machine, " ", f.other))
}

// scenario is everything that a seed decides. The scheduler decides the rest, so
// a failure that depends on timing may take several replays.
type scenario struct {
	seed     uint64
	etcd     string
	plain    bool
	clusters []sandbox.ClusterSpec
	// unguarded turns off etcd's own checks on membership changes, which leaves
	// quorum to quorate alone.
	unguarded bool

	founders []string
	leader   string
	// Each founder is kept, leaving, or left out of the inventory.
	kept, leaving, newcomers []string

	// standing faults are in place before the first run; sudden ones strike in it.
	standing, sudden []fault
	// quorumLost is set if the standing faults are more than the cluster can bear.
	quorumLost bool
}

func (s scenario) String() string {
	return fmt.Sprintf("%s (plain %t, unguarded %t), %d clusters on %v led by %s; keep %v, leaving %v, add %v; standing %v; sudden %v",
		s.etcd, s.plain, s.unguarded, len(s.clusters), s.founders, s.leader, s.kept, s.leaving, s.newcomers, s.standing, s.sudden)
}

func (s scenario) target() []string { return slices.Concat(s.kept, s.newcomers) }

func (s scenario) replacesAll() bool { return len(s.kept) == 0 }

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func newScenario(seed uint64) scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := scenario{
		seed:      seed,
		etcd:      pick(d, "etcd-3.5.21", "etcd-3.5.36", "etcd-3.6.17", "etcd-3.7.4"),
		plain:     d.oneIn(2),
		unguarded: !d.oneIn(3),
		clusters:  []sandbox.ClusterSpec{{Name: "main"}},
	}
	size := pick(d, 1, 2, 3, 3, 3, 3, 4, 4, 5, 5, 5)
	if size <= 3 && d.oneIn(6) {
		s.clusters = append(s.clusters, sandbox.ClusterSpec{Name: "events", MemberName: "events-{name}"})
	}
	for _, machine := range sandbox.Machines(size) {
		s.founders = append(s.founders, machine.Name)
	}
	s.leader = pick(d, s.founders...)
	s.chooseTarget(d)
	s.chooseStandingFaults(d)
	s.chooseSuddenFaults(d)
	return s
}

// chooseTarget picks a target that differs from the founders and is not empty.
func (s *scenario) chooseTarget(d dice) {
	for len(s.target()) == 0 || slices.Equal(s.target(), s.founders) {
		s.kept, s.leaving, s.newcomers = nil, nil, nil
		for _, name := range s.founders {
			switch d.IntN(4) {
			case 0, 1:
				s.kept = append(s.kept, name)
			case 2:
				s.leaving = append(s.leaving, name)
			}
		}
		for i := range min(pick(d, 0, 0, 0, 0, 1, 1, 1, 2), 5-len(s.kept)) {
			s.newcomers = append(s.newcomers, fmt.Sprintf("new-%d", i+1))
		}
	}
}

func (s *scenario) chooseStandingFaults(d dice) {
	tolerance := (len(s.founders) - 1) / 2
	count := pick(d, d.IntN(tolerance+1), tolerance)
	if s.quorumLost = d.oneIn(12); s.quorumLost {
		count = tolerance + 1
	}
	order := d.Perm(len(s.founders))
	for _, i := range order[:count] {
		f := fault{kind: pick(d, kill, freeze, isolate), machine: s.founders[i]}
		switch {
		case len(s.founders) == 1 && f.kind == isolate:
			f.kind = freeze // A lone member has no peers to lose.
		case s.quorumLost:
		case !slices.Contains(s.kept, f.machine) && d.oneIn(3):
			f.kind = destroy
		case d.oneIn(6):
			f.kind, f.other = cutLink, s.founders[order[count]]
		}
		s.standing = append(s.standing, f)
	}
}

func (s *scenario) chooseSuddenFaults(d dice) {
	lines := 0
	for range pick(d, 0, 1, 1, 2) {
		lines += d.IntN(3)
		f := fault{
			kind:       pick(d, kill, freeze, isolate, killQuorate, rival),
			afterLines: 1 + lines,
			delay:      time.Duration(d.IntN(20)) * time.Millisecond,
		}
		if f.kind != killQuorate && f.kind != rival {
			f.machine = pick(d, slices.Concat(s.founders, s.newcomers)...)
		}
		s.sudden = append(s.sudden, f)
	}
}
