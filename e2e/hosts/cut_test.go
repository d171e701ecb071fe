//go:build e2e

package hosts_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// lostConnection matches the error for a session that ends, and for one that is refused.
var lostConnection = regexp.MustCompile(`the\s+connection\s+ended|ssh`)

// needsSSH matches the announcement of a step on a machine.
var needsSSH = regexp.MustCompile(`-> (stop|move aside|start|restart) `)

// runCut runs quorate and cuts these hosts' ssh once it has taken that many steps.
// It restores ssh when the run has ended.
func runCut(t *testing.T, f *rig.Fleet, steps int, hosts []*rig.Host, args ...string) sandboxtest.Result {
	t.Helper()
	result := rig.Interrupt(t, f, steps, func() {
		for _, h := range hosts {
			h.CutSSH(t)
		}
	}, sandboxtest.Quorate(t), args...)
	for _, h := range hosts {
		h.RestoreSSH(t)
	}
	return result
}

// cutAfter is [runCut], and reports whether the run failed for the cut.
func cutAfter(t *testing.T, f *rig.Fleet, steps int, hosts []*rig.Host, args ...string) (failed bool) {
	t.Helper()
	result := runCut(t, f, steps, hosts, args...)
	if result.Code == 0 {
		// A run can be spared a handover or a stop, so its own account says which steps were left.
		if parts := strings.SplitN(result.Stderr, " done\n", steps+1); len(parts) > steps && needsSSH.MatchString(parts[steps]) {
			t.Fatalf("the run did not notice a cut after %d steps: %v", steps, result)
		}
		return false
	}
	if result.Want(t, 1); !lostConnection.MatchString(result.Stderr) {
		t.Errorf("want the connection named as the cause by %v", result)
	}
	return true
}

func plannedActions(t *testing.T, f *rig.Fleet, args ...string) (actions []string) {
	t.Helper()
	for _, step := range run(t, f, 0, append(args, "--dry-run")...).Steps {
		actions = append(actions, step.Action)
	}
	return actions
}

func TestReplaceWithSSHCutBetweenAnyTwoSteps(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.6.17", Settings: lax, Disk: rig.MemoryDisk})
	replace := []string{"replace", "cp-3", "--ssh", "--yes", "-f", f.WriteInventory(t, rig.Inventory{})}
	h, writer := f.Host("cp-3"), f.StartWriter(t, f.Host("cp-1"))
	h.Lead(t)
	actions := plannedActions(t, f, replace...)

	var generations []func() string
	for steps := 1; steps < len(actions); steps++ {
		h.Lead(t)
		old := h.Status(t).Header.MemberId
		generations = append(generations, markData(t, h, rig.EtcdDataDir))

		if cutAfter(t, f, steps, []*rig.Host{h}, replace...) {
			f.Quorate(t, replace...).Want(t, 0)
		}
		wantNewMember(t, f, h, old)
		for _, wantAside := range generations {
			wantAside()
		}
	}
	if len(generations) != 6 {
		t.Errorf("the plan was %q", actions)
	}
	wantWhole(t, f, writer)
}

func TestRestartWithSSHCutBetweenAnyTwoSteps(t *testing.T) {
	f := startFleet(t, rig.FleetOptions{Etcd: "etcd-3.7.4", Settings: steadyLeader})
	restart := []string{"restart", "cp-1", "cp-2", "--ssh", "--yes", briefHold, "-f", f.WriteInventory(t, rig.Inventory{})}
	leader, follower, writer := f.Host("cp-1"), f.Host("cp-2"), f.StartWriter(t)
	leader.Lead(t)
	actions, wantRestarts := plannedActions(t, f, restart...), watchRestarts(t, f)
	if want := []string{"restart", "wait", "move-leader", "restart", "wait"}; !slices.Equal(actions, want) {
		t.Fatalf("the plan is %q, want %q", actions, want)
	}

	for steps := 1; steps < len(actions); steps++ {
		leader.Lead(t)
		order := []string{"cp-2", "cp-1"}
		if cutAfter(t, f, steps, []*rig.Host{leader, follower}, restart...) {
			if f.Leader(t) != leader { // A handover needs no ssh.
				slices.Reverse(order)
			}
			f.Quorate(t, restart...).Want(t, 0)
		}
		wantRestarts(order...)
	}

	// Within a step, too: etcd has ended, and its unit waits to be let go.
	leader.Lead(t)
	follower.WriteFile(t, "/etc/systemd/system/etcd.service.d/linger.conf",
		"[Service]\nExecStopPost=/bin/sh -c 'echo lingering; until [ -e /run/go ]; do sleep 0.1; done'\n")
	follower.Do(t, "systemctl daemon-reload")
	cut := f.StartQuorate(t, restart...)
	follower.WaitJournal(t, "etcd", "lingering")
	follower.CutSSH(t)
	follower.Do(t, "touch /run/go")
	cut.Wait().Want(t, 1)
	wantRestarts("cp-2")
	follower.RestoreSSH(t)
	f.Quorate(t, restart...).Want(t, 0)
	wantRestarts("cp-2", "cp-1")
	wantWhole(t, f, writer)
}
