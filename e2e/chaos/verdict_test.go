//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var exitCodes = map[string]int{"ok": 0, "error": 1, "refused": 3, "no-quorum": 4, "waiting": 5, "unknown": 5}

// judge checks what must hold of every run that was left to finish.
func (r *round) judge(result sandboxtest.Result) sandboxtest.Report {
	r.t.Helper()
	r.log(result)
	var rep sandboxtest.Report
	result.JSON(r.t, &rep)
	if code, known := exitCodes[rep.Outcome]; !known || code != result.Code {
		r.t.Fatalf("the outcome %q does not go with %v", rep.Outcome, result)
	}
	for _, step := range rep.Steps {
		if step.State == "done" {
			r.totals.add("steps reported done: "+step.Action, 1)
		}
	}
	for _, c := range rep.Clusters {
		for _, m := range c.Members {
			// After a rebuild, the logs tell of more than one cluster.
			if m.Health == "down" && r.command != rebuild {
				r.wantTrulyDown(r.cp.Cluster(c.Name), m.Name)
			}
		}
	}
	return rep
}

func (r *round) log(result sandboxtest.Result) {
	r.t.Helper()
	r.t.Logf("exit %d after %v:\n%s", result.Code, result.Elapsed, result.Stderr)
}

func (r *round) wantTrulyDown(c *sandbox.Cluster, name string) {
	r.t.Helper()
	for _, m := range c.Seats() {
		// One that the run has started may have come up since its last look.
		started := slices.Contains(r.touched, m.Machine.Name) || r.command == replace && m.Machine.Name == r.named[0]
		if m.Name == name && m.Running() && !started && !r.unheard(m) {
			r.fail("a live member called down", "%s is running, and its leader hears it", m)
		}
	}
	r.totals.add("members called down, and truly so", 1)
}

// unheard reports whether a fault has kept a member from its leader at any time.
func (r *round) unheard(m *sandbox.Member) bool {
	name, faults := m.Machine.Name, r.faults()
	all := readTruth(r.t, m.Cluster, r.founders)
	if !viable(all.voters.last(), faults) {
		return true // There is no leader to hear it.
	}
	return slices.ContainsFunc(faults, func(f fault) bool {
		return f.machine == name && (f.stopsMachine() || f.kind == isolate) ||
			slices.ContainsFunc(all.leaders.since(r.began), func(e era) bool {
				return f.other != "" && e.machines[0] != name && f.parts(e.machines[0], name)
			})
	})
}

// wantHiddenMembersKept insists that being out of quorate's sight got no member
// removed, unless it was named or its machine is leaving. One that answers late but
// in time is in sight, and goes as any healthy member that is not listed.
func (r *round) wantHiddenMembersKept() {
	r.t.Helper()
	for _, f := range r.standing {
		if !f.hidesMachine() || f.kind == slow || slices.Contains(slices.Concat(r.leaving, r.named), f.machine) {
			continue
		}
		for _, c := range r.cp.Clusters {
			if m := c.Member(f.machine); slices.Contains(readTruth(r.t, c, r.founders).voters.last(), f.machine) {
				r.totals.add("hidden members kept", 1)
			} else if !r.unheard(m) {
				r.fail("a hidden member removed", "%s was alive (%s)", m, f.kind)
			}
		}
	}
}

// inFlight is how long after a sudden fault a step that was checked before it may
// commit. It allows for an election, and for a check that waits on a slow member.
func (r *round) inFlight() time.Duration {
	if r.has(slow) {
		return 5*time.Second + 4*lateness[slow]
	}
	return 5 * time.Second
}

// wantQuorumKept insists on quorum, with the faults still in place, unless they
// would have taken it from the voters that they found, or from those of a step that
// was on its way. Every later step was quorate's free choice.
func (r *round) wantQuorumKept() {
	r.t.Helper()
	last := blow{at: r.began, foreseeable: true}
	for _, b := range r.blows {
		if b.harmsEtcd() {
			last = b
		}
	}
	faults, limit := r.faults(), sandboxtest.Patience
	for _, c := range r.cp.Clusters {
		voters := readTruth(r.t, c, r.founders).voters.since(last.at)
		unlucky := func(e era) bool { return !viable(e.machines, faults) && viable(e.machines, r.standing) }
		switch {
		case r.quorumLost(), unlucky(voters[0]):
			r.totals.add("quorum not owed: the faults alone took it", 1)
			return
		case !last.foreseeable && len(voters) > 1 && voters[1].began.Sub(last.at) < last.pause+r.inFlight() && unlucky(voters[1]):
			r.totals.add("quorum not owed: a member failed between a check and its commit", 1)
			return
		case !viable(voters.last(), faults):
			limit = hopeless
		}
	}
	if err := r.commit(limit); err != nil {
		r.fail(lostQuorum, "%v", err)
	}
	r.totals.add("writes committed after a run, with its faults still in place", 1)
}

// hopeless is how long to try for a write that the faults should rule out.
const hopeless = 10 * time.Second

// commit makes a write in every cluster, through whichever member will take it.
func (r *round) commit(limit time.Duration) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), limit)
	defer cancel()
	for _, c := range r.cp.Clusters {
		for written := false; !written; {
			client, err := c.Client(ctx)
			if err != nil {
				return err
			}
			attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
			_, err = client.Put(attempt, "/chaos/quorum", "")
			cancel()
			written = err == nil
		}
	}
	return nil
}

// lostQuorum is the charge that make chaos-mutants looks for.
const lostQuorum = "lost quorum"

// fail ends the round, and counts it under the charge.
func (r *round) fail(charge, format string, args ...any) {
	r.t.Helper()
	r.totals.add("rounds failed for "+charge, 1)
	r.t.Fatalf("%s: %s", charge, fmt.Sprintf(format, args...))
}

// wantTarget insists that the inventory has come true, that no wanted member was
// replaced on the way, and that one more run finds nothing to change.
func (r *round) wantTarget() {
	r.t.Helper()
	sandboxtest.WantVoters(r.t, r.cp, r.target()...)
	for _, call := range r.cp.HookCalls() {
		if slices.Contains(r.kept, call.Machine) || call.Hook == "stop" && slices.Contains(r.newcomers, call.Machine) {
			r.t.Fatalf("a wanted member was disturbed: %+v", call)
		}
	}
	for _, c := range r.cp.Clusters {
		for _, machine := range r.target() {
			sandboxtest.Check(r.t, c.Member(machine).WaitReady(sandboxtest.Context(r.t)))
		}
		for _, machine := range r.leaving {
			if m := c.Member(machine); m.Running() {
				r.t.Fatalf("%s was not stopped", m)
			}
		}
	}
	var again sandboxtest.Report
	result := r.applyPatiently().Want(r.t, 0)
	result.JSON(r.t, &again)
	for _, step := range again.Steps {
		if step.Action != "stop" {
			r.t.Fatalf("a run at the target still had work: %v", result)
		}
	}
}
