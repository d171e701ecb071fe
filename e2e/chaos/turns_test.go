//go:build e2e

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// restartUnderFaults gives restart a command that lasts until its machine has been
// killed, the rest have been judged, and it has been started again. Sudden faults
// strike during a turn, so quorate can see each before the next.
func (r *round) restartUnderFaults() {
	log := filepath.Join(r.t.TempDir(), "turns")
	cmd := r.quorate(append(r.restartArgs(), r.troubled(), "--", "sh", "-c", `echo "$QUORATE_MACHINE" >>"$0"; read -r _`, log))
	stdin, err := cmd.StdinPipe()
	sandboxtest.Check(r.t, err)
	defer stdin.Close()
	quorate := r.start(cmd, nil)
	for turn := 0; quorate.Running(); time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(log) // It is not there before the first turn.
		if strings.Count(string(text), "\n") == turn {
			continue
		}
		machine := strings.Fields(string(text))[turn]
		r.reboot(machine)
		turn++
		for _, f := range r.sudden {
			if max(f.afterLines, 1) != turn || f.kind == rival {
				continue
			}
			switch r.struckDuringRun(f); {
			case f.kind == killQuorate:
				quorate.Kill()
				return
			case f.pause > 0:
				r.pause(quorate, f)
			default:
				r.strike(f, true)
			}
		}
		_, _ = fmt.Fprintln(stdin) // The run may have timed out meanwhile.
	}
	r.totals.add("runs under faults: "+r.judge(quorate.wait()).Outcome, 1)
}

func (r *round) restartArgs() []string {
	return []string{"restart", "--yes", "-o", "json", "--hold=100ms", "--allow-downtime"}
}

// reboot takes a machine's turn. Unless the cluster is too small to spare any, the
// rest must commit a write meanwhile.
func (r *round) reboot(machine string) {
	r.t.Logf("the turn of %s", machine)
	if len(r.founders) > 2 {
		r.killCleared(machine)
	}
	r.cp.Kill(machine)
	r.blows = slices.DeleteFunc(r.blows, func(b blow) bool { return b.machine == machine && b.is(kill, freeze) })
	r.touched = append(r.touched, machine)
	for _, c := range r.cp.Clusters {
		sandboxtest.Check(r.t, c.Member(machine).Start())
	}
}

// wantFoundersBack insists that every machine has a voter that serves, and that only
// a replaced machine has a new one.
func (r *round) wantFoundersBack() {
	r.t.Helper()
	sandboxtest.WantVoters(r.t, r.cp, r.founders...)
	for _, c := range r.cp.Clusters {
		for _, machine := range r.founders {
			m := c.Member(machine)
			sandboxtest.Check(r.t, m.WaitReady(sandboxtest.Context(r.t)))
			if fresh, wanted := len(m.IDs()) > 1, r.command == replace && machine == r.named[0]; fresh != wanted {
				r.fail("a wrong replacement", "%s has had the members %v", m, m.IDs())
			}
		}
	}
}
