package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// settingsIn picks etcd's settings out of what quorate printed.
func settingsIn(t *testing.T, output string) []string {
	t.Helper()
	settings := regexp.MustCompile(`ETCD_[A-Z_]+=\S+`).FindAllString(output, -1)
	if len(settings) < 5 {
		t.Fatalf("no settings in:\n%s", output)
	}
	return settings
}

func joins(name string) []string {
	return []string{"add-learner " + name, "start " + name, "promote " + name}
}

func TestGrowFromOneToThreeToFive(t *testing.T) {
	p := strict(t, machines(1))
	for _, m := range sandbox.Machines(5)[1:] {
		p.add(m.Name, m.Zone)
	}
	verify := p.write()

	// The second newcomer must wait until the first has been connected for 5 s.
	want(t, "steps", p.apply(0, p.inventory("cp-1", "cp-2", "cp-3")).Done(), append(joins("cp-2"), joins("cp-3")...))
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	p.apply(0, p.inventory("cp-1", "cp-2", "cp-3", "cp-4", "cp-5"))
	p.wantMembers(0, "cp-1", "cp-2", "cp-3", "cp-4", "cp-5")
	verify()
}

func TestReplaceALiveMemberThenADeadOne(t *testing.T) {
	p := strict(t, steady(machines(3)))
	p.lead("cp-1")
	p.add("cp-4", "c")
	p.add("cp-5", "b")
	verify := p.write()

	live := p.apply(0, p.inventory("cp-1", "cp-2", "cp-3-", "cp-4"))
	want(t, "steps", live.Done(), append(joins("cp-4"), "remove cp-3", "stop cp-3"))

	p.Kill("cp-2")
	wantText(t, p.apply(3, p.inventory("cp-1", "cp-2", "cp-4", "cp-5")).Finding(t, "voter-down").Message, "cp-2 is down")
	dead := p.apply(0, p.inventory("cp-1", "cp-4", "cp-5"))
	want(t, "steps", dead.Done(), append([]string{"remove cp-2"}, joins("cp-5")...))
	p.wantMembers(0, "cp-1", "cp-4", "cp-5")
	verify()
}

func TestReplaceEveryMachine(t *testing.T) {
	p := lax(t, machines(3))
	flags := p.Main().ConnectionFlags() // every one of these endpoints will be removed
	for _, m := range sandbox.Machines(6)[3:] {
		p.add(m.Name, m.Zone)
	}
	verify := p.write()
	for _, step := range p.apply(0, p.inventory("cp-4", "cp-5", "cp-6"), append(flags, "--replace-all")...).Steps {
		if step.After.HealthyVoters < 3 {
			t.Errorf("%+v leaves fewer than three healthy voters", step)
		}
	}
	p.wantMembers(0, "cp-4", "cp-5", "cp-6")
	verify()
}

func zoneMove(t *testing.T) (p plane, file string, verify func()) {
	t.Helper()
	p = lax(t, sandbox.Options{Machines: sandbox.Machines(5), Clusters: twoClusters})
	p.lead("cp-4")
	p.add("cp-6", "a")
	p.add("cp-7", "b")
	written := p.write()
	return p, p.inventory("cp-1", "cp-2", "cp-3", "cp-4-", "cp-5-", "cp-6", "cp-7"), func() {
		t.Helper()
		p.wantMembers(0, "cp-1", "cp-2", "cp-3", "cp-6", "cp-7")
		written()
	}
}

func TestZoneMoveKilledAfterEveryStep(t *testing.T) {
	p, file, verify := zoneMove(t)
	self, err := os.Executable()
	p.must(err)
	kills := 0
	for ; kills < 60; kills++ {
		cmd := exec.Command(self, "apply", "--yes", "-f", file)
		cmd.Env = st.Environ(t, dieAfterStep+"=1")
		if result := st.Spawn(t, cmd).Wait(); result.Code != -1 {
			result.Want(t, 0)
			break
		}
		p.revokeLocks() // or each round would wait for the lease
	}
	// Two machines in and two out of two clusters, and two handovers.
	if least := 2 * (2*3 + 2); kills < least {
		t.Errorf("killed %d times, want at least %d", kills, least)
	}
	verify()
}

func TestZoneMoveRunTwiceAtOnce(t *testing.T) {
	_, file, verify := zoneMove(t)
	args := []string{"apply", "--yes", "-f", file}
	first, second := st.Spawn(t, st.Command(t, args...)), st.Spawn(t, st.Command(t, args...))
	first.Wait().Want(t, 0)
	second.Wait().Want(t, 0)
	verify()
}

func TestNewcomerThatNeverStarts(t *testing.T) {
	p := lax(t, machines(1))
	p.add("cp-2", "b")
	p.add("cp-3", "c")
	verify := p.write()
	file := p.inventoryWith(sandbox.Hooks{}, "cp-1", "cp-2")

	report := p.apply(5, file, "--timeout", "5s")
	want(t, "outcome", report.Outcome, "waiting")
	wantText(t, report.Error, "etcd to be started on cp-2")
	report.Finding(t, "stuck-learner")
	p.wantMembers(1, "cp-1")

	// Once it is unwanted, it gives up the only learner slot.
	report = p.apply(0, p.inventory("cp-1", "cp-3"))
	want(t, "first step", report.Steps[0].Action, "remove")
	p.wantMembers(0, "cp-1", "cp-3")
	verify()
}

func TestLearnerThatCaughtUpAndDiedIsNotPromoted(t *testing.T) {
	p := lax(t, machines(1))
	p.add("cp-2", "b")
	st.StartLearner(t, p.Main(), "cp-2")
	file := p.inventory("cp-1", "cp-2")
	st.Eventually(t, "the learner to catch up", func() error {
		if out := st.Run(t, "plan", "-f", file); !strings.Contains(out.Stdout, "once it") && strings.Contains(out.Stdout, "it has caught up") {
			return nil
		}
		return errors.New("not yet")
	})
	p.Kill("cp-2")

	run := st.Spawn(t, st.Command(t, "apply", "--yes", "-f", file))
	run.WaitForStderr("waiting for cp-2 to answer")
	p.wantMembers(1, "cp-1")
	p.must(p.member("cp-2").Start())
	run.Wait().Want(t, 0)
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestHooksThatFailOrHang(t *testing.T) {
	p := lax(t, machines(1))
	p.add("cp-2", "zone b; $(true)")
	script := func(body string) string {
		path := st.WriteFile(t, filepath.Join(t.TempDir(), "hook"), body)
		return p.inventoryWith(sandbox.Hooks{Start: []string{"sh", path}}, "cp-1", "cp-2")
	}

	wantText(t, p.apply(1, p.inventoryWith(sandbox.Hooks{Start: []string{"./no-such-hook"}}, "cp-1", "cp-2")).Error, "hooks.start", "no-such-hook")
	p.wantMembers(0, "cp-1")

	report := p.apply(1, script(`echo "$QUORATE_CLUSTER|$QUORATE_MACHINE|$QUORATE_ADDRESS|$QUORATE_ZONE|$ETCD_INITIAL_CLUSTER_STATE" >&2; exit 7`))
	wantText(t, report.Error, "start hook", "exit status 7", "main|cp-2|"+p.Machine("cp-2").Address+"|zone b; $(true)|existing")
	want(t, "state", report.Steps[1].State, "failed")

	wantText(t, p.apply(1, script("echo stuck at ssh; sleep 1000"), "--hook-timeout", "3s").Error, "--hook-timeout", "stuck at ssh")
	p.wantMembers(1, "cp-1")
	want(t, "lock keys", len(p.lockKeys(p.Main()).Kvs), 0)
}

func TestRebuiltMachine(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.must(p.member("cp-3").Wipe())
	file := p.inventory("cp-1", "cp-2", "cp-3")

	report := p.apply(0, file)
	want(t, "steps", len(report.Steps), 0)
	p.paste(report.Finding(t, "dead-member").Commands)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}
