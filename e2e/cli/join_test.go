package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// join is the command that a new machine would run.
func (p plane) join(machine string, more ...string) []string {
	m := p.member(machine)
	return append(p.direct("join", "--yes", "--name", machine, "--peer-url", m.PeerURL, "--client-url", m.ClientURL, "--data-dir", m.DataDir), more...)
}

func TestJoin(t *testing.T) {
	p := lax(t, machines(2))
	p.add("cp-3", "c")
	m := p.member("cp-3")

	first := st.Run(t, p.join("cp-3", "--no-wait")...).Want(t, 0).Stdout
	want(t, "settings", first, "ETCD_NAME=cp-3\n"+
		"ETCD_INITIAL_CLUSTER=cp-1="+p.member("cp-1").PeerURL+",cp-2="+p.member("cp-2").PeerURL+",cp-3="+m.PeerURL+"\n"+
		"ETCD_INITIAL_CLUSTER_STATE=existing\nETCD_INITIAL_ADVERTISE_PEER_URLS="+m.PeerURL+"\n"+
		"ETCD_ADVERTISE_CLIENT_URLS="+m.ClientURL+"\nETCD_DATA_DIR="+m.DataDir+"\n")

	// After a failed try the nameless entry is reused.
	want(t, "settings of a second try", st.Run(t, p.join("cp-3", "--no-wait")...).Want(t, 0).Stdout, first)
	st.Run(t, p.join("cp-3", "--no-wait", "--format", "flags")...).Want(t, 0, "--name=cp-3 --initial-cluster=")
	st.Run(t, p.join("cp-3", "--no-wait", "--format", "yaml")...).Want(t, 0, "initial-cluster-state: \"existing\"\n")
	p.wantMembers(1, "cp-1", "cp-2")

	file := filepath.Join(t.TempDir(), "etcd.env")
	run := st.Spawn(t, st.Command(t, p.join("cp-3", "--write", file)...))
	run.WaitForStderr("waiting for etcd to be started")
	want(t, "lock keys while it waits", len(p.lockKeys(p.Main()).Kvs), 0)
	want(t, "file", st.ReadFile(t, file), first)
	p.must(m.Join(p.ctx(), strings.Fields(first)[:5]))
	run.Wait().Want(t, 0).WantStderr(t, "promote cp-3")
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")

	// At every later boot it has nothing to do, whether or not etcd is up yet.
	st.Run(t, p.join("cp-3")...).Want(t, 0).WantStderr(t, "Nothing to do")
	p.lead("cp-1")
	m.Kill()
	st.Run(t, p.join("cp-3")...).Want(t, 0, "ETCD_NAME=cp-3")

	st.Run(t, p.direct("remove", "cp-3", "--yes")...).Want(t, 0)
	st.Run(t, p.join("cp-3")...).Want(t, 3).WantStderr(t, m.ID().String(), "was removed")
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestJoinEditsAnExistingFile(t *testing.T) {
	p := lax(t, machines(1))
	p.add("cp-2", "b")
	const old = "# ours\nETCD_NAME=\"default\"\nETCD_KEY_FILE=/etc/etcd/server.key\n"
	dir := t.TempDir()
	file, link := st.WriteFile(t, filepath.Join(dir, "etcd.env"), old), filepath.Join(dir, "link")
	p.must(os.Chmod(file, 0o640))
	p.must(os.Symlink(file, link))

	st.Run(t, p.join("cp-2", "--no-wait", "--write", link, "--format", "yaml")...).Want(t, 1).WantStderr(t, "was not changed", "--format")
	st.Run(t, p.join("cp-2", "--no-wait", "--write", dir)...).Want(t, 1).WantStderr(t, "not a settings file")
	p.wantMembers(0, "cp-1")

	st.Run(t, p.join("cp-2", "--no-wait", "--write", link)...).Want(t, 0, "is kept in")
	st.Run(t, p.join("cp-2", "--no-wait", "--write", link)...).Want(t, 0)
	printed := st.Run(t, p.join("cp-2", "--no-wait")...).Want(t, 0).Stdout
	want(t, "file", st.ReadFile(t, file), "# ours\n"+strings.Replace(printed, "\n", "\nETCD_KEY_FILE=/etc/etcd/server.key\n", 1))
	copies, _ := filepath.Glob(file + ".before-join-*")
	want(t, "copies", len(copies), 1)
	want(t, "copy", st.ReadFile(t, copies[0]), old)
	for _, path := range []string{file, copies[0]} {
		info, err := os.Stat(path)
		p.must(err)
		want(t, "mode of "+path, info.Mode(), 0o640)
	}
}

func TestJoinAfterALostDisk(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.must(p.member("cp-3").Wipe())

	p.paste(st.RunJSON(t, 3, p.join("cp-3")...).Finding(t, "dead-member").Commands)
	// Within one second etcd gives the same URL the same ID, which it has just
	// banned. Several rounds make sure that some of them fall within one.
	for range 4 {
		st.Run(t, p.join("cp-3", "--no-wait")...).Want(t, 0)
		st.Run(t, p.direct("remove", p.member("cp-3").PeerURL, "--yes")...).Want(t, 0)
	}
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestJoinsTakeTurns(t *testing.T) {
	p := lax(t, machines(1))
	for _, name := range []string{"cp-2", "cp-3", "cp-4"} {
		p.add(name, "a")
	}
	st.Run(t, p.join("cp-2", "--no-wait")...).Want(t, 0)

	// With no inventory, a learner that has not started may be a neighbour's.
	run := st.Spawn(t, st.Command(t, p.join("cp-3", "--no-wait")...))
	run.WaitForStderr("to be promoted")
	run.Signal(os.Interrupt)
	run.Wait().Want(t, 5)

	// An inventory can say that it is unwanted.
	report := st.RunJSON(t, 0, "join", "--yes", "--no-wait", "--name", "cp-4", "-f", p.inventory("cp-1", "cp-4"))
	want(t, "steps", []string{report.Steps[0].Action, report.Steps[1].Action}, []string{"remove", "add-learner"})
	p.wantMembers(1, "cp-1")
}
