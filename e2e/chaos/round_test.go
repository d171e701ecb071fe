//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	// Under faults a run may rightly wait for ever, so it gets little time.
	troubled = []string{"--timeout=8s"}
	// Afterwards it must outwait a killed run's lock, and not mistake a busy host
	// for one more fault.
	healed = []string{"--timeout=90s", "--probe-timeout=6s"}
)

// round is one scenario being played on a control plane of its own.
type round struct {
	scenario
	t         *testing.T
	totals    *tally
	cp        *sandbox.ControlPlane
	firewall  *firewall
	inventory string
	// killed and frozen are the members that healing must bring back.
	killed, frozen []*sandbox.Member
}

func startRound(t *testing.T, s scenario, totals *tally) *round {
	t.Helper()
	r := &round{scenario: s, t: t, totals: totals, firewall: newFirewall(t, slices.Concat(s.founders, s.newcomers))}
	r.cp = sandboxtest.Start(t, sandbox.Options{
		Machines: sandbox.Machines(len(s.founders)),
		Clusters: s.clusters,
		Plain:    s.plain,
		// Dozens of members share the host, and idle threads spin.
		Launcher: sandbox.Process{Path: sandboxtest.Tool(t, s.etcd), Env: []string{"GOMAXPROCS=1"}, Prepare: r.firewall.prepare},
		Flags:    []string{fmt.Sprintf("--strict-reconfig-check=%t", !s.unguarded)},
	})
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

	for _, f := range r.standing {
		r.strike(f)
	}
	if !r.quorumLost {
		r.wantQuorum("before quorate ran")
	}
	if undisturbed := r.troubledRun(); undisturbed && !r.quorumLost {
		r.wantQuorum("after quorate ran, though no member failed meanwhile")
		r.totals.add("runs checked for quorum with their faults still in place", 1)
	}

	r.heal()
	r.wantQuorum("after the faults were healed")
	if r.quorumLost {
		sandboxtest.WantVoters(t, r.cp, r.founders...) // A run without quorum changes nothing.
	}
	r.healedRuns()
	r.wantTarget()

	sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))
	r.totals.add("acknowledged writes read back", writer.Stats().Acknowledged)
	r.totals.add("operations checked for linearizability", history.verify(t, main))
}

func (r *round) apply(limits []string) *sandboxtest.Program {
	args := []string{"apply", "-f", r.inventory, "--yes", "-o", "json", fmt.Sprintf("--replace-all=%t", r.replacesAll())}
	return sandboxtest.Spawn(r.t, sandboxtest.Command(r.t, append(args, limits...)...))
}

// troubledRun runs quorate under the sudden faults, and reports whether none of
// them hit a member.
func (r *round) troubledRun() (undisturbed bool) {
	undisturbed = true
	runs := []*sandboxtest.Program{r.apply(troubled)}
	first, killed := runs[0], false
	for _, f := range r.sudden {
		for first.Running() && strings.Count(first.Output(), "\n") < f.afterLines {
			time.Sleep(2 * time.Millisecond)
		}
		time.Sleep(f.delay)
		if !first.Running() {
			break
		}
		r.t.Logf("during the run: %v", f)
		switch f.kind {
		case killQuorate:
			first.Kill()
			killed = true
		case rival:
			runs = append(runs, r.apply(troubled))
		default:
			r.strike(f)
			undisturbed = false
		}
		r.totals.add("faults during a run: "+string(f.kind), 1)
	}
	for _, run := range runs {
		if result := run.Wait(); run == first && killed {
			r.t.Logf("killed after:\n%s", result.Stderr)
		} else {
			r.totals.add("runs under faults: "+r.judge(result).Outcome, 1)
		}
	}
	for _, f := range r.standing {
		r.totals.add("faults before a run: "+string(f.kind), 1)
	}
	return undisturbed
}

// healedRuns runs quorate until it finishes. More than one run may be needed: a
// member that is still rejoining makes a step unsafe, and a refusal is final.
func (r *round) healedRuns() {
	const maxRuns = 5
	for range maxRuns {
		report := r.judge(r.apply(healed).Wait())
		r.totals.add("runs after healing: "+report.Outcome, 1)
		if report.Outcome == "ok" {
			return
		}
		r.awaitRejoin()
	}
	r.t.Fatalf("%d runs did not reach the target, with every fault healed", maxRuns)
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

func (r *round) strike(f fault) {
	victim := r.cp.Machine(f.machine)
	switch f.kind {
	case isolate:
		r.firewall.cut(victim, slices.DeleteFunc(r.cp.Machines(), func(m *sandbox.Machine) bool { return m == victim })...)
	case cutLink:
		r.firewall.cut(victim, r.cp.Machine(f.other))
	case destroy:
		r.cp.Kill(f.machine)
	default:
		for _, c := range r.cp.Clusters {
			// A member that has yet to start, or has been removed, is spared.
			if m := c.Member(f.machine); f.kind == kill && m.Running() {
				m.Kill()
				r.killed = append(r.killed, m)
			} else if f.kind == freeze && m.Freeze() == nil {
				r.frozen = append(r.frozen, m)
			}
		}
	}
}

// heal also brings back members that were removed meanwhile, as a reboot would.
func (r *round) heal() {
	r.firewall.heal()
	for _, m := range r.frozen {
		if err := m.Thaw(); err != nil && m.Running() {
			r.t.Fatal(err)
		}
	}
	for _, m := range r.killed {
		sandboxtest.Check(r.t, m.Start())
	}
}
