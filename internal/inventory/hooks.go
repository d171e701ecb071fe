package inventory

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// DefaultHookTimeout bounds one run of a hook.
const DefaultHookTimeout = 2 * time.Minute

// shownOutput is how much of the end of a failed hook's output is reported.
const shownOutput = 4 << 10

// Hooks are the programs that start and stop etcd on a machine.
type Hooks struct {
	// Dir is where they run, and where a relative program is found.
	Dir         string
	Start, Stop []string
	// KeepsData is the promise that neither empties the data directory.
	KeepsData bool
	// Timeout is DefaultHookTimeout if zero.
	Timeout time.Duration
}

// Check fails if a hook's program cannot be run, so that a typo is found before a
// member is added.
func (h Hooks) Check() error {
	for _, action := range []planner.Action{planner.Start, planner.Stop} {
		if args := h.args(action); len(args) > 0 {
			if _, err := exec.LookPath(h.program(args)); err != nil {
				return fmt.Errorf("the inventory's hooks.%s cannot be run: %w", action, err)
			}
		}
	}
	return nil
}

// Announce tells a platform what hooks there are.
func (h Hooks) Announce(p *membership.Platform) {
	p.StartHook, p.StopHook, p.HooksKeepData = len(h.Start) > 0, len(h.Stop) > 0, h.KeepsData
}

func (h Hooks) args(action planner.Action) []string {
	return map[planner.Action][]string{planner.Start: h.Start, planner.Stop: h.Stop}[action]
}

func (h Hooks) program(args []string) string {
	if strings.Contains(args[0], "/") && !strings.HasPrefix(args[0], "/") {
		return h.Dir + "/" + strings.TrimPrefix(args[0], "./")
	}
	return args[0]
}

// Run runs the hook for a Start or Stop step. Its error holds the hook's output.
func (h Hooks) Run(ctx context.Context, step planner.Step) error {
	if h.Timeout == 0 {
		h.Timeout = DefaultHookTimeout
	}
	ctx, cancel := context.WithTimeoutCause(ctx, h.Timeout, fmt.Errorf("it did not return within --hook-timeout (%s)", h.Timeout))
	defer cancel()

	// A file, not a pipe: an etcd that the hook leaves running inherits it, and
	// would hold a pipe open, or die writing to it once quorate has gone.
	output, err := os.CreateTemp("", "quorate-hook-")
	if err != nil {
		return fmt.Errorf("creating a file for the hook's output: %w", err)
	}
	defer output.Close()
	_ = os.Remove(output.Name()) // at worst an empty file stays behind

	args := h.args(step.Action)
	if len(args) == 0 {
		return fmt.Errorf("there is no hook for %q", step.Action)
	}
	cmd := exec.CommandContext(ctx, h.program(args), args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.Dir, output, output
	cmd.Env = Environment(cmd.Environ(), step)
	// In a session of its own the hook is spared the terminal's Ctrl-C, and can be
	// ended together with its children.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	if err = cmd.Run(); err == nil {
		return nil
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("the %s hook failed for %s in %s: %w%s", step.Action, step.Machine.Name, step.Cluster, err, tail(output))
}

// Environment is what a hook runs in: the step's variables, and no password.
func Environment(inherited []string, step planner.Step) []string {
	env := slices.DeleteFunc(inherited, func(entry string) bool {
		return strings.HasPrefix(entry, "ETCDCTL_PASSWORD=") || strings.HasPrefix(entry, "ETCDCTL_USER=")
	})
	var address string
	if len(step.Machine.Addresses) > 0 {
		address = step.Machine.Addresses[0]
	}
	env = append(env, "QUORATE_CLUSTER="+step.Cluster, "QUORATE_MACHINE="+step.Machine.Name,
		"QUORATE_ADDRESS="+address, "QUORATE_ZONE="+step.Machine.Zone)
	if step.Settings != nil {
		for _, s := range step.Settings.List() {
			env = append(env, s.Variable()+"="+s.Value)
		}
	}
	return env
}

func tail(output *os.File) string {
	var text []byte
	if info, err := output.Stat(); err == nil {
		text, _ = io.ReadAll(io.NewSectionReader(output, max(0, info.Size()-shownOutput), shownOutput)) // what can be read is shown
	}
	if trimmed := strings.TrimSpace(string(text)); trimmed != "" {
		return "\nIts output:\n" + trimmed
	}
	return "\nIt printed nothing."
}
