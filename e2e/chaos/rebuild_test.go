//go:build e2e

package chaos

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const rebuild command = "rebuild"

// rebuildSeeds are those that CI plays.
var rebuildSeeds = []uint64{11, 15, 18}

// TestRebuild has a round for every fifth seed of [TestChaos]. Machines fail one after
// another under load, so that their logs differ, and mostly until quorum is lost.
func TestRebuild(t *testing.T) {
	sideRounds(t, "rebuilds", rebuildSeeds, newRebuildScenario, (*round).playRebuild)
}

func newRebuildScenario(seed uint64) scenario {
	d := dice{rand.New(rand.NewPCG(seed, 2))}
	s := newThreeOrMore(d, seed, rebuild)
	tolerance := (len(s.founders) - 1) / 2
	count := tolerance + 1 + d.IntN(len(s.founders)-tolerance)
	if d.oneIn(10) {
		count = tolerance
	}
	var killed []string
	for i, name := range d.shuffled(s.founders)[:count] {
		f := fault{kind: pick(d, kill, kill, kill, kill, kill, kill, freeze, isolate), machine: name}
		// The last to fail have the newest data, and some disk must keep each write.
		if i >= count-tolerance && d.oneIn(3) {
			f.kind = loseDisk
		} else if f.kind == kill {
			killed = append(killed, name)
		}
		s.standing = append(s.standing, f)
	}
	if s.majorityRuns() {
		for _, name := range s.unharmed() {
			s.standing = append(s.standing, fault{kind: pick(d, tooSlow, dropBoth, resetBoth), machine: name})
		}
		return s
	}

	// A run takes about six steps for each machine, two of them before the new cluster starts.
	f := fault{
		kind: pick(d, killQuorate, rival, kill, freeze, comeBack, pauseAnywhere, pauseAnywhere), machine: pick(d, s.founders...),
		afterLines: 1, afterSteps: d.IntN(6 * len(s.founders)), delay: time.Duration(d.IntN(60)) * time.Millisecond,
	}
	if f.kind == pauseAnywhere {
		f.pause, f.meanwhile = pick(d, time.Second, 3*time.Second), pick(d, kill, comeBack, comeBack)
	}
	switch {
	case f.is(killQuorate, rival):
		f.machine = ""
	case f.kind != comeBack && f.meanwhile != comeBack:
	case len(killed) == 0:
		return s
	default:
		f.machine, f.afterSteps = pick(d, killed...), d.IntN(2*len(s.founders)+2)
	}
	s.sudden = []fault{f}
	return s
}

// majorityRuns reports whether enough processes outlive the standing faults to have
// quorum, now or once they thaw and their links heal.
func (s scenario) majorityRuns() bool {
	return viable(s.founders, slices.DeleteFunc(slices.Clone(s.standing), func(f fault) bool { return !f.is(kill, loseDisk) }))
}

func (r *round) playRebuild() {
	t, main := r.t, r.cp.Main()
	history := recordHistory(t.Context(), main, r.seed)
	writer := main.StartWriter(t.Context(), sandbox.WriterOptions{Interval: 100 * time.Millisecond, Through: r.founders})
	for _, f := range r.standing {
		if viable(r.founders, r.faults()) {
			sandboxtest.Check(t, writer.WaitForWrites(sandboxtest.Context(t), 3))
		}
		r.strike(f, true)
		r.totals.add("faults before a run: "+string(f.kind), 1)
	}
	marks := r.markOldData()

	args := []string{"rebuild", "--yes", "-o", "json"}
	r.runUnderFaults(args)
	if r.majorityRuns() {
		if calls := r.cp.HookCalls(); len(calls) > 0 {
			r.fail("a needless rebuild", "a majority was running, and it called %v", calls)
		}
		r.totals.add("running majorities left alone", 1)
	}

	r.killed = slices.DeleteFunc(r.killed, func(m *sandbox.Member) bool { return !r.enabled(m.Machine.Name) })
	r.heal()
	r.finishRebuild(args)

	sandboxtest.WantVoters(t, r.cp, r.founders...)
	for _, m := range main.Seats() {
		sandboxtest.Check(t, m.WaitReady(sandboxtest.Context(t)))
	}
	sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))
	r.totals.add("acknowledged writes read back", writer.Stats().Acknowledged)
	r.totals.add("operations checked for linearizability", history.verify(t, main))
	for _, pattern := range marks {
		if found, _ := filepath.Glob(pattern); len(found) != 1 {
			r.fail("old data lost", "%s matches %v", pattern, found)
		}
	}
}

// markOldData leaves a file in each member's data, and returns the patterns that find
// those once they have been moved aside.
func (r *round) markOldData() (patterns []string) {
	for _, m := range r.cp.Main().Seats() {
		if _, err := os.Stat(m.DataDir); err == nil {
			sandboxtest.Check(r.t, os.WriteFile(filepath.Join(m.DataDir, "member", "old"), nil, 0o600))
			patterns = append(patterns, filepath.Join(m.DataDir+".before-*", "member", "old"))
		}
	}
	return patterns
}

// enabled reports whether a machine's last hook started etcd, so that a reboot would too.
func (r *round) enabled(machine string) (started bool) {
	for _, call := range r.cp.HookCalls() {
		if call.Machine == machine {
			started = call.Hook == "start"
		}
	}
	return started
}

// unfinished reports whether a machine holds the record of a rebuild.
func (r *round) unfinished() bool {
	return slices.ContainsFunc(r.cp.Main().Seats(), func(m *sandbox.Member) bool {
		_, err := os.Stat(filepath.Join(m.DataDir, "member", "quorate-rebuild.json"))
		return err == nil
	})
}

// finishRebuild runs the command until its work is done.
func (r *round) finishRebuild(args []string) {
	begun := func() bool { return r.unfinished() || slices.ContainsFunc(r.founders, r.enabled) }
	for runs := 0; !begun() || r.unfinished(); runs++ {
		if runs == 6 {
			r.fail("a missed target", "%d runs did not reach it, with every fault healed", runs)
		}
		report := r.judge(r.spawn(slices.Concat(args, patient)).wait())
		r.totals.add("runs after healing: "+report.Outcome, 1)
		for _, refusal := range report.Refusals {
			if refusal.Code == "quorum-holds" && !begun() {
				r.cp.Kill(r.founders...) // as it advises
			} else {
				r.awaitRejoin()
			}
		}
	}
}
