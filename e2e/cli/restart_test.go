package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/shell"
)

const briefHold = "--hold=100ms"

// stopped lists the machines on which the stop hook has run for the first cluster.
func (p plane) stopped() (machines []string) {
	for _, call := range p.HookCalls() {
		if call.Hook == "stop" && call.Cluster == p.Main().Name {
			machines = append(machines, call.Machine)
		}
	}
	return machines
}

func TestRestartGoesFollowersFirst(t *testing.T) {
	p := lax(t, steady(sandbox.Options{Clusters: twoClusters}))
	p.lead("cp-1")
	verify, file, id := p.write(), p.inventory("cp-1", "cp-2", "cp-3"), p.member("cp-1").ID()

	careless := st.WriteFile(t, file+".careless", st.Edited(t, file, "keepsData: true", "keepsData: false"))
	st.RunJSON(t, 3, "restart", "--yes", "-f", careless).Finding(t, "hooks-unfit")

	want(t, "steps", st.RunJSON(t, 0, "restart", "--yes", briefHold, "-f", file).Done(), []string{
		"restart cp-2", "wait cp-2", "restart events-cp-2", "wait events-cp-2",
		"restart cp-3", "wait cp-3", "restart events-cp-3", "wait events-cp-3",
		"move-leader cp-2", "restart cp-1", "wait cp-1",
		"move-leader events-cp-2", "restart events-cp-1", "wait events-cp-1",
	})
	want(t, "stopped", p.stopped(), []string{"cp-2", "cp-3", "cp-1"})
	want(t, "member", p.member("cp-1").ID(), id)
	verify()
}

func TestRestartAndReplacePage(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	hooks, page, old := st.Hooks(t, p.ControlPlane), manual.Open(t, nil), p.member("cp-3").ID()
	sh := st.NewShell(t)
	sh.Link("inventory.yaml", p.inventory("cp-1", "cp-2", "cp-3"))
	st.WriteFile(t, filepath.Join(sh.Dir, "upgrade-etcd"), "#!/bin/sh\n"+shell.Command("", hooks.Stop, "")+" && "+shell.Command("", hooks.Start, ""))
	p.must(os.Chmod(filepath.Join(sh.Dir, "upgrade-etcd"), 0o700))
	for _, section := range []*manual.Section{manual.RestartEvery, manual.RestartUpgrade, manual.ReplaceMember} {
		for _, command := range page.Commands(section) {
			sh.Run(strings.Replace(command, "restart", "restart "+briefHold, 1)).Want(t, 0)
		}
	}
	want(t, "stops", len(p.stopped()), 3+3+1)
	want(t, "the member is new", p.member("cp-3").ID() != old, true)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}

func TestRestartStopsAtTheFirstThatIsNotBack(t *testing.T) {
	p := lax(t, steady(machines(3)))
	p.lead("cp-1")
	file, m := p.inventory("cp-1", "cp-2", "cp-3"), p.member("cp-3")
	sound := m.Flags
	m.Flags = append(slices.Clone(sound), "--no-such-flag")

	run := st.Spawn(t, st.Command(t, "restart", "--yes", briefHold, "-f", file))
	run.WaitForStderr("cp-3 to answer")
	run.Signal(os.Interrupt)
	run.Wait().Want(t, 5, "restart cp-3 cp-1")
	want(t, "stopped", p.stopped(), []string{"cp-2", "cp-3"})

	// With one down, that flag does not let another go.
	st.RunJSON(t, 3, "restart", "cp-1", "--yes", "--allow-downtime", "-f", file).Finding(t, "would-lose-quorum")
	m.Flags = sound
	st.Run(t, "restart", "cp-1", "cp-3", "--yes", briefHold, "-f", file).Want(t, 0)
	want(t, "stopped", p.stopped(), []string{"cp-2", "cp-3", "cp-3", "cp-1"})
}

// As a reboot does, the command returns while the old process still serves.
func TestRestartWaitsForANewProcess(t *testing.T) {
	p := lax(t, steady(machines(3)))
	p.lead("cp-1")
	log := filepath.Join(t.TempDir(), "turns")
	args := p.direct("restart", "cp-2", "cp-3", "--yes", briefHold)
	run := st.Spawn(t, st.Command(t, append(args, "--", "sh", "-c", `echo "$QUORATE_MACHINE" >>"$0"`, log)...))
	var turns string
	for _, machine := range []string{"cp-2", "cp-3"} {
		run.WaitForStderr(machine + " to restart")
		turns += machine + "\n"
		want(t, "turns", st.ReadFile(t, log), turns)
		p.must(p.member(machine).Restart(p.ctx()))
	}
	run.Wait().Want(t, 0)

	st.Run(t, append(args, "--", "sh", "-c", `echo "$QUORATE_MACHINE" >"$0"; exit 7`, log)...).Want(t, 1).WantStderr(t, "exit status 7")
	want(t, "turns", st.ReadFile(t, log), "cp-2\n")
}

func TestRestartWithoutASpareMember(t *testing.T) {
	p := lax(t, machines(2))
	p.lead("cp-1")
	verify, file := p.write(), p.inventory("cp-1", "cp-2")
	args := []string{"restart", "--yes", briefHold, briefProbes, "-f", file}
	wantText(t, st.RunJSON(t, 3, args...).Finding(t, "needs-downtime").Remedy, "--allow-downtime")
	want(t, "hooks run", len(p.HookCalls()), 0)

	args = append(args, "--allow-downtime")
	p.Kill("cp-2") // as a run leaves it that is killed between the stop and the start
	st.Run(t, args...).Want(t, 0)
	want(t, "stopped", slices.Contains(p.stopped(), "cp-1"), true)
	verify()
}

func TestRestartKilledBetweenAnyTwoSteps(t *testing.T) {
	p := lax(t, steady(machines(3)))
	verify := p.write()
	args := []string{"restart", "cp-1", "cp-2", "--yes", briefHold, "-f", p.inventory("cp-1", "cp-2", "cp-3")}
	steps := 0
	for killed := true; killed; {
		p.lead("cp-1")
		steps++
		killed = p.killedAt(steps, args...)
		before := len(p.stopped())
		st.Run(t, args...).Want(t, 0)
		want(t, "stopped again", strings.Join(slices.Sorted(slices.Values(p.stopped()[before:])), " "), "cp-1 cp-2")
	}
	want(t, "steps", steps-1, 5)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	verify()
}
