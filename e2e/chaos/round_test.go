//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// round is one scenario being played on a control plane of its own.
type round struct {
	scenario
	t         *testing.T
	totals    *tally
	cp        *sandbox.ControlPlane
	firewall  *firewall
	inventory string
	// resolver is quorate's. etcd has one that knows every name.
	resolver resolver

	// began is when the first fault struck, and blows all that have struck since.
	began time.Time
	blows []blow
	// killed and frozen are the members that healing must bring back.
	killed, frozen []*sandbox.Member
	// touched are the machines that have had their turn of a restart.
	touched []string
}

func startRound(t *testing.T, s scenario, totals *tally) *round {
	t.Helper()
	r := &round{scenario: s, t: t, totals: totals, firewall: newFirewall(t, slices.Concat(s.founders, s.newcomers)), resolver: newResolver(t)}
	peers := newResolver(t)
	r.cp = sandboxtest.New(t, sandbox.Options{
		Machines: sandbox.Machines(len(s.founders)),
		Clusters: s.clusters,
		Plain:    s.plain,
		Launcher: sandbox.Process{
			Path: sandboxtest.Tool(t, s.etcd),
			Env:  []string{"GOMAXPROCS=1"}, // Dozens of members share the host, and idle threads spin.
			Prepare: func(m *sandbox.Member, cmd *exec.Cmd) {
				r.firewall.enrol(m.Machine.Name, cmd)
				peers.serve(cmd)
			},
		},
		Flags: []string{"--logger=zap", fmt.Sprintf("--strict-reconfig-check=%t", !s.unguarded)},
	})
	if s.hostNames {
		advertiseNames(t, r.cp)
	}
	peers.know(r.cp.Machines())
	r.resolver.know(r.cp.Machines())
	sandboxtest.Check(t, r.cp.Bootstrap(sandboxtest.Context(t)))

	for _, name := range s.newcomers {
		sandboxtest.AddMachine(t, r.cp, name, "z")
	}
	inventory := sandbox.Inventory{Present: s.target(), Leaving: s.leaving, Hooks: sandboxtest.Hooks(t, r.cp)}
	if s.replacesAll() {
		inventory.Via = s.founders
	}
	r.inventory = sandboxtest.WriteInventory(t, r.cp, inventory)
	for _, c := range r.cp.Clusters {
		sandboxtest.Check(t, c.MoveLeaderTo(sandboxtest.Context(t), s.leader))
		if !s.unguarded {
			sandboxtest.Check(t, c.WaitSettled(t.Context()))
		}
	}
	return r
}

func (r *round) play() {
	t, main := r.t, r.cp.Main()
	history := recordHistory(t.Context(), main, r.seed)
	writer := main.StartWriter(t.Context(), sandbox.WriterOptions{Writers: 1, Interval: 200 * time.Millisecond})
	sandboxtest.Check(t, writer.WaitForWrites(sandboxtest.Context(t), 1))

	r.strikeStanding()
	if !r.quorumLost() {
		sandboxtest.Check(t, r.commit(sandboxtest.Patience))
	}
	r.totals.add("rounds of "+string(r.command), 1)
	switch {
	case r.stops():
		r.stopWhatIsCleared()
	case r.command == restart:
		r.restartUnderFaults()
	default:
		r.changeUnderFaults()
	}

	r.heal()
	if err := r.commit(sandboxtest.Patience); err != nil {
		t.Fatalf("no quorum after the faults were healed: %v", err)
	}
	if r.quorumLost() {
		sandboxtest.WantVoters(t, r.cp, r.founders...) // A run without quorum changes nothing.
	}
	switch {
	case r.keepsAll():
		r.healedRuns()
		r.wantFoundersBack()
	case !r.stops():
		r.healedRuns()
		r.wantTarget()
	}

	sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))
	r.totals.add("acknowledged writes read back", writer.Stats().Acknowledged)
	r.totals.add("operations checked for linearizability", history.verify(t, main))
}

// changeUnderFaults runs apply, remove or replace, and judges what became of the members.
func (r *round) changeUnderFaults() {
	args := r.applyArgs()
	if r.command == remove {
		args = []string{"remove", r.named[0], "--yes", "-o", "json"}
	}
	r.runUnderFaults(args)
	r.wantHiddenMembersKept()
	r.wantQuorumKept()
}

// runUnderFaults runs a command while the sudden faults strike.
func (r *round) runUnderFaults(args []string) {
	args = append(slices.Clip(args), r.troubled())
	first := r.spawn(args, r.sudden...)
	runs, killed := []*run{first}, false
	for _, f := range r.sudden {
		if !first.await(f) {
			break
		}
		switch f.kind {
		case killQuorate:
			first.Kill()
			killed = true
		case rival:
			runs = append(runs, r.spawn(args))
		case pauseAnywhere, pauseAtPrint:
			r.pause(first, f)
		default:
			r.strike(f, false)
		}
		r.struckDuringRun(f)
	}
	for _, run := range runs {
		if result := run.wait(); run == first && killed {
			r.t.Logf("killed after:\n%s", result.Stderr)
		} else {
			r.totals.add("runs under faults: "+r.judge(result).Outcome, 1)
		}
	}
}

// applyArgs is the command that reaches the round's target.
func (r *round) applyArgs() []string {
	if r.command == restart {
		return r.restartArgs()
	}
	if r.command == replace {
		return []string{"replace", r.named[0], "--yes", "-o", "json"}
	}
	return []string{"apply", "--yes", "-o", "json", fmt.Sprintf("--replace-all=%t", r.replacesAll())}
}

// troubled is the time limit under faults, where a run may rightly wait for ever.
func (r *round) troubled() string {
	limit := 8 * time.Second
	if slices.Contains([]command{restart, defrag, rescue, rebuild}, r.command) {
		limit += time.Duration(len(r.founders)) * 4 * time.Second
	}
	if r.has(slow) {
		limit += 10 * lateness[slow]
	}
	for _, f := range r.sudden {
		limit += f.pause
	}
	return fmt.Sprint("--timeout=", limit)
}

// A run on a healthy cluster must outwait a killed run's lock, and not mistake a
// busy host for one more fault.
var patient = []string{"--timeout=90s", "--probe-timeout=6s"}

func (r *round) applyPatiently() sandboxtest.Result {
	return r.spawn(append(r.applyArgs(), patient...)).wait()
}

// healedRuns runs quorate until it finishes. More than one run may be needed: a
// member that is still rejoining makes a step unsafe, and a refusal is final.
func (r *round) healedRuns() {
	const maxRuns = 5
	for range maxRuns {
		report := r.judge(r.applyPatiently())
		r.totals.add("runs after healing: "+report.Outcome, 1)
		if report.Outcome == "ok" {
			return
		}
		r.awaitRejoin()
		if r.has(resetLink) {
			// A reset reaches only the end that writes. The other dials again when its
			// TCP keep-alive fails, which can take half a minute.
			time.Sleep(10 * time.Second)
		}
	}
	r.fail("a missed target", "%d runs did not reach it, with every fault healed", maxRuns)
}

// awaitRejoin gives each voter that is running some time to serve again.
func (r *round) awaitRejoin() {
	ctx, cancel := context.WithTimeout(r.t.Context(), 20*time.Second)
	defer cancel()
	for _, c := range r.cp.Clusters {
		voters, _ := c.Voters(ctx)
		for _, machine := range voters {
			if err := c.Member(machine).WaitReady(ctx); err != nil {
				r.t.Log(err)
			}
		}
	}
}
