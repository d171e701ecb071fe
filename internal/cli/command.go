package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// splitCommand parts a command's own arguments from the command line after --.
func splitCommand(cmd *cobra.Command, args []string) (own, command []string, err error) {
	dash := cmd.ArgsLenAtDash()
	switch dash {
	case -1:
		return args, nil, nil
	case len(args):
		return nil, nil, errors.New("there is no command after --")
	}
	return args[:dash], args[dash:], nil
}

// runCommand runs the operator's own command, in quorate's environment if env is nil.
func (a *app) runCommand(ctx context.Context, command, env []string) error {
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = env, a.In, a.Out, a.Err
	if a.output == jsonOutput {
		child.Stdout = a.Err
	}
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = 10 * time.Second
	if err := child.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], errors.Join(context.Cause(ctx), err))
	}
	return nil
}
