// Package cli_test runs the quorate binary against etcd processes that can be
// killed and frozen. It needs only Go.
package cli_test

import (
	"context"
	"flag"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/cli"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	if steps, err := strconv.Atoi(os.Getenv(dieAfterStep)); err == nil {
		env := cli.OSEnv()
		env.Err = &assassin{steps: steps}
		os.Exit(cli.Main(context.Background(), env, os.Args[1:]))
	}
	// These tests mostly wait for etcd's timers, so more run at once than there
	// are cores. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	// That many at once can keep a healthy member from answering within 2 s. A
	// test that has to wait for a silent member asks for less.
	st.SetProbeTimeout(15 * time.Second)
	st.Main(m)
}

// dieAfterStep makes the test binary be quorate, and be killed the moment that it
// has taken that many steps. No signal from outside could be timed that well.
const dieAfterStep = "QUORATE_TEST_DIE_AFTER_STEP"

type assassin struct {
	steps int
	hook  bool
}

func (a *assassin) Write(line []byte) (int, error) {
	switch text := strings.TrimSpace(string(line)); {
	case strings.HasPrefix(text, "->"):
		a.hook = strings.HasPrefix(text, "-> stop") && os.Args[1] == "apply" // every run repeats these
	case text == "done" && !a.hook && a.steps > 1:
		a.steps--
	case text == "done" && !a.hook:
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return os.Stderr.Write(line)
}
