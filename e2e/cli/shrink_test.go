package cli_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestShrinkWithTheLeaderLeaving(t *testing.T) {
	for name, tc := range map[string]struct {
		size             int
		leader           string
		inventory, stays []string
		steps            []string
	}{
		"5 to 3": {5, "cp-4", []string{"cp-1", "cp-2", "cp-3", "cp-4-", "cp-5-"}, []string{"cp-1", "cp-2", "cp-3"},
			[]string{"remove cp-5", "stop cp-5", "move-leader cp-1", "remove cp-4", "stop cp-4"}},
		"3 to 1": {3, "cp-2", []string{"cp-1"}, []string{"cp-1"}, []string{"remove cp-3", "move-leader cp-1", "remove cp-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := strict(t, steady(machines(tc.size)))
			p.lead(tc.leader)
			before, err := p.Main().Term(p.ctx())
			p.must(err)
			verify := p.write()

			report := p.apply(0, p.inventory(tc.inventory...))

			want(t, "steps", report.Done(), tc.steps)
			p.wantMembers(0, tc.stays...)
			verify()
			// Removing a leader also costs one term, but nobody knows who will win it.
			after, err := p.Main().Term(p.ctx())
			p.must(err)
			leader, err := p.Main().Leader(p.ctx())
			p.must(err)
			want(t, "terms begun", after-before, 1)
			want(t, "leader", leader.Machine.Name, "cp-1")
			want(t, "lock keys", len(p.lockKeys(p.Main()).Kvs), 0)
		})
	}
}

func TestRemovedMemberExitsCleanly(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	// With no stop hook, the leaver's address is still probed while it shuts down.
	p.apply(0, p.inventoryWith(sandbox.Hooks{}, "cp-1", "cp-2-", "cp-3-"))
	for _, name := range []string{"cp-2", "cp-3"} {
		p.must(p.member(name).WaitExit(p.ctx()))
		wantNoPanic(t, p.member(name).LogFile)
	}
}

func TestStaleMembersLeaveEveryCluster(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(5), Clusters: twoClusters})
	p.lead("cp-1")
	p.Kill("cp-4", "cp-5")
	p.must(p.Main().Remove(p.ctx(), p.member("cp-5").ID())) // gone from main, still in events
	file := p.inventory("cp-1", "cp-2", "cp-3")

	status := st.RunJSON(t, 2, "status", "-f", file)
	want(t, "orphan", status.Finding(t, "orphan-member").Member, p.member("cp-4").ID().String())
	wantText(t, status.Finding(t, "clusters-disagree").Message, "events-cp-5")
	want(t, "events", status.Clusters[1].ReportedTally, st.ReportedTally{Voters: 5, HealthyVoters: 3})
	st.Run(t, "plan", "-f", file).Want(t, 0, "Plan: 3 steps")
	st.Run(t, "plan", "-f", file, "--detailed-exitcode").Want(t, 2)
	st.Run(t, "apply", "-f", file, "--dry-run").Want(t, 0, "events-cp-5")
	st.Run(t, "apply", "-f", file).Want(t, 1).WantStderr(t, "no terminal", "--yes")
	want(t, "revision after commands that only read", p.lockKeys(p.Main()).Header.Revision, 1)

	report := p.apply(0, file)
	want(t, "steps", report.Done(), []string{"remove cp-4", "remove events-cp-4", "remove events-cp-5"})
	want(t, "clusters reported", len(report.Clusters), 2)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	st.Run(t, "status", "-f", file).Want(t, 0, "1 more can fail")
	wantNoFindings(t, "status", "-f", file)
	st.Run(t, "plan", "-f", file, "--detailed-exitcode").Want(t, 0, "Nothing to do")
}

func TestRepairsGoAheadWhereThereIsQuorum(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(4), Clusters: twoClusters})
	p.lead("cp-1")
	p.Kill("cp-4")
	p.Cluster("events").Member("cp-2").Kill()

	report := p.apply(4, p.inventory("cp-1", "cp-2", "cp-3-"), briefProbes)

	want(t, "steps", report.Done(), []string{"remove cp-4"}) // and not the live cp-3
	want(t, "cluster without quorum", report.Finding(t, "no-quorum").Cluster, "events")
}

func TestWrongInventoryIsRefused(t *testing.T) {
	p := lax(t, machines(3))
	p.add("other-1", "a")
	report := p.apply(3, p.inventory("other-1"), p.Main().ConnectionFlags()...)
	wantText(t, report.Finding(t, "inventory-mismatch").Remedy, "--replace-all")
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}

func TestFrozenMemberIsNotCountedOn(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.must(p.member("cp-3").Freeze())

	report := st.RunJSON(t, 3, p.direct("remove", "cp-2", "--yes", briefProbes)...)

	refusal := report.Finding(t, "would-lose-quorum")
	wantText(t, refusal.Message, "removing cp-2", "cp-3 is down")
	want(t, "steps", len(report.Steps), 0)
	want(t, "revision", p.lockKeys(p.Main()).Header.Revision, 1)
	p.paste([]string{refusal.Commands[0] + " " + briefProbes})
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestLeavingMachineWithoutAMember(t *testing.T) {
	p := lax(t, machines(2))
	p.add("cp-3", "c")
	file := p.inventory("cp-1", "cp-2", "cp-3-")
	for range 2 {
		want(t, "steps", p.apply(0, file).Done(), []string{"stop cp-3"})
	}
	want(t, "hook calls", len(p.HookCalls()), 2)
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestRemoveByEveryKindOfName(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(5), Clusters: twoClusters})
	p.lead("cp-1")
	file := p.inventory("cp-1", "cp-2", "cp-3", "cp-4", "cp-5")
	remove := func(code int, args ...string) st.Report {
		return st.RunJSON(t, code, append([]string{"remove", "--yes", "-f", file}, args...)...)
	}

	wantText(t, remove(1, "cp-9").Error, `"cp-9"`)
	want(t, "steps beside an unknown name", len(remove(1, "cp-5", "cp-9").Steps), 0)
	remove(0, "cp-9", "--ignore-not-found")
	remove(1, "cp-5", "--cluster", "nope")
	remove(3, "cp-5", "--min-tolerance", "2").Finding(t, "min-tolerance")

	// Nearly every ID is above 2^53, where a JSON number would be rounded.
	id := p.member("cp-5").ID().String()
	report := remove(0, id)
	want(t, "removed ID", report.Steps[0].Member, id)
	want(t, "steps", report.Done(), []string{"remove cp-5", "remove events-cp-5"})
	remove(0, p.Cluster("events").Member("cp-4").PeerURL)
	remove(0, "EVENTS-CP-3")
	want(t, "steps for a machine that is out already", len(remove(0, "cp-3").Steps), 0)
	remove(3, "cp-1", "cp-2").Finding(t, "last-voter")
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestLeave(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-3")
	leave := func(machine string) st.Result {
		// As on the machine itself: its own settings, and only its own endpoint.
		m := p.member(machine)
		cmd := st.Command(t, "leave", "--yes")
		cmd.Env = append(cmd.Env, "ETCD_NAME="+m.Name, "ETCD_INITIAL_ADVERTISE_PEER_URLS="+m.PeerURL, "ETCDCTL_ENDPOINTS="+m.ClientURL)
		cmd.Env = append(cmd.Env, p.ClientCert.ClientEnv()...)
		return st.Spawn(t, cmd).Wait()
	}
	leave("cp-3").Want(t, 0).WantStderr(t, "move the leadership", "remove cp-3")
	leave("cp-2").Want(t, 0).WantStderr(t, "remove cp-2")
	revision := p.lockKeys(p.Main()).Header.Revision
	leave("cp-1").Want(t, 0, "only member")
	want(t, "revision", p.lockKeys(p.Main()).Header.Revision, revision)
	p.wantMembers(0, "cp-1")
}
