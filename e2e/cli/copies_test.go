package cli_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// These tests are of members that do not hold one copy of the data (rule 19).

// putAndSave writes n keys, and saves a snapshot with etcd's own client.
func (p plane) putAndSave(n int) string {
	p.t.Helper()
	client := p.client(p.Main())
	for i := range n {
		_, err := client.Put(p.ctx(), fmt.Sprint("key-", n, "-", i), "value")
		p.must(err)
	}
	stream, err := client.Snapshot(p.ctx())
	p.must(err)
	defer stream.Close()
	data, err := io.ReadAll(stream)
	p.must(err)
	path := filepath.Join(p.t.TempDir(), "snapshot.db")
	p.must(os.WriteFile(path, data, 0o600))
	return path
}

// restore does what etcdutl snapshot restore does, and starts the member.
func (p plane) restore(m *sandbox.Member, config snapshot.RestoreConfig) {
	p.t.Helper()
	p.must(m.Wipe())
	config.OutputDataDir, config.InitialClusterToken = m.DataDir, "etcd-cluster"
	p.must(snapshot.NewV3(zap.NewNop()).Restore(config))
	p.must(m.Start())
}

func TestMemberRestoredFromAnEarlierSnapshot(t *testing.T) {
	p := lax(t, machines(3))
	earlier, later := p.putAndSave(6), p.putAndSave(50)
	p.Kill("cp-1", "cp-2", "cp-3")
	for name, path := range map[string]string{"cp-1": earlier, "cp-2": later, "cp-3": later} {
		m := p.member(name)
		p.restore(m, snapshot.RestoreConfig{SnapshotPath: path, Name: name, PeerURLs: []string{m.PeerURL}, InitialCluster: m.InitialCluster})
	}
	for _, m := range p.Main().Seats() {
		p.must(m.WaitReady(p.ctx()))
	}
	file, saved := p.inventory("cp-1", "cp-2", "cp-3"), t.TempDir()

	finding := st.RunJSON(t, 2, "status", "-f", file).Finding(t, "data-differs")
	want(t, "member", finding.Member, p.member("cp-1").ID().String())
	wantText(t, finding.Message, "cp-1 is at revision 7", "cp-2 is at revision 57")
	st.RunJSON(t, 3, "snapshot", filepath.Join(saved, "x.db"), "-f", file).Finding(t, "data-differs")
	wantEmptyDir(t, saved)

	// Later writes do not hide it.
	p.putAndSave(3)
	st.RunJSON(t, 3, "remove", "cp-2", "cp-3", "--yes", "-f", file).Finding(t, "data-differs")
	p.apply(3, p.inventory("cp-1", "cp-2-", "cp-3-")).Finding(t, "data-differs")
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")

	p.paste(finding.Commands)
	st.Run(t, "status", "-f", file).Want(t, 0)
	reply, err := p.member("cp-1").Client().Get(p.ctx(), "key-50-49")
	p.must(err)
	want(t, "keys", reply.Count, 1)
}

func TestNoFalseAlarmUnderWrites(t *testing.T) {
	p := lax(t, machines(3))
	w := p.Main().StartWriter(t.Context(), sandbox.WriterOptions{Writers: 4})
	p.must(w.WaitForWrites(p.ctx(), 20))
	for range 10 {
		wantNoFindings(t, p.direct("status")...)
	}
	p.must(w.Verify(p.ctx()))
}

func TestOneSnapshotRestoredAsThreeClusters(t *testing.T) {
	p := lax(t, machines(3))
	path := p.putAndSave(1)
	p.Kill("cp-1", "cp-2", "cp-3")
	for _, m := range p.Main().Seats() {
		// etcdutl's defaults, but for a port that no real etcd has.
		const peerURL = "http://localhost:12377"
		p.restore(m, snapshot.RestoreConfig{SnapshotPath: path, Name: "default", PeerURLs: []string{peerURL}, InitialCluster: "default=" + peerURL})
		p.must(m.WaitReady(p.ctx()))
	}
	file := p.inventory("cp-1", "cp-2", "cp-3")
	wantText(t, st.RunJSON(t, 2, "status", "-f", file).Finding(t, "split-cluster").Message, "as cp-1", "as cp-2", "as cp-3")
	for _, command := range []string{
		"check destroy cp-2 cp-3", "check stop cp-2", "remove cp-2 --yes", "leave --name cp-1 --yes", "apply --yes", "snapshot " + filepath.Join(t.TempDir(), "x.db"),
	} {
		st.RunJSON(t, 3, append(strings.Fields(command), "-f", file)...).Finding(t, "split-cluster")
	}
}

func TestMemberThatStartedAfreshIsNotTheCluster(t *testing.T) {
	p := lax(t, sandbox.Options{Plain: true})
	p.needAddresses()
	p.lead("cp-2")
	p.putAndSave(1)
	file, saved := p.inventory("cp-1", "cp-2", "cp-3"), t.TempDir()
	st.WriteFile(t, file, st.Edited(t, file, ", '"+p.member("cp-2").ClientURL+"', '"+p.member("cp-3").ClientURL+"'", ""))
	save := []string{"snapshot", filepath.Join(saved, "x.db"), "-f", file, briefProbes}
	wiped := p.member("cp-1")
	p.must(wiped.Wipe())
	wiped.InitialCluster = ""
	p.must(wiped.Restart(p.ctx()))
	st.RunJSON(t, 3, save...).Finding(t, "foreign-cluster")

	p.Kill("cp-2", "cp-3")
	st.RunJSON(t, 3, save...).Finding(t, "empty-cluster")
	wantEmptyDir(t, saved)

	// Restarted without quorum, the last copy shows only at its peer port.
	p.must(p.member("cp-2").Start())
	st.Eventually(t, "the refusal", func() error {
		if out := st.Run(t, "check", "destroy", "cp-2", "-f", file, briefProbes); out.Code != 3 || !strings.Contains(out.Stdout, "two clusters") {
			return errors.New(out.String())
		}
		return nil
	})
}
