package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { st.Main(m) }

// buildOutside builds the example as another module would, with no network.
func buildOutside(t *testing.T) (program string) {
	const module = "github.com/quorate-etcd/quorate"
	root, dir := st.Root(t), t.TempDir()
	// The checkout's requirements stand in for go mod tidy, which would download.
	for _, path := range []string{"main.go", filepath.Join(root, "go.mod"), filepath.Join(root, "go.sum")} {
		st.WriteFile(t, filepath.Join(dir, filepath.Base(path)), st.ReadFile(t, path))
	}
	run := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
		return st.Spawn(t, cmd).Wait().Want(t, 0).Stdout
	}
	run("mod", "edit", "-module=example.org/operator", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	run("build", "-ldflags=-s", "-o=scale-down")

	imports := strings.Fields(run("list", "-deps"))
	heavy := regexp.MustCompile(`^(k8s\.io|sigs\.k8s\.io|go\.etcd\.io/(etcd/server|raft|bbolt))/?`)
	if i := slices.IndexFunc(imports, heavy.MatchString); i >= 0 {
		t.Errorf("it imports %s", imports[i])
	}
	if !slices.Contains(imports, module) {
		t.Errorf("it imports only %v", imports)
	}
	return filepath.Join(dir, "scale-down")
}

func TestARetiredMachineGoesBeforeOneThatIsDown(t *testing.T) {
	machines := []quorate.Machine{{Name: "cp-1"}, {Name: "cp-2"}, {Name: "cp-3"}}
	if name := choose(machines, []quorate.Member{{Machine: "cp-1", Health: quorate.Down}, {Machine: "cp-3", Health: quorate.Healthy}}); name != "cp-2" {
		t.Errorf("it chooses %s", name)
	}
}

func TestAnotherModuleScalesDown(t *testing.T) {
	program := buildOutside(t)
	cp := st.Start(t, sandbox.Options{Machines: sandbox.Machines(5), Flags: []string{"--strict-reconfig-check=false"}})
	ctx, etcd := st.Context(t), cp.Main()
	scale := func(destroy string, machines ...string) st.Result {
		args := slices.Concat(etcd.ConnectionFlags(), []string{"-replicas=2", "-destroy=" + destroy})
		for _, name := range machines {
			args = append(args, name+"="+cp.Machine(name).Address)
		}
		return st.Spawn(t, exec.Command(program, args...)).Wait()
	}
	st.Check(t, etcd.MoveLeaderTo(ctx, "cp-5"))
	cp.Kill("cp-2")
	writer := etcd.StartWriter(ctx, sandbox.WriterOptions{})

	// The dead machine goes first. The first run fails to destroy it, and the second goes on from there.
	scale("false", "cp-1", "cp-2", "cp-3", "cp-4", "cp-5").Want(t, 1).WantStderr(t, "remove cp-2 from main", "destroying cp-2")
	st.WantVoters(t, cp, "cp-1", "cp-3", "cp-4", "cp-5")
	scale("true", "cp-1", "cp-2", "cp-3", "cp-4", "cp-5").Want(t, 0).WantStderr(t, "destroyed cp-2", "move the leadership", "destroyed cp-5", "destroyed cp-4")
	st.WantVoters(t, cp, "cp-1", "cp-3")
	writer.Stop()
	st.Check(t, writer.Verify(ctx))

	scale("true", "cp-2", "cp-4", "cp-5").Want(t, 1).WantStderr(t, "no member of main matches any machine")
}
