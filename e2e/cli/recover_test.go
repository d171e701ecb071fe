package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// rescueReport is the JSON of snapshot, inspect and recover, as a script reads it.
type rescueReport struct {
	st.Report
	Result struct {
		Snapshots []struct {
			Cluster, Path string
			Revision      int64
		}
		Directories []struct {
			ClusterID, MemberID, Name string
			MostCurrent               bool
			Members                   []struct{ PeerURLs []string }
		}
		Output    struct{ PeerURLs []string }
		Recovered *struct {
			ClusterID string
			Revision  int64
		}
		NextSteps []struct{ Commands []string }
	}
}

func runRescue(t *testing.T, code int, args ...string) (report rescueReport) {
	t.Helper()
	st.Run(t, append([]string{"-o", "json"}, args...)...).Want(t, code).JSON(t, &report)
	return report
}

func TestRecoverAndTheOldMajorityReturns(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-2")
	survivor, parent := p.member("cp-1"), t.TempDir()
	file, out := p.inventory("cp-1", "cp-2", "cp-3"), filepath.Join(parent, "new")
	args := func(more ...string) []string {
		return append([]string{"recover", "--data-dir", survivor.DataDir, "--out", out}, more...)
	}
	_, err := survivor.Client().Put(p.ctx(), "before", "")
	p.must(err)

	runRescue(t, 3, args("--yes")...).Finding(t, "source-running")
	st.Run(t, "inspect", survivor.DataDir).Want(t, 1).WantStderr(t, "etcd is running")
	survivor.Kill()
	_, err = p.member("cp-3").Client().Put(p.ctx(), "after", "")
	p.must(err)
	wantText(t, runRescue(t, 3, args("--yes", "-f", file)...).Finding(t, "quorum-holds").Message, "still has quorum")
	wantText(t, runRescue(t, 3, args("--yes")...).Finding(t, "quorum-holds").Message, "may still have quorum")
	st.Run(t, args("--offline", "--dry-run")...).Want(t, 0, "does not check", "Nothing was changed")

	p.Kill("cp-3")
	st.Run(t, args("--dry-run", "-f", file, briefProbes)...).Want(t, 0, "Still running: cp-2")
	p.Kill("cp-2")
	if alone := st.Run(t, "inspect", survivor.DataDir).Want(t, 0, "only one directory"); strings.Contains(alone.Stdout, "Most current") {
		t.Errorf("one directory was compared: %s", alone)
	}
	dirs := runRescue(t, 0, "inspect", survivor.DataDir, p.member("cp-3").DataDir).Result.Directories
	want(t, "identity", []string{dirs[0].ClusterID, dirs[0].MemberID, dirs[0].Name}, []string{p.Main().ID.String(), survivor.ID().String(), "cp-1"})
	want(t, "most current", []bool{dirs[0].MostCurrent, dirs[1].MostCurrent}, []bool{false, true})
	want(t, "members", len(dirs[0].Members), 3)

	st.Run(t, args()...).Want(t, 1).WantStderr(t, "--yes")
	screen, code := onTerminal(t, 100, nil, "\n", args()...)
	wantText(t, screen, "must stay stopped: cp-2, cp-3", "[y/N]")
	want(t, "exit code", code, 1)
	wantEmptyDir(t, parent)

	recovered := runRescue(t, 0, args("--yes")...).Result
	wantText(t, recovered.NextSteps[0].Commands[0], "--name cp-1", out, survivor.PeerURL)
	runRescue(t, 3, args("--yes")...).Finding(t, "output-exists")
	st.Run(t, "inspect", survivor.DataDir, out).Want(t, 0, "different clusters")
	p.must(survivor.StartFrom(out))
	p.must(survivor.WaitReady(p.ctx()))

	// The old majority dials the survivor's peer URL, and is turned away.
	p.must(p.member("cp-2").Start())
	p.must(p.member("cp-3").Start())
	p.must(p.member("cp-2").WaitReady(p.ctx()))
	p.must(p.member("cp-3").WaitReady(p.ctx()))
	for key, count := range map[string]int64{"before": 1, "after": 0} {
		reply, err := survivor.Client().Get(p.ctx(), key)
		p.must(err)
		want(t, "keys named "+key, reply.Count, count)
		want(t, "revision", reply.Header.Revision, recovered.Recovered.Revision)
	}
	wantText(t, st.RunJSON(t, 2, "status", "-f", file).Finding(t, "foreign-cluster").Message,
		p.Main().ID.String(), recovered.Recovered.ClusterID)
}

func TestSnapshotAndARestartWithoutQuorum(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	survivor, dir := p.member("cp-1"), t.TempDir()
	file, path := p.inventory("cp-1", "cp-2", "cp-3"), filepath.Join(dir, "main.db")
	put, err := survivor.Client().Put(p.ctx(), "key", "value")
	p.must(err)
	p.Kill("cp-2", "cp-3")

	want(t, "revision", runRescue(t, 0, "snapshot", path, "-f", file, briefProbes).Result.Snapshots[0].Revision, put.Header.Revision)
	info, err := os.Stat(path)
	p.must(err)
	want(t, "mode", info.Mode(), 0o600)

	// Restarted, the survivor accepts connections and answers no gRPC.
	survivor.Kill()
	p.must(survivor.Start())
	var report st.Report
	st.Eventually(t, "status to recognise the survivor", func() error {
		result := st.Run(t, "status", "-f", file, "-o", "json", briefProbes)
		if result.Code != 4 || !strings.Contains(result.Stdout, "Left: cp-1") {
			return fmt.Errorf("%s", result)
		}
		result.JSON(t, &report)
		return nil
	})
	finding := report.Finding(t, "no-quorum")
	wantText(t, finding.Message, "restart without quorum")
	if !strings.HasPrefix(finding.Remedy, "Bring back one of cp-2, cp-3") || len(finding.Commands) != 1 {
		t.Fatalf("the remedy is %q", finding.Remedy)
	}
	empty := t.TempDir()
	st.Run(t, "snapshot", filepath.Join(empty, "main.db"), "-f", file, briefProbes).Want(t, 1).WantStderr(t, "data directory")
	wantEmptyDir(t, empty)

	p.must(survivor.Wipe())
	out := filepath.Join(dir, "new")
	st.Run(t, "recover", "--snapshot", path, "--out", out, "--yes").Want(t, 1).WantStderr(t, "Pass --name")
	st.Run(t, "recover", "--snapshot", path, "--out", out, "--yes", "--name", "cp-1").Want(t, 0, "lost members had are gone")
	p.must(survivor.StartFrom(out))
	p.must(survivor.WaitReady(p.ctx()))
	reply, err := survivor.Client().Get(p.ctx(), "key")
	p.must(err)
	want(t, "keys", reply.Count, 1)
}

func TestSnapshotBeforeARemoval(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(2), Clusters: twoClusters})
	p.lead("cp-1")
	file, dir := p.inventory("cp-1"), filepath.Join(t.TempDir(), "snapshots")

	st.Run(t, "snapshot", dir, "-f", file).Want(t, 1).WantStderr(t, "--cluster")
	runRescue(t, 3, "snapshot", file, "-f", file, "--cluster", "events").Finding(t, "output-exists")
	st.Run(t, "apply", "--yes", "-f", file, "--snapshot-dir", "").Want(t, 1).WantStderr(t, "empty")
	st.Run(t, "apply", "--dry-run", "-f", file, "--snapshot-dir", dir).Want(t, 0)
	wantEmptyDir(t, dir)
	st.Run(t, "remove", "cp-2", "--yes", "-f", file, "--snapshot-dir", file).Want(t, 1).WantStderr(t, "No voter was removed")
	st.NewShell(t).Run("quorate remove cp-2 --yes --snapshot-dir s3://bucket/etcd -f "+file).Want(t, 1).WantStderr(t, "not a local path")
	p.wantMembers(0, "cp-1", "cp-2")

	var clusters []string
	for _, saved := range runRescue(t, 0, "apply", "--yes", "-f", file, "--snapshot-dir", dir).Result.Snapshots {
		clusters = append(clusters, saved.Cluster)
		// Each still lists the member that went.
		st.Run(t, "recover", "--snapshot", saved.Path, "--out", filepath.Join(dir, "new"), "--offline", "--dry-run",
			"--name", "x", "--peer-url", "http://127.0.0.1:2380").Want(t, 0, "cp-2")
	}
	want(t, "clusters saved", slices.Sorted(slices.Values(clusters)), []string{"events", "main"})
	p.wantMembers(0, "cp-1")
}

func TestSnapshotDestinations(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(1), Clusters: twoClusters})
	shell, file := st.NewShell(t), p.inventory("cp-1")
	wantFiles := func(pattern string, count int) {
		t.Helper()
		found, _ := filepath.Glob(filepath.Join(shell.Dir, pattern))
		want(t, pattern, len(found), count)
	}

	shell.Run("quorate snapshot backups/ -f "+file).Want(t, 0)
	shell.Run("quorate snapshot backups --cluster events -f "+file).Want(t, 0)
	wantFiles("backups/main-*.db", 1)
	wantFiles("backups/events-*.db", 2)
	shell.Run("quorate snapshot save at-10:30.db --cluster main -f "+file).Want(t, 0, "Saved and verified at-10:30.db")
	wantFiles("*", 2)

	shell.Run("gzip at-10:30.db && quorate inspect at-10:30.db.gz").Want(t, 0, "Its checksum is correct", "cp-1")
	shell.Run("quorate recover --snapshot at-10:30.db.gz --out new --offline --yes").Want(t, 0, "Recovered into")
	survivor := p.member("cp-1")
	p.must(survivor.StartFrom(filepath.Join(shell.Dir, "new")))
	p.must(survivor.WaitReady(p.ctx()))
}

func TestRecoverAtTheInventorysAddress(t *testing.T) {
	p := lax(t, machines(1))
	p.needAddresses()
	p.add("cp-2", "b")
	survivor, out := p.member("cp-1"), filepath.Join(t.TempDir(), "new")
	survivor.Stop()
	from, to := p.Machine("cp-1").Address, p.Machine("cp-2").Address
	moved := strings.ReplaceAll(st.ReadFile(t, p.inventory("cp-1")), from, to)
	args := []string{"recover", "--data-dir", survivor.DataDir, "--out", out, "--yes", "-f", st.WriteFile(t, filepath.Join(t.TempDir(), "moved.yaml"), moved)}

	want(t, "--peer-url", runRescue(t, 0, append(args, "--dry-run", "--peer-url", survivor.PeerURL)...).Result.Output.PeerURLs, []string{survivor.PeerURL})
	runRescue(t, 0, args...)
	want(t, "peer URLs", runRescue(t, 0, "inspect", out).Result.Directories[0].Members[0].PeerURLs, []string{strings.Replace(survivor.PeerURL, from, to, 1)})
}

func TestRecoveryStepsWorkUnderRoot(t *testing.T) {
	for name, host := range map[string]struct{ dataDir, file, text string }{
		"debian": {"var/lib/etcd/default", "lib/systemd/system/etcd.service",
			"[Service]\nEnvironment=ETCD_DATA_DIR=/var/lib/etcd/default\nEnvironmentFile=-/etc/default/%p\nExecStart=/usr/bin/etcd $DAEMON_ARGS\n"},
		"kubeadm": {"srv/etcd", "etc/kubernetes/etcd.yaml", "kind: Pod\nspec: {containers: [{name: etcd, command: [etcd, --data-dir=/srv/etcd]}]}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := lax(t, machines(1))
			survivor, root := p.member("cp-1"), filepath.Join(t.TempDir(), "the host")
			survivor.Stop()
			dataDir := filepath.Join(root, host.dataDir)
			for _, dir := range []string{filepath.Dir(host.dataDir), filepath.Dir(host.file), "etc/default", "etc/kubernetes/manifests"} {
				p.must(os.MkdirAll(filepath.Join(root, dir), 0o700))
			}
			st.WriteFile(t, filepath.Join(root, host.file), host.text)
			p.must(os.Rename(survivor.DataDir, dataDir))

			result := runRescue(t, 0, "recover", "--root", root, "--data-dir", dataDir, "--out", filepath.Join(root, "new"), "--yes").Result
			for _, step := range result.NextSteps {
				all := strings.Join(step.Commands, " && ")
				if all == "" || strings.HasPrefix(all, "quorate status") {
					continue
				}
				for _, command := range step.Commands {
					wantText(t, command, root) // before it is run, since it must not touch this machine
				}
				p.paste(step.Commands)
			}
			p.must(survivor.StartFrom(dataDir))
			p.must(survivor.WaitReady(p.ctx()))
			reply, err := survivor.Client().Get(p.ctx(), "key")
			p.must(err)
			want(t, "revision", reply.Header.Revision, result.Recovered.Revision)
		})
	}
}

func TestRecoverBadInput(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	out, text := filepath.Join(t.TempDir(), "new"), filepath.Join(t.TempDir(), "notes.txt")
	st.WriteFile(t, text, "not etcd")
	for _, tc := range []struct {
		code int
		want string
		args []string
	}{
		{1, "either --data-dir or --snapshot", []string{"recover", "--out", out}},
		{1, "needs --out", []string{"recover", "--data-dir", dir}},
		{1, "--name is empty", []string{"recover", "--data-dir", dir, "--out", out, "--name="}},
		{1, "no etcd data", []string{"recover", "--data-dir", dir, "--out", out}},
		{1, "is a file", []string{"recover", "--data-dir", text, "--out", out}},
		{1, "is not a file", []string{"recover", "--snapshot", dir, "--out", out}},
		{3, "is damaged", []string{"recover", "--snapshot", text, "--out", out}},
		{1, "no etcd data", []string{"inspect", dir}},
		{1, "once for each", []string{"inspect", dir, dir, "--wal-dir", dir}},
		{1, "is damaged", []string{"inspect", text}},
		{1, "Copy it to this machine", []string{"inspect", "gs://bucket/x.db"}},
		{1, "Copy it to this machine", []string{"recover", "--snapshot", "https://192.0.2.1/x.db", "--out", out}},
		{1, "pause the Cluster", []string{"recover", "--platform", "cluster-api", "--data-dir", dir, "--out", out}},
		{1, "standard output", []string{"snapshot", "-"}},
		{1, "quorate backup save", []string{"snapshot", "s3://bucket/x.db"}},
		{1, "not a local path", []string{"snapshot", "save", "backup@192.0.2.9:x.db"}},
		{1, "Leave out file://", []string{"snapshot", "file://" + out}},
		{1, "$HOME", []string{"snapshot", "~/x.db"}},
		{1, "needs a file", []string{"snapshot", "save"}},
		{1, "one file or directory", []string{"snapshot", out, out}},
		{1, "quorate inspect FILE", []string{"snapshot", "status"}},
		{1, "quorate recover --snapshot x.db --out DIR", []string{"snapshot", "restore", "x.db", "--data-dir", out}},
	} {
		wantText(t, runRescue(t, tc.code, tc.args...).Error, tc.want)
	}
	wantEmptyDir(t, dir)
	wantEmptyDir(t, filepath.Dir(out))
}
