// Mutate disables each safety check of mutants.txt in turn, and fails unless a
// test notices. Run it from the root of the checkout, which it never changes.
//
// The tests are built once, through an overlay in which every check has a switch,
// and then run once for each switch.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

//go:embed mutants.txt
var list string

// A stage is a run of one package's tests. The quick ones come first.
type stage struct{ pkg, selection string }

var stages = []stage{
	{"membership", "-test.skip=TestEvery|TestOrder"},
	{"reconcile", "-test.run=."},
	{"membership", "-test.run=TestEvery|TestOrder"},
}

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	mutants, err := parseMutants(list)
	if err != nil {
		return err
	}
	sources, err := instrument(".", mutants)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := build(ctx, dir, sources); err != nil {
		return err
	}
	if test, err := firstFailure(ctx, dir, 0); err != nil {
		return err
	} else if test != "" {
		return fmt.Errorf("%s fails with every check in place", test)
	}

	var survivors error
	for _, m := range mutants {
		test, err := firstFailure(ctx, dir, m.line)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", m, err)
		case test == "":
			test, survivors = "SURVIVED", errors.Join(survivors, fmt.Errorf("%s: no test fails", m))
		}
		fmt.Printf("%-75s %s\n", m.check, test)
	}
	if survivors == nil {
		fmt.Printf("A test fails without each of %d checks.\n", len(mutants))
	}
	return survivors
}

// build puts the test binaries, made from these sources, in dir.
func build(ctx context.Context, dir string, sources map[string]string) error {
	replace := map[string]string{}
	for path, text := range sources {
		replace[path] = filepath.Join(dir, strconv.Itoa(len(replace))+".go")
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(path, overlay, 0o600); err != nil {
		return err
	}
	args := []string{"test", "-c", "-vet=off", "-overlay", path, "-o", dir}
	for _, pkg := range packages {
		args = append(args, "./internal/"+pkg)
	}
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("building the tests: %w\n%s", err, out)
	}
	return nil
}

// failure matches a test that failed, or a crash on what a check would have kept out.
var failure = regexp.MustCompile(`--- FAIL: (\S+)[^\n]*(?:\n\s*--- FAIL: (\S+))?|(panic): runtime error`)

// firstFailure names the first test to fail with one mutant switched on, if any does.
func firstFailure(ctx context.Context, dir string, mutant int) (string, error) {
	for _, s := range stages {
		cmd := exec.CommandContext(ctx, filepath.Join(dir, s.pkg+".test"), "-test.failfast", "-test.timeout=5m", s.selection)
		cmd.Dir, cmd.Env = filepath.Join("internal", s.pkg), append(os.Environ(), switchVariable+"="+strconv.Itoa(mutant))
		out, err := cmd.CombinedOutput()
		if err == nil {
			continue
		}
		match := failure.FindStringSubmatch(string(out))
		if match == nil {
			return "", fmt.Errorf("%w, and no test failed\n%s", err, out)
		}
		return cmp.Or(match[2], match[1], match[3]), nil
	}
	return "", nil
}
