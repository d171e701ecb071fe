package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/render"
)

// terminal returns standard input, if a person can answer there.
func (a *app) terminal() (*os.File, bool) {
	file, ok := a.In.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// stdin returns standard input, for reading any of paths that is "-". A command
// that was pasted without its pipe would seem to hang, so a person is told.
func (a *app) stdin(paths ...string) io.Reader {
	if _, typing := a.terminal(); typing && slices.Contains(paths, document.Stdin) {
		a.log.Text(0, render.Warn, "Reading the file from the terminal. Paste it and press Ctrl-D. Or press Ctrl-C, and pipe it in.")
	}
	return a.In
}

// errDeclined ends a command whose question was answered with no. A person sees no
// error, but a script must not go on as if the change was made.
var errDeclined = errors.New("not confirmed. Nothing was changed")

// confirm asks until the answer is yes or no.
func (a *app) confirm(ctx context.Context, question string) error {
	in, ok := a.terminal()
	if !ok {
		return errors.New("there is no terminal to ask for confirmation. Pass --yes to continue, or --dry-run to see only the plan. Nothing was changed")
	}
	lines := bufio.NewReader(in)
	for {
		answer, err := a.prompt(ctx, question+" [y/N] ", func() (string, error) { return lines.ReadString('\n') })
		if ctx.Err() != nil {
			a.report.Outcome = advice.Waiting
			return fmt.Errorf("%w. Nothing was changed", context.Cause(ctx))
		}
		if err != nil {
			a.log.Blank() // Ctrl-D leaves the cursor after the question
			return errDeclined
		}
		switch strings.ToLower(strings.TrimSpace(answer)) {
		case "y", "yes":
			return nil
		case "", "n", "no":
			return errDeclined
		}
		a.log.Text(0, render.Plain, "Please answer y or n.")
	}
}

// pause waits for Enter, if a person is both reading and typing.
func (a *app) pause(ctx context.Context, text string) error {
	in, typing := a.terminal()
	if out, ok := a.Out.(*os.File); !typing || !ok || !term.IsTerminal(int(out.Fd())) {
		return nil
	}
	_, _ = a.prompt(ctx, text, func() (string, error) { return bufio.NewReader(in).ReadString('\n') }) // Ctrl-D will do too
	a.log.Blank()
	if ctx.Err() != nil {
		a.report.Outcome = advice.Waiting
	}
	return context.Cause(ctx)
}

func (a *app) askPassword(ctx context.Context, user string) (string, error) {
	in, ok := a.terminal()
	if !ok {
		return "", fmt.Errorf("user %q has no password, and there is no terminal to ask for it. Set ETCDCTL_PASSWORD", user)
	}
	fd := int(in.Fd())
	if state, err := term.GetState(fd); err == nil {
		defer func() { _ = term.Restore(fd, state) }() // an interrupt would leave echo off
	}
	return a.prompt(ctx, "Password: ", func() (string, error) {
		password, err := term.ReadPassword(fd)
		fmt.Fprintln(a.Err)
		return string(password), err
	})
}

// prompt reads an answer, or gives up when ctx ends.
func (a *app) prompt(ctx context.Context, text string, read func() (string, error)) (string, error) {
	fmt.Fprint(a.Err, text)
	type reply struct {
		text string
		err  error
	}
	replies := make(chan reply, 1)
	go func() {
		text, err := read()
		replies <- reply{text, err}
	}()
	select {
	case r := <-replies:
		return r.text, r.err
	case <-ctx.Done():
		fmt.Fprintln(a.Err)
		return "", context.Cause(ctx)
	}
}
