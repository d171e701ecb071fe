// Package sandboxtest ties package sandbox to package testing.
//
// A package that uses it has
//
//	func TestMain(m *testing.M) { sandboxtest.Main(m) }
//
// and its members then run as real processes with nothing installed: the test
// binary doubles as etcd. QUORATE_TEST_ETCD names another etcd binary to use.
package sandboxtest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// Patience bounds every wait. It is long because tests share busy machines.
const Patience = 90 * time.Second

const beEtcd = "QUORATE_TEST_BE_ETCD"

// self is the test binary, once it is known to double as etcd.
var self string

// Main runs the tests, or etcd if this process was started as a member.
func Main(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

// Init is the first half of [Main], for a TestMain that has more to do.
func Init() {
	if os.Getenv(beEtcd) != "" {
		etcdmain.Main(os.Args)
		os.Exit(0)
	}
	var err error
	if self, err = os.Executable(); err != nil {
		panic(err)
	}
}

// Launcher runs members as processes of the etcd under test.
func Launcher(t testing.TB) sandbox.Process {
	t.Helper()
	if path := os.Getenv("QUORATE_TEST_ETCD"); path != "" {
		return sandbox.Process{Path: path}
	}
	if self == "" {
		t.Fatal("this package's TestMain must call sandboxtest.Main")
	}
	return sandbox.Process{Path: self, Env: []string{beEtcd + "=1"}}
}

// Start starts a control plane that ends with the test, and shows its members'
// logs if that fails. By default it has three machines, a temporary directory
// and [Launcher].
func Start(t testing.TB, opts sandbox.Options) *sandbox.ControlPlane {
	t.Helper()
	cp := New(t, opts)
	Check(t, cp.Bootstrap(Context(t)))
	return cp
}

// New is [Start] without starting any member.
func New(t testing.TB, opts sandbox.Options) *sandbox.ControlPlane {
	t.Helper()
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	if opts.Machines == nil {
		opts.Machines = sandbox.Machines(3)
	}
	if opts.Launcher == nil {
		opts.Launcher = Launcher(t)
	}
	cp, err := sandbox.New(opts)
	Check(t, err)
	t.Cleanup(func() {
		if err := cp.Close(); err != nil {
			t.Errorf("closing the sandbox: %v", err)
		}
		for _, c := range cp.Clusters {
			for _, m := range c.Seats() {
				LogTailOnFailure(t, m.String(), m.LogFile)
			}
		}
	})
	return cp
}

// LogTailOnFailure shows the end of a log file, if the test has failed.
func LogTailOnFailure(t testing.TB, title, path string) {
	t.Helper()
	const maxLines, maxWidth = 12, 320
	if !t.Failed() {
		return
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return // The program never ran.
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), maxWidth)]
	}
	t.Logf("the log of %s ends:\n%s", title, strings.Join(lines, "\n"))
}

// WriteInventory writes an inventory file and returns its path.
func WriteInventory(t testing.TB, cp *sandbox.ControlPlane, inv sandbox.Inventory) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "inventory.yaml")
	Check(t, cp.WriteInventory(path, inv))
	return path
}

// Hooks returns [sandbox.ControlPlane.Hooks].
func Hooks(t testing.TB, cp *sandbox.ControlPlane) sandbox.Hooks {
	t.Helper()
	hooks, err := cp.Hooks()
	Check(t, err)
	return hooks
}

// Context ends with the test or after [Patience].
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until condition returns nil, and ends the test with its last
// error if that takes longer than [Patience].
func Eventually(t testing.TB, what string, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}
