//go:build e2e

package chaos

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var exitCodes = map[string]int{"ok": 0, "error": 1, "refused": 3, "no-quorum": 4, "waiting": 5, "unknown": 5}

// judge checks what must hold of every run that was left to finish.
func (r *round) judge(result sandboxtest.Result) sandboxtest.Report {
	r.t.Helper()
	r.t.Logf("exit %d after %v:\n%s", result.Code, result.Elapsed, result.Stderr)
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
	return rep
}

// wantQuorum insists that every cluster serves a linearizable read.
func (r *round) wantQuorum(when string) {
	r.t.Helper()
	for _, c := range r.cp.Clusters {
		if _, err := c.Client(sandboxtest.Context(r.t)); err != nil {
			r.t.Fatalf("no quorum %s: %v", when, err)
		}
	}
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
	result := r.apply(healed).Wait().Want(r.t, 0)
	result.JSON(r.t, &again)
	for _, step := range again.Steps {
		if step.Action != "stop" {
			r.t.Fatalf("a run at the target still had work: %v", result)
		}
	}
}
