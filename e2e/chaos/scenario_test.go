//go:build e2e

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// command is what a round runs under its faults.
type command string

const (
	apply       command = "apply"
	remove      command = "remove"
	checkStop   command = "check stop"
	checkAndRun command = "check stop -- COMMAND"
	restart     command = "restart"
	replace     command = "replace"
)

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
	// hostNames makes the founders advertise names in place of addresses.
	hostNames bool

	founders []string
	leader   string
	// Each founder is kept, leaving, or left out of the inventory.
	kept, leaving, newcomers []string

	command command
	// named is the machine to remove or replace, or those to ask check stop about in turn.
	named []string

	// standing faults are in place before the first run; sudden ones strike in it.
	standing, sudden []fault
}

func (s scenario) String() string {
	return fmt.Sprintf("%s (plain %t, unguarded %t, host names %t), %d clusters on %v led by %s; keep %v, leaving %v, add %v; %s %v; standing %q; sudden %q",
		s.etcd, s.plain, s.unguarded, s.hostNames, len(s.clusters), s.founders, s.leader, s.kept, s.leaving, s.newcomers, s.command, s.named, s.standing, s.sudden)
}

func (s scenario) target() []string { return slices.Concat(s.kept, s.newcomers) }

func (s scenario) replacesAll() bool { return len(s.kept) == 0 }

func (s scenario) stops() bool { return s.command == checkStop || s.command == checkAndRun }

// keepsAll reports whether the command works on machines that stay.
func (s scenario) keepsAll() bool { return s.command == restart || s.command == replace }

// has reports whether one of the standing faults is of that kind.
func (s scenario) has(kind faultKind) bool {
	return slices.ContainsFunc(s.standing, func(f fault) bool { return f.kind == kind })
}

// quorumLost reports whether the standing faults are more than the cluster can bear.
func (s scenario) quorumLost() bool { return !viable(s.founders, s.standing) }

func (s scenario) unlisted() []string {
	return without(s.founders, slices.Concat(s.kept, s.leaving)...)
}

// unharmed returns the founders that no standing fault has picked.
func (s scenario) unharmed() []string {
	return slices.DeleteFunc(slices.Clone(s.founders), func(name string) bool {
		return slices.ContainsFunc(s.standing, func(f fault) bool { return f.machine == name })
	})
}

func without(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// prefer picks among the likely names, or among all if there are none.
func (d dice) prefer(likely, all []string) string {
	if len(likely) == 0 {
		return pick(d, all...)
	}
	return pick(d, likely...)
}

func (d dice) shuffled(names []string) []string {
	names = slices.Clone(names)
	d.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

func newScenario(seed uint64) scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := scenario{
		seed:      seed,
		etcd:      pick(d, "etcd-3.5.21", "etcd-3.5.36", "etcd-3.6.17", "etcd-3.7.4"),
		plain:     d.oneIn(2),
		unguarded: !d.oneIn(3),
		hostNames: d.oneIn(8),
		clusters:  []sandbox.ClusterSpec{{Name: "main"}},
		command:   pick(d, apply, apply, apply, apply, apply, remove, checkStop, checkAndRun),
	}
	size, aimed := pick(d, 1, 2, 3, 3, 3, 3, 4, 4, 5, 5, 5), d.oneIn(3)
	switch {
	case seed%11 == 0:
		s.command = restart
	case seed%13 == 0:
		s.command, size = replace, max(size, 3)
	}
	if aimed {
		size = 3
	}
	if size <= 3 && d.oneIn(6) {
		s.clusters = append(s.clusters, sandbox.ClusterSpec{Name: "events", MemberName: "events-{name}"})
	}
	for _, machine := range sandbox.Machines(size) {
		s.founders = append(s.founders, machine.Name)
	}
	s.leader = pick(d, s.founders...)
	if aimed {
		s.aim(d)
		return s
	}
	s.chooseTask(d)
	s.chooseFailures(d)
	s.chooseFollowerLink(d)
	s.chooseBlindSpots(d)
	s.chooseSuddenFaults(d)
	return s
}

// newThreeOrMore is one cluster that can spare a member and keeps them all, as yet without faults.
func newThreeOrMore(d dice, seed uint64, c command) scenario {
	s := scenario{
		seed: seed, etcd: newScenario(seed).etcd, plain: d.oneIn(2), unguarded: true,
		clusters: []sandbox.ClusterSpec{{Name: "main"}}, command: c,
	}
	for _, machine := range sandbox.Machines(pick(d, 3, 3, 3, 4, 5)) {
		s.founders = append(s.founders, machine.Name)
	}
	s.kept, s.leader = s.founders, pick(d, s.founders...)
	return s
}

// aim takes one of three voters away, under a single fault that is placed to make
// that a mistake. Faults that fall at random seldom leave so little room.
func (s *scenario) aim(d dice) {
	order := d.shuffled(s.founders)
	goes, a, b := order[0], order[1], order[2]
	s.kept = without(s.founders, goes)
	switch {
	case s.stops():
		s.kept, s.named = s.founders, order
	case s.keepsAll():
		s.kept, s.named = s.founders, order[:1]
	case s.command == remove:
		s.named = order[:1]
	}
	switch trap := d.IntN(4); {
	case trap == 0:
		s.standing = []fault{{kind: pick(d, kill, freeze, freeze, isolate), machine: a}}
	case trap == 1 && s.command == apply:
		s.hide(d, goes)
		s.closePeerPorts(d, 2)
	case trap == 2 && s.command != checkStop:
		s.leader = b
		s.sudden = []fault{newPause(d, pick(d, pauseAtPrint, pauseAtPrint, pauseAnywhere), a)}
		if s.stops() {
			s.sudden[0].kind = pauseAtPrint
		}
	default:
		s.leader = goes
		s.standing = []fault{{kind: pick(d, cutLink, resetLink, resetLink, oneWay), machine: a, other: b}}
	}
}

func (s *scenario) chooseTask(d dice) {
	if s.stops() {
		s.kept, s.named = s.founders, d.shuffled(s.founders)
		if d.oneIn(2) { // The leader is the hard case.
			s.named = append([]string{s.leader}, without(s.named, s.leader)...)
		}
		return
	}
	if s.keepsAll() {
		s.kept, s.named = s.founders, []string{pick(d, s.founders...)}
		return
	}
	s.chooseTarget(d)
	if leavers := without(s.founders, s.kept...); s.command == remove && len(leavers) > 0 && !s.replacesAll() {
		s.named = []string{pick(d, leavers...)}
	} else {
		s.command = apply
	}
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

// chooseFailures fails as many machines as the cluster can bear, or fewer, and now
// and then one more.
func (s *scenario) chooseFailures(d dice) {
	tolerance := (len(s.founders) - 1) / 2
	count, tooMany := pick(d, 0, d.IntN(tolerance+1), tolerance), d.oneIn(16)
	if tooMany {
		count = tolerance + 1
	}
	order := d.shuffled(s.founders)
	for _, name := range order[:count] {
		f := fault{kind: pick(d, kill, freeze, isolate), machine: name}
		switch {
		case len(s.founders) == 1 && f.kind == isolate:
			f.kind = freeze // A lone member has no peers to lose.
		case tooMany:
		case !slices.Contains(s.kept, f.machine) && d.oneIn(3):
			f.kind = destroy
		case d.oneIn(4):
			f.kind, f.other = pick(d, cutLink, oneWay, oneWay), order[count]
			if d.oneIn(2) {
				f.machine, f.other = f.other, f.machine
			}
		}
		s.standing = append(s.standing, f)
	}
}

// chooseFollowerLink may part two followers, which costs nothing while the leader stays.
func (s *scenario) chooseFollowerLink(d dice) {
	followers := d.shuffled(without(s.unharmed(), s.leader))
	if len(followers) < 2 || !d.oneIn(3) {
		return
	}
	f := fault{kind: pick(d, cutLink, resetLink, resetLink, oneWay), machine: followers[0], other: followers[1]}
	// With the leader gone too, an election could depend on whose log is longest.
	if slices.Contains(s.unharmed(), s.leader) && viable(s.founders, append(slices.Clone(s.standing), f)) {
		s.standing = append(s.standing, f)
	}
}

// chooseBlindSpots comes between quorate and the members. It likes to hide one
// that quorate would remove if it were dead.
func (s *scenario) chooseBlindSpots(d dice) {
	hidden := false
	if unharmed := s.unharmed(); len(s.founders) > 1 && len(unharmed) > 0 {
		unlisted := without(s.unlisted(), without(s.founders, unharmed...)...)
		if hidden = len(unlisted) > 0 && d.oneIn(2) || d.oneIn(6); hidden {
			s.hide(d, d.prefer(unlisted, unharmed))
		}
	}
	if hidden {
		s.closePeerPorts(d, 3)
	} else {
		s.closePeerPorts(d, 5)
	}
}

func (s *scenario) hide(d dice, machine string) {
	f := fault{kind: pick(d, slow, tooSlow, unresolved, unresolved, dropBoth, resetBoth), machine: machine}
	s.standing, s.hostNames = append(s.standing, f), s.hostNames || f.kind == unresolved
}

// closePeerPorts does so one time in n.
func (s *scenario) closePeerPorts(d dice, n int) {
	if d.oneIn(n) {
		s.standing = append(s.standing, fault{kind: pick(d, dropPeerPorts, dropPeerPorts, prohibitPeerPorts)})
	}
}

func (s *scenario) chooseSuddenFaults(d dice) {
	switch {
	case s.command == checkStop:
		return
	case s.command == checkAndRun:
		if others := without(s.unharmed(), s.named[0]); len(others) > 0 && d.oneIn(2) {
			s.sudden = []fault{newPause(d, pauseAtPrint, pick(d, others...))}
		}
		return
	case len(s.founders) > 2 && d.oneIn(3):
		staying := without(s.kept, without(s.founders, s.unharmed()...)...)
		s.sudden = []fault{newPause(d, pick(d, pauseAnywhere, pauseAtPrint), d.prefer(staying, s.founders))}
		return
	}
	lines := 0
	for range pick(d, 0, 1, 1, 2) {
		lines += d.IntN(3)
		f := fault{
			kind:       pick(d, kill, freeze, isolate, dropBoth, killQuorate, rival),
			afterLines: 1 + lines,
			delay:      time.Duration(d.IntN(20)) * time.Millisecond,
		}
		if !f.is(killQuorate, rival) {
			f.machine = pick(d, slices.Concat(s.founders, s.newcomers)...)
		}
		s.sudden = append(s.sudden, f)
	}
}

func newPause(d dice, kind faultKind, victim string) fault {
	return fault{
		kind: kind, machine: victim, meanwhile: pick(d, kill, freeze, freeze, isolate),
		afterLines: d.IntN(3), delay: time.Duration(d.IntN(60)) * time.Millisecond,
		pause: pick(d, time.Second, 3*time.Second, lease+2*time.Second),
	}
}
