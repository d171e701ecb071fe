package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A stage is a run of one package's tests.
type stage struct {
	pkg, run, skip string
	// apart is set for a package that the others' tests do not reach, nor its tests theirs.
	apart bool
}

// covers reports whether the stage can notice a mutant in that package.
func (s stage) covers(pkg string) bool {
	if s.apart {
		return filepath.Base(s.pkg) == pkg
	}
	return !slices.ContainsFunc(stages, func(other stage) bool { return other.apart && other.covers(pkg) })
}

// The quick stages come first.
var stages = []stage{
	{pkg: "planner", run: "TestScenarios"},
	{pkg: "planner", skip: "TestScenarios|TestEvery|TestOrder"},
	{pkg: "membership"},
	{pkg: "reconcile"},
	{pkg: "host", apart: true},
	{pkg: "backup/catalog", apart: true},
	{pkg: "planner", run: "TestEvery|TestOrder"},
}

// verdict is what the tests made of a mutant.
type verdict struct {
	// failed is the first test to fail by an assertion. Only that catches a
	// mutant: a crash shows that the code needs the check, not that a test does.
	failed string
	// crashed are the tests that panicked or hung before it.
	crashed []string
}

// runStages runs the test binaries in dir with a mutant switched on, or none for the zero one.
func runStages(ctx context.Context, dir string, m mutant) (verdict, error) {
	var v verdict
	for _, s := range stages {
		if m.line != 0 && !s.covers(m.pkg) {
			continue
		}
		err := v.gather(s, 5*time.Minute, func(args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, filepath.Join(dir, filepath.Base(s.pkg)+".test"), args...)
			cmd.Dir, cmd.Env = filepath.Join("internal", s.pkg), append(os.Environ(), switchVariable+"="+strconv.Itoa(m.line))
			return cmd
		})
		if err != nil || v.failed != "" {
			return v, err
		}
	}
	return v, nil
}

// gather runs a stage until an assertion fails or every test has had its turn. A
// crash ends the binary, so that is started again without the test that crashed.
func (v *verdict) gather(s stage, timeout time.Duration, command func(args ...string) *exec.Cmd) error {
	skip := s.skip
	for {
		// With one test at a time, it is clear which one crashed.
		out, err := command("-test.v", "-test.failfast", "-test.parallel=1",
			"-test.timeout="+timeout.String(), "-test.run="+s.run, "-test.skip="+skip).CombinedOutput()
		exit, exited := errors.AsType[*exec.ExitError](err)
		if !exited {
			return err
		}
		test, reported := culprit(string(out))
		switch {
		case test == "" || slices.Contains(v.crashed, test):
			return fmt.Errorf("%w, outside any test\n%s", err, out)
		// A Go program that crashes exits 2, but rapid turns a panic into a failure.
		case reported && exit.ExitCode() == 1 && !strings.Contains(string(out), "[rapid] panic"):
			v.failed = test
			return nil
		}
		v.crashed = append(v.crashed, test)
		// The first pattern that fits decides, so a test must precede its subtests.
		skip = strings.TrimSuffix("^"+strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^")+"$|"+skip, "|")
	}
}

var (
	failure = regexp.MustCompile(`(?m)^ *--- FAIL: (\S+)`)
	start   = regexp.MustCompile(`(?m)^=== (?:RUN|CONT) +(\S+)`)
)

// culprit names the innermost test that the output reports as failed or, if there
// is none, the one that was running when it ended.
func culprit(out string) (test string, reported bool) {
	for _, match := range failure.FindAllStringSubmatch(out, -1) {
		if test == "" || strings.HasPrefix(match[1], test+"/") {
			test = match[1]
		}
	}
	if test != "" {
		return test, true
	}
	for _, match := range start.FindAllStringSubmatch(out, -1) {
		test = match[1]
	}
	return test, false
}
