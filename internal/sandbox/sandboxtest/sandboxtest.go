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
	"os"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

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

// SetProbeTimeout gives every quorate that a package's tests run more time than
// the default, which a live member can miss on a busy machine. It is for TestMain.
func SetProbeTimeout(d time.Duration) {
	if err := os.Setenv("QUORATE_PROBE_TIMEOUT", d.String()); err != nil {
		panic(err)
	}
}

// SteadyLeader is a flag for etcd in a test whose steps depend on who leads. It keeps a
// busy machine from causing an election.
const SteadyLeader = "--election-timeout=3000"

// Launcher runs members as processes of the etcd under test.
func Launcher(t testing.TB) sandbox.Process {
	t.Helper()
	if path := os.Getenv("QUORATE_TEST_ETCD"); path != "" {
		return sandbox.Process{Path: path}
	}
	if self == "" {
		t.Fatal("this package's TestMain must call sandboxtest.Main")
	}
	return OwnEtcd()
}

// OwnEtcd runs members as processes of the test binary. It is for examples, which have no testing.TB.
func OwnEtcd() sandbox.Process {
	// Dozens run at once. Left to themselves they spend a third of the CPU time on
	// waking threads and collecting small heaps.
	return sandbox.Process{Path: self, Env: []string{beEtcd + "=1", "GOMAXPROCS=1", "GOGC=300"}}
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
