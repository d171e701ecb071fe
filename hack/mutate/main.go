// Mutate disables each safety check of mutants.txt in turn, and fails unless a
// test's assertion notices. Run it from the root of the checkout, which it never
// changes.
//
// The tests are built once, through an overlay in which every check has a switch,
// and then run once for each switch.
//
// With -mutant and -o it runs no test, and builds a quorate that lacks those checks.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

//go:embed mutants.txt
var list string

func main() {
	var checks []string
	flag.Func("mutant", "build quorate without this `CHECK`, named as in mutants.txt; may be repeated", func(check string) error {
		checks = append(checks, check)
		return nil
	})
	out := flag.String("o", "", "the `FILE` that -mutant builds")
	flag.Parse()
	if flag.NArg() > 0 || (len(checks) == 0) != (*out == "") {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), checks, *out); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, checks []string, out string) error {
	mutants, err := parseMutants(list)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if len(checks) > 0 {
		return buildMutant(ctx, dir, mutants, checks, out)
	}
	return testMutants(ctx, dir, mutants)
}

// buildMutant builds quorate with these checks switched off for good.
func buildMutant(ctx context.Context, dir string, mutants []mutant, checks []string, out string) error {
	var named []mutant
	for _, check := range checks {
		i := slices.IndexFunc(mutants, func(m mutant) bool { return m.check == check })
		if i < 0 {
			return fmt.Errorf("mutants.txt has no check named %q", check)
		}
		named = append(named, mutants[i])
	}
	sources, err := instrument(".", named, allOn)
	if err != nil {
		return err
	}
	return build(ctx, dir, sources, "build", "-ldflags=-s", "-o", out, "./cmd/quorate")
}

func testMutants(ctx context.Context, dir string, mutants []mutant) error {
	sources, err := instrument(".", mutants, fromEnvironment)
	if err != nil {
		return err
	}
	args := []string{"-c", "-vet=off", "-o", dir}
	for _, s := range stages {
		args = append(args, "./internal/"+s.pkg)
	}
	if err := build(ctx, dir, sources, "test", args...); err != nil {
		return err
	}
	if v, err := runStages(ctx, dir, mutant{}); err != nil {
		return err
	} else if broken := cmp.Or(v.failed, strings.Join(v.crashed, ", ")); broken != "" {
		return fmt.Errorf("%s fails with every check in place", broken)
	}

	var survivors error
	for _, m := range mutants {
		v, err := runStages(ctx, dir, m)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", m, err)
		case v.failed == "" && len(v.crashed) > 0:
			survivors = errors.Join(survivors, fmt.Errorf("%s: no assertion fails, though %s panics or hangs", m, v.crashed[0]))
		case v.failed == "":
			survivors = errors.Join(survivors, fmt.Errorf("%s: no test fails", m))
		}
		fmt.Printf("%-75s %s\n", m.check, cmp.Or(v.failed, "SURVIVED"))
	}
	if survivors == nil {
		fmt.Printf("An assertion fails without each of %d checks.\n", len(mutants))
	}
	return survivors
}

// build runs a go command with these sources, which it keeps in dir, in place of
// the checkout's.
func build(ctx context.Context, dir string, sources map[string]string, command string, args ...string) error {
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
	args = append([]string{command, "-overlay", path}, args...)
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", command, err, out)
	}
	return nil
}
