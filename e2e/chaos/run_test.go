//go:build e2e

package chaos

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// run is one quorate process, behind the round's firewall and resolver.
type run struct {
	*sandboxtest.Program
	// terminal takes the output of a run that is to be paused as it prints.
	terminal *terminal
}

// announcement matches what quorate prints before it puts quorum at stake.
var announcement = regexp.MustCompile(`-> (remove|promote)|Safe:`)

func (r *round) spawn(args []string, coming ...fault) *run {
	return r.start(r.quorate(args), coming)
}

func (r *round) quorate(args []string) *exec.Cmd {
	cmd := sandboxtest.Command(r.t, append([]string{"-f", r.inventory}, args...)...)
	r.firewall.enrol(operator, cmd)
	r.resolver.serve(cmd)
	return cmd
}

// start starts quorate, ready for the faults that are coming.
func (r *round) start(cmd *exec.Cmd, coming []fault) *run {
	if !slices.ContainsFunc(coming, func(f fault) bool { return f.kind == pauseAtPrint }) {
		return &run{Program: sandboxtest.Spawn(r.t, cmd)}
	}
	redirection := "2>&3"
	if !slices.Contains(cmd.Args, "json") {
		redirection += " >&3"
	}
	term := attachTerminal(r.t, cmd, redirection)
	program := sandboxtest.Spawn(r.t, cmd)
	go term.watch(cmd, program.Running, announcement)
	return &run{program, term}
}

// await waits for a sudden fault's moment, and reports whether the run lasted so long.
func (q *run) await(f fault) bool {
	due := func() bool {
		return strings.Count(q.Output(), "\n") >= f.afterLines && strings.Count(q.Output(), "-> ") >= f.afterSteps
	}
	if f.kind == pauseAtPrint {
		due = q.terminal.blocked.Load
	}
	for deadline := time.Now().Add(sandboxtest.Patience); q.Running() && !due() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	time.Sleep(f.delay)
	return q.Running()
}

// inStep reports whether quorate has begun a step and not yet called it done.
func (q *run) inStep() bool {
	output := q.Output()
	return strings.LastIndex(output, "-> ") > strings.LastIndex(output, " done\n")
}

func (q *run) resume() {
	if q.terminal != nil {
		q.terminal.release()
	}
	q.Signal(syscall.SIGCONT)
}

func (q *run) wait() sandboxtest.Result {
	result := q.Wait()
	if q.terminal != nil {
		result.Stderr = q.terminal.text()
	}
	return result
}
