package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// killedAt runs quorate until it has taken that many steps, and kills it. It reports
// whether the run lasted so long.
func (p plane) killedAt(steps int, args ...string) bool {
	p.t.Helper()
	self, err := os.Executable()
	p.must(err)
	cmd := exec.Command(self, args...)
	cmd.Env = st.Environ(p.t, dieAfterStep+"="+strconv.Itoa(steps))
	result := st.Spawn(p.t, cmd).Wait()
	if result.Code != -1 {
		result.Want(p.t, 0)
		return false
	}
	p.revokeLocks() // or the next run would wait for the lease
	return true
}

// databasesAside returns the databases that have been moved out of a member's data directory.
func databasesAside(t *testing.T, m *sandbox.Member) []string {
	t.Helper()
	var found []string
	st.Check(t, filepath.WalkDir(filepath.Dir(m.DataDir), func(path string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(path, "/member/snap/db") && path != filepath.Join(m.DataDir, "member/snap/db") {
			found = append(found, path)
		}
		return err
	}))
	return found
}

func TestReplaceAfterALostDisk(t *testing.T) {
	p := strict(t, sandbox.Options{Clusters: twoClusters})
	p.lead("cp-1")
	verify, file := p.write(), p.inventory("cp-1", "cp-2", "cp-3")
	lost, kept := p.member("cp-3"), p.Cluster("events").Member("cp-3")
	lostID, keptID := lost.ID(), kept.ID()
	p.must(lost.Wipe())

	refusal := st.RunJSON(t, 3, "replace", "cp-2", "--yes", "-f", file).Finding(t, "would-lose-quorum")
	wantText(t, refusal.Message, "cp-2")
	st.RunJSON(t, 3, "restart", "cp-3", "--yes", "-f", file).Finding(t, "wrong-data")
	want(t, "hooks run", len(p.HookCalls()), 0)

	remedy := st.RunJSON(t, 2, "status", "-f", file).Finding(t, "dead-member").Commands
	wantText(t, remedy[0], "replace cp-3 --cluster main")
	p.paste(remedy)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	want(t, "the member is new", lost.ID() != lostID, true)
	want(t, "the other cluster's member", kept.ID(), keptID)
	verify()
}

func TestReplaceACorruptMember(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	file, m := p.inventory("cp-1", "cp-2", "cp-3"), p.member("cp-3")
	_, err := p.client(p.Main()).Put(p.ctx(), "key", "the-true-value")
	p.must(err)
	st.Eventually(t, "the value to reach cp-3", func() error {
		if reply, err := m.Client().Get(p.ctx(), "key"); err != nil || reply.Count == 0 {
			return errors.Join(err, errors.New("it is not there"))
		}
		return nil
	})
	m.Stop()
	db := filepath.Join(m.DataDir, "member/snap/db")
	st.WriteFile(t, db, strings.ReplaceAll(st.ReadFile(t, db), "the-true-value", "the-TRUE-value"))
	p.must(m.Restart(p.ctx()))
	p.raise(pb.AlarmType_CORRUPT, m.ID())

	st.RunJSON(t, 3, "replace", "cp-2", "--yes", "-f", file).Finding(t, "alarm-corrupt")
	p.paste(st.RunJSON(t, 2, "status", "-f", file).Finding(t, "alarm-corrupt").Commands)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	st.Run(t, "check", "data", "-f", file).Want(t, 0)
	_, err = m.Client().Put(p.ctx(), "after", "the alarm")
	p.must(err)

	aside := databasesAside(t, m)
	want(t, "databases moved aside", len(aside), 1)
	want(t, "it is the corrupt one", strings.Contains(st.ReadFile(t, aside[0]), "the-TRUE-value"), true)
}

func TestReplaceAMemberThatStartedItsOwnCluster(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	verify, file, m := p.write(), p.inventory("cp-1", "cp-2", "cp-3"), p.member("cp-3")
	verify() // or the load would write to the other cluster too
	p.must(m.Wipe())
	m.InitialCluster, m.InitialClusterState = "", "new"
	p.must(m.Restart(p.ctx()))

	remedy := st.RunJSON(t, 2, "status", "-f", file).Finding(t, "foreign-cluster").Commands
	wantText(t, remedy[0], "replace cp-3")
	p.paste(remedy)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	want(t, "databases moved aside", len(databasesAside(t, m)), 1)
	st.Run(t, "check", "data", "-f", file).Want(t, 0)
}

// The member that created the cluster gets the same IDs when it does so again.
func TestReplaceAFounderThatStartedAgain(t *testing.T) {
	p := lax(t, machines(1))
	for _, name := range []string{"cp-2", "cp-3"} {
		p.add(name, "")
		p.must(p.Main().AddVoter(p.ctx(), name))
	}
	p.lead("cp-2")
	_, err := p.member("cp-2").Client().Put(p.ctx(), "key", "value")
	p.must(err)
	file, m := p.inventory("cp-1", "cp-2", "cp-3"), p.member("cp-1")
	p.must(m.Wipe())
	m.ListenPeerURLs = "https://" + m.Machine.Address + ":0" // a heartbeat of the old leader would end it
	p.must(m.Restart(p.ctx()))
	m.ListenPeerURLs = ""

	st.Run(t, "replace", "cp-1", "--yes", "-f", file).Want(t, 0)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	reply, err := m.Client().Get(p.ctx(), "key")
	p.must(err)
	want(t, "keys on cp-1", reply.Count, 1)
}

// Each round begins a replacement of the leader, kills it one step later than the
// last, and has a second run finish it.
func TestReplaceKilledBetweenAnyTwoSteps(t *testing.T) {
	p := lax(t, steady(machines(3)))
	verify, m := p.write(), p.member("cp-3")
	args := []string{"replace", "cp-3", "--yes", "-f", p.inventory("cp-1", "cp-2", "cp-3")}
	p.lead("cp-3")
	steps := st.RunJSON(t, 0, append(slices.Clone(args), "--dry-run")...).Steps
	var actions []string
	for _, step := range steps {
		actions = append(actions, step.Action)
	}
	want(t, "plan", actions, []string{"move-leader", "remove", "stop", "move-aside", "add-learner", "start", "promote"})

	for i := 1; i < len(steps); i++ {
		p.lead("cp-3")
		old := m.ID()
		want(t, "killed after "+actions[i-1], p.killedAt(i, args...), true)
		st.Run(t, args...).Want(t, 0)
		p.wantMembers(0, "cp-1", "cp-2", "cp-3")
		want(t, "the member is new", m.ID() != old, true)
		want(t, "databases moved aside", len(databasesAside(t, m)), i)
	}
	verify()
}
