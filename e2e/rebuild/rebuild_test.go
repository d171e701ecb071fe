package rebuild_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var twoClusters = []sandbox.ClusterSpec{{Name: "main"}, {Name: "events", MemberName: "events-{name}"}}

// rebuilt is the promised part of the JSON.
type rebuilt struct {
	st.Report
	Result struct {
		Clusters []struct {
			Name, Source, Basis, Why string
			Kept                     bool
			Machines                 []struct{ LastIndex int }
			Recovered                struct{ Revision int64 }
		}
		MovedAside []struct{ Cluster, Machine, Path string }
		Hashes     []struct{ Hash uint32 }
	}
}

func TestTheNewestDataWinsInEveryCluster(t *testing.T) {
	s := start(t, sandbox.Options{Clusters: twoClusters})
	s.refused("quorum-holds", s.inventory)
	s.Kill("cp-1")
	s.write()
	s.refused("quorum-holds", s.inventory)
	s.crash("cp-3", "cp-2")
	s.wipe("cp-3")
	// The only member that runs is the one that is behind.
	for _, c := range s.Clusters {
		s.must(c.Member("cp-1").Start())
	}

	before := s.dataDirs()
	s.rebuild("--dry-run").Want(t, 0, "cp-2 has the newest data", "THE SOURCE", "Nothing was changed")
	s.rebuild().Want(t, 1).WantStderr(t, "Pass --yes")
	want(t, "data directories", s.dataDirs(), before)
	want(t, "hooks that were run", s.HookCalls(), "[]")

	var report rebuilt
	s.rebuild("--yes", "-o", "json").Want(t, 0).JSON(t, &report)
	s.wantWhole(all...)
	for _, c := range report.Result.Clusters {
		want(t, "the source of "+c.Name, c.Source+" "+c.Basis, "cp-2 newest-log")
		want(t, "cp-1 was behind", c.Machines[0].LastIndex < c.Machines[1].LastIndex, true)
		want(t, "the revision was raised", c.Recovered.Revision > 1e9, true)
	}
	want(t, "clusters, hashes and directories", []int{len(report.Clusters), len(report.Result.Hashes), len(report.Result.MovedAside)}, "[2 6 4]")
	for _, moved := range report.Result.MovedAside {
		st.Run(t, "inspect", moved.Path).Want(t, 0, moved.Machine)
	}
	s.refused("quorum-holds", s.inventory)
	st.Run(t, "status", "-f", s.inventory).Want(t, 0)
	st.Run(t, "history", "-o", "json", "-f", s.inventory).Want(t, 0, "made from cluster "+s.Main().ID.String())
}

func TestAClusterWithQuorumIsLeftAlone(t *testing.T) {
	s := start(t, sandbox.Options{Clusters: twoClusters})
	events := s.Clusters[1]
	s.must(events.Member("cp-1").Wipe())
	s.must(events.Member("cp-3").Wipe())
	s.writers[1].Stop()
	s.refused("quorum-holds", s.inventory, "--cluster", "main")

	s.rebuild("--yes").Want(t, 0, "main has quorum, and is left alone")
	for _, call := range s.HookCalls() {
		want(t, "the cluster of a hook", call.Cluster, "events")
	}
	st.WantVoters(t, s.ControlPlane, all...)
	for _, w := range s.writers {
		s.must(w.Verify(s.ctx()))
	}
}

func TestMachinesThatAreGone(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.crash("cp-2", "cp-3")
	// cp-1 runs, and this inventory gives no way to stop it.
	s.refused("not-gone", s.list(sandbox.Inventory{Present: []string{"cp-2", "cp-3"}}), "--gone", "cp-1")
	s.Kill("cp-1")

	st.AddMachine(t, s.ControlPlane, "cp-4", "d")
	inventory := s.list(sandbox.Inventory{Present: []string{"cp-2", "cp-4"}, PinIDs: true})
	refusal := s.refused("machine-unreached", inventory, "--gone", "cp-1")
	want(t, "the remedy names cp-3", strings.Contains(refusal.Remedy, "--gone cp-3"), true)
	s.refused("not-gone", inventory, "--gone", "cp-1,cp-2,cp-3")
	st.Run(t, "rebuild", "--yes", "-f", inventory, "--gone", "cp-1,cp-3,cp-9").Want(t, 1).WantStderr(t, "cp-9 names no machine")

	st.Run(t, "rebuild", "--yes", "-f", inventory, "--gone", "cp-1", "--gone", "cp-3").Want(t, 0, "are a majority of the old main", "pins the old ID")
	s.wantWhole("cp-2", "cp-4")
}

func TestTheNewestDataIsOnAMachineThatLeaves(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.Kill("cp-1")
	s.write()
	s.crash("cp-2", "cp-3")
	s.wipe("cp-3")
	inventory := s.list(sandbox.Inventory{Present: []string{"cp-1", "cp-3"}, Leaving: []string{"cp-2"}})
	st.Run(t, "rebuild", "--yes", "-f", inventory).Want(t, 0, "cp-2 has the newest data")
	s.wantWhole("cp-1", "cp-3")
}

func TestWithAuthentication(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.must(s.Main().EnableAuth(s.ctx(), "operator", "a secret"))
	s.write()
	s.crash("cp-1", "cp-3")
	s.rebuild("--yes", "--user", "operator:a secret").Want(t, 0)
	s.wantWhole(all...)
}

func TestTwoRunsAtOnce(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	s.crash(all...)
	old := s.oldData()
	other := st.Spawn(t, st.Command(t, "rebuild", "--yes", "-f", s.inventory))
	s.rebuild("--yes")
	other.Wait()
	// Either may have stopped the other, at any point.
	if last := s.rebuild("--yes"); last.Code != 0 {
		last.Want(t, 3, "still has quorum")
	}
	s.wantWhole(all...)
	want(t, "the old data", s.oldData(), old)
}

// Two members that lose their disks and start again make an empty cluster, under the
// old IDs. Its log soon has a higher term and index than the real one.
func TestALongerLogOfAnotherHistoryDoesNotWin(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.crash(all...)
	s.wipe("cp-1", "cp-3")
	impostors := []*sandbox.Member{s.Main().Member("cp-1"), s.Main().Member("cp-3")}
	for _, m := range impostors {
		s.must(m.Start())
	}
	s.must(impostors[0].WaitReady(s.ctx()))
	for i := range 500 {
		if i%100 == 0 {
			s.must(s.Main().MoveLeaderTo(s.ctx(), impostors[i/100%2].Machine.Name))
		}
		st.Eventually(t, "a write through two of three members", func() error {
			_, err := impostors[0].Client().Put(s.ctx(), "impostor", "")
			return err
		})
	}
	s.refused("quorum-holds", s.inventory)
	s.Kill(all...)

	s.refused("unclear-source", s.inventory)
	s.rebuild("--yes", "--from", "cp-2").Want(t, 0, "may hold writes that the new main will not have")
	s.wantWhole(all...)
}

func TestDamagedDataThatMayBeNewer(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.Kill("cp-1")
	s.write()
	s.crash(all...)
	s.wipe("cp-3")
	s.must(os.Truncate(filepath.Join(s.Main().Member("cp-2").DataDir, "member/snap/db"), 100))

	refusal := s.refused("unclear-source", s.inventory)
	want(t, "the remedy names cp-1", strings.Contains(refusal.Remedy, "--from cp-1"), true)
	s.refused("no-data", s.inventory, "--from", "cp-2")
	s.rebuild("--yes", "--from", "cp-1").Want(t, 0, "damaged")
	s.wantEqual(all...)
}

// An etcd that finds nobody to join exits, and leaves a database without a log.
func TestAFailedJoinLeavesNoData(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.crash(all...)
	s.wipe("cp-3")
	m := s.Main().Member("cp-3")
	m.InitialClusterState = "existing"
	s.must(m.Start())
	s.must(m.WaitExit(s.ctx()))
	_, err := os.Stat(filepath.Join(m.DataDir, "member/snap/db"))
	s.must(err)

	s.rebuild("--yes").Want(t, 0, "no data")
	s.wantWhole(all...)
}

func TestFromBackups(t *testing.T) {
	s := start(t, sandbox.Options{Clusters: twoClusters})
	s.crash()
	identity, err := age.GenerateX25519Identity()
	s.must(err)
	dir := t.TempDir()
	key, store, file := st.WriteFile(t, filepath.Join(dir, "key.txt"), identity.String()), filepath.Join(dir, "store"), filepath.Join(dir, "main.db")
	st.Run(t, "backup", "save", store, "--encrypt-to", identity.Recipient().String(), "-f", s.inventory).Want(t, 0)
	st.Run(t, "snapshot", file, "--cluster", "main", "-f", s.inventory).Want(t, 0)
	s.refused("quorum-holds", s.inventory, "--snapshot", store, "--identity", key, "--over-data")

	s.Kill(all...)
	s.refused("data-survives", s.inventory, "--snapshot", store, "--identity", key)
	s.wipe(all...)
	s.refused("no-data", s.inventory)
	s.rebuild("--yes", "--snapshot", store).Want(t, 1).WantStderr(t, "--identity")
	s.rebuild("--yes", "--snapshot", file).Want(t, 1).WantStderr(t, "Pass --cluster")
	want(t, "hooks that were run", s.HookCalls(), "[]")

	s.rebuild("--yes", "--snapshot", store, "--identity", key).Want(t, 0, "from the snapshot")
	s.wantWhole(all...)

	// Going back on purpose must not take the revision back too.
	reply, err := s.Main().Member("cp-1").Client().Put(s.ctx(), "later", "")
	s.must(err)
	for _, m := range s.Main().Seats() {
		m.Stop()
	}
	s.rebuild("--yes", "--snapshot", file, "--cluster", "main", "--over-data").Want(t, 0)
	s.wantWhole(all...)
	later, err := s.Main().Member("cp-1").Client().Get(s.ctx(), "later")
	s.must(err)
	want(t, "the later key, and a higher revision", []any{later.Count, later.Header.Revision > reply.Header.Revision+1e8}, "[0 true]")
}

func TestBadInput(t *testing.T) {
	s := start(t, sandbox.Options{})
	s.crash(all...)
	before := s.dataDirs()
	for args, message := range map[string]string{
		"--gone=":                     "--gone is empty",
		"--from cp-9":                 "cp-9 names no machine",
		"--from cp-1 --snapshot a.db": "Pass only one",
		"--over-data":                 "need --snapshot",
		"--snapshot /no/such/file":    "/no/such/file",
		"--cluster other":             `no cluster "other"`,
		"--bump-revision 0":           "must be at least 1",
		"cp-1":                        "takes no arguments",
	} {
		s.rebuild(append(strings.Fields(args), "--yes")...).Want(t, 1).WantStderr(t, message)
	}
	want(t, "data directories", s.dataDirs(), before)
	s.refused("hooks-may-wipe", st.WriteFile(t, s.inventory, st.Edited(t, s.inventory, "keepsData: true", "keepsData: false")))
}
