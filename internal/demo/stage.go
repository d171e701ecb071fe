// Package demo plays real failures on embedded etcd, and repairs them
// with quorate's real commands.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/render"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// patience bounds one scenario, on however slow a machine.
const patience = 5 * time.Minute

// Quorate runs the command line and returns its exit code.
type Quorate func(ctx context.Context, args []string) int

// Scenario is one failure and its repair.
type Scenario struct {
	Name, Summary string

	machines int
	clusters []sandbox.ClusterSpec
	play     func(*stage)
}

// stage is a scenario in progress. After its first failure every method does
// nothing, so that a scenario reads as a plain script.
type stage struct {
	ctx     context.Context //nolint:containedctx // the scenario's lifetime
	screen  *render.Printer
	quorate Quorate
	plane   *sandbox.ControlPlane
	writers []*sandbox.Writer
	err     error
}

// Run plays the scenario, and fails if a command or a check does not turn out as
// it should. It leaves nothing behind.
func (sc Scenario) Run(ctx context.Context, screen *render.Printer, quorate Quorate) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	screen.Textf(0, render.Strong, "=== %s: %s", sc.Name, sc.Summary)

	dir, err := os.MkdirTemp("", "quorate-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	plane, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Machines: sandbox.Machines(sc.machines), Clusters: sc.clusters})
	if err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	defer func() { err = errors.Join(err, plane.Close()) }()

	s := &stage{ctx: ctx, screen: screen, quorate: quorate, plane: plane}
	sc.play(s)
	for _, w := range s.writers {
		w.Stop()
	}
	screen.Blank()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.err
}

// do runs one action of the script.
func (s *stage) do(action func() error) {
	if s.err == nil {
		s.err = action()
	}
}

func (s *stage) say(text string) {
	if s.err == nil {
		s.screen.Blank()
		s.screen.Text(0, render.Strong, text)
	}
}

// check runs a check, and says what it proved.
func (s *stage) check(claim string, check func() error) {
	s.do(func() error {
		if err := check(); err != nil {
			return fmt.Errorf("check failed: %s: %w", claim, err)
		}
		s.screen.Text(0, render.Good, "Checked: "+claim+".")
		return nil
	})
}

// run shows and runs a command, which must end in that exit code.
func (s *stage) run(want int, args ...string) {
	s.do(func() error {
		command := "$ quorate"
		for _, arg := range args {
			command += " " + shell.Quote(arg)
		}
		s.screen.Command(0, command)
		if got := s.quorate(s.ctx, args); got != want {
			return fmt.Errorf("quorate %s exited %d, not %d", args[0], got, want)
		}
		return nil
	})
}

// inventory writes the inventory file, with hooks, and returns its path.
func (s *stage) inventory(present, leaving []string) string {
	path := filepath.Join(s.plane.Dir, "inventory.yaml")
	s.do(func() error {
		hooks, err := s.plane.Hooks()
		if err != nil {
			return err
		}
		return s.plane.WriteInventory(path, sandbox.Inventory{Present: present, Leaving: leaving, Hooks: hooks})
	})
	return path
}

func (s *stage) addMachine(name, zone string) {
	s.do(func() error {
		_, err := s.plane.AddMachine(name, zone)
		return err
	})
}

// startWriting puts every cluster under a steady load.
func (s *stage) startWriting() {
	for _, c := range s.plane.Clusters {
		s.do(func() error {
			w := c.StartWriter(s.ctx, sandbox.WriterOptions{Writers: 2, Interval: 60 * time.Millisecond})
			s.writers = append(s.writers, w)
			return w.WaitForWrites(s.ctx, 1)
		})
	}
}

// checkWrites proves that writes go on, and that none was lost.
func (s *stage) checkWrites() {
	for i, w := range s.writers {
		s.check(s.plane.Clusters[i].Name+" accepts writes, and has every write that it acknowledged", func() error {
			if err := w.WaitForWrites(s.ctx, 10); err != nil {
				return err
			}
			return w.Verify(s.ctx)
		})
	}
}

// checkVoters asks etcd itself, not quorate, who the members are.
func (s *stage) checkVoters(want ...string) {
	for _, c := range s.plane.Clusters {
		s.check(fmt.Sprintf("%s has exactly the voters %s", c.Name, strings.Join(want, ", ")), func() error {
			voters, err := c.Voters(s.ctx)
			if err != nil {
				return err
			}
			members, err := c.Members(s.ctx)
			if err == nil && (!slices.Equal(voters, want) || len(members) != len(want)) {
				err = fmt.Errorf("it has %d members, and the voters %v", len(members), voters)
			}
			return err
		})
	}
}
