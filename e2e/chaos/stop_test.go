//go:build e2e

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// stopWhatIsCleared asks check stop about one machine after another, and kills each
// that it clears. Those stay dead, so the last questions are at the edge of quorum.
func (r *round) stopWhatIsCleared() {
	if len(r.founders) >= 3 && !slices.ContainsFunc(r.standing, func(f fault) bool { return !f.closesPeerPorts() }) {
		r.wantYes(r.named[0])
	}
	sudden, refusals := r.sudden, 0
	for _, machine := range r.named {
		var cleared bool
		if r.command == checkAndRun {
			cleared, sudden = r.checkAndKill(machine, sudden), nil
		} else if cleared = r.judge(r.spawn([]string{"check", "stop", machine, "-o", "json"}).wait()).Outcome == "ok"; cleared {
			r.killCleared(machine)
		}
		if !cleared {
			r.totals.add("stops refused", 1)
			refusals++
		}
		if refusals == 2 || !viable(r.founders, r.faults()) {
			return
		}
	}
}

// wantYes insists that a healthy cluster can spare a machine. It asks more than
// once, since members that have just started may still be dialling each other.
func (r *round) wantYes(machine string) {
	for range 3 {
		if r.judge(r.spawn(append([]string{"check", "stop", machine, "-o", "json"}, patient...)).wait()).Outcome == "ok" {
			r.totals.add("healthy clusters that could spare a machine", 1)
			return
		}
		time.Sleep(time.Second)
	}
	r.fail("a needless refusal", "check stop does not clear %s, though every member is healthy", machine)
}

// checkAndKill gives check stop a command that lasts until the machine has been
// killed and the rest have been judged. It reports whether that command ran.
func (r *round) checkAndKill(machine string, sudden []fault) (cleared bool) {
	marker := filepath.Join(r.t.TempDir(), "cleared")
	args := []string{"check", "stop", machine, r.troubled()}
	if len(sudden) == 0 {
		args = append(args, "-o", "json") // That has no "Safe" to pause at.
	}
	cmd := r.quorate(append(args, "--", "sh", "-c", `: >"$0"; exec cat`, marker))
	stdin, err := cmd.StdinPipe()
	sandboxtest.Check(r.t, err)
	quorate := r.start(cmd, sudden)
	ran := func() bool {
		_, err := os.Stat(marker)
		return err == nil
	}
	for _, f := range sudden {
		// Once the command runs, it is too late to check again.
		if quorate.await(f) && !ran() {
			r.pause(quorate, f)
			r.struckDuringRun(f)
		}
		quorate.resume()
	}
	for deadline := time.Now().Add(sandboxtest.Patience); quorate.Running() && !ran() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if cleared = ran(); cleared {
		r.killCleared(machine)
	}
	_ = stdin.Close() // It is closed already if quorate has exited.
	if result := quorate.wait(); len(sudden) == 0 {
		r.judge(result)
	} else {
		r.log(result)
	}
	return cleared
}

// killCleared kills a machine that check stop cleared, and insists that the rest
// commit a write.
func (r *round) killCleared(machine string) {
	led := false
	for _, c := range r.cp.Clusters {
		led = led || readTruth(r.t, c, r.founders).leaders.last()[0] == machine
	}
	r.t.Logf("killing %s, which was cleared", machine)
	r.strike(fault{kind: kill, machine: machine}, true)

	faults, limit := r.faults(), sandboxtest.Patience
	if !viable(r.founders, faults) {
		// etcd shows nothing of a link between followers that drops packets, and a
		// plain check may not move the leader to find out.
		visible := slices.DeleteFunc(faults, func(f fault) bool { return f.is(cutLink, oneWay) })
		if r.command == checkStop && led && viable(r.founders, visible) {
			r.totals.add("quorum not owed: a plain check cleared the leader of silently parted followers", 1)
			return
		}
		limit = hopeless
	}
	if err := r.commit(limit); err != nil {
		r.fail(lostQuorum, "check stop cleared %s, and then: %v", machine, err)
	}
	r.totals.add("machines cleared and killed, after which the rest committed a write", 1)
}
