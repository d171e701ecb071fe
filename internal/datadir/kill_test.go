package datadir

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// victimEnv turns the test binary into a recovery of the directory it names.
const victimEnv = "QUORATE_TEST_VICTIM"

func beVictim(source string) {
	ctx := context.Background()
	s, err := OpenDirectory(ctx, source, "")
	if err != nil {
		panic(err)
	}
	p, err := s.Plan(ctx, Options{Out: source + "-new", Bump: 1})
	if err == nil {
		_, err = p.Run(ctx, func(stage string) { fmt.Println(stage) })
	}
	if err != nil {
		panic(err)
	}
	os.Exit(0)
}

func TestKilledAtAnyPoint(t *testing.T) {
	const keys, stages = 300, 4
	dir := stage(t, "3.6.0", puts(keys, strings.Repeat("v", 4<<10)))
	out, before := dir+"-new", fingerprint(t, dir)
	victim := func(lines int, then time.Duration) {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), victimEnv+"="+dir), os.Stderr
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		for progress := bufio.NewScanner(stdout); lines > 0 && progress.Scan(); {
			lines--
		}
		time.Sleep(then) // chooses the moment; any moment must do
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
			t.Fatal("the recovery failed")
		}
	}
	for lines := 1; lines <= stages; lines++ {
		for _, delay := range []time.Duration{0, time.Millisecond, 4 * time.Millisecond, 15 * time.Millisecond} {
			victim(lines, delay)
			if fingerprint(t, dir) != before {
				t.Fatal("the source was modified")
			}
			if _, err := os.Stat(out); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			open(t, out).Close()
			if got := len(contents(t, out)); got != keys {
				t.Fatalf("killed %v into stage %d, the output has %d of %d keys", delay, lines, got, keys)
			}
			must(t, os.RemoveAll(out))
		}
	}
	// A run that is left alone reclaims what a killed one left.
	must(t, os.MkdirAll(filepath.Join(workspaceDir(out), "output", "member"), 0o700))
	victim(stages+1, 0)
	if left, _ := os.ReadDir(filepath.Dir(dir)); len(left) != 2 || len(contents(t, out)) != keys {
		t.Errorf("want the source and the output alone, got %v", left)
	}
}

func TestRunLeavesNothingWhenItFails(t *testing.T) {
	s := open(t, stage(t, "3.6.0", puts(3, "")))
	for name, tc := range map[string]struct {
		meddle func(p *Plan, cancel func())
		want   error
		left   int
	}{
		"cancelled":          {func(_ *Plan, cancel func()) { cancel() }, context.Canceled, 0},
		"the output appears": {func(p *Plan, _ func()) { must(t, os.MkdirAll(p.Out, 0o700)) }, ErrExists, 1},
	} {
		p := plan(t, s)
		ctx, cancel := context.WithCancel(t.Context())
		_, err := p.Run(ctx, func(string) { tc.meddle(p, cancel) })
		cancel()
		if left, _ := os.ReadDir(filepath.Dir(p.Out)); !errors.Is(err, tc.want) || len(left) != tc.left {
			t.Errorf("%s: got %v, leaving %v", name, err, left)
		}
	}
}

func TestOneRunToAnOutput(t *testing.T) {
	p := plan(t, open(t, stage(t, "3.6.0", puts(3, ""))))
	_, err := p.Run(t.Context(), func(string) {
		_, err := p.Run(t.Context(), func(string) {})
		wantError(t, err, nil, "another run")
	})
	must(t, err)
}
