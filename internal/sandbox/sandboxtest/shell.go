package sandboxtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// Shell runs command lines as somebody at a terminal would, who answers yes to
// every question. It finds quorate, its stand-ins, and then the host's programs.
type Shell struct {
	// Dir is the working directory. It starts empty.
	Dir string

	t        testing.TB
	bin      string
	env, via []string
}

// NewShell returns a shell that runs on this host, in [Environ].
func NewShell(t testing.TB) Shell {
	t.Helper()
	s := Shell{Dir: t.TempDir(), t: t, bin: t.TempDir()}
	s.env = Environ(t, "PATH="+s.bin+":"+os.Getenv("PATH"))
	Check(t, os.Symlink(Quorate(t), filepath.Join(s.bin, "quorate")))
	return s
}

// With returns the same shell with more KEY=value pairs in its environment.
func (s Shell) With(env ...string) Shell {
	s.env = slices.Concat(s.env, env)
	return s
}

// Via returns the same shell, started by a command such as nsenter.
func (s Shell) Via(command ...string) Shell {
	s.via = command
	return s
}

// Provide puts real programs, each a [Tool], on the path.
func (s Shell) Provide(tools ...string) {
	s.t.Helper()
	for _, name := range tools {
		Check(s.t, os.Symlink(Tool(s.t, name), filepath.Join(s.bin, name)))
	}
}

// StandIn puts a script on the path, in place of a program that cannot run here.
func (s Shell) StandIn(name, script string) {
	s.t.Helper()
	// Written by a child: a file that this process has open for writing can be
	// inherited by a parallel test's fork, and is then too busy to execute.
	write := exec.Command("sh", "-c", `rm -f "$0" && cat >"$0" && chmod +x "$0"`, filepath.Join(s.bin, name))
	write.Stdin = strings.NewReader("#!/bin/sh\nset -e\n" + script + "\n")
	Check(s.t, write.Run())
}

// Link makes a file or directory appear under that name in the working directory.
func (s Shell) Link(name, target string) {
	s.t.Helper()
	target, err := filepath.Abs(target)
	Check(s.t, err)
	path := filepath.Join(s.Dir, name)
	Check(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(s.t, os.Symlink(target, path))
}

// LinkClientCert links a pair into a folder of the working directory, under the
// names that the docs use: ca.crt, client.crt and client.key.
func (s Shell) LinkClientCert(dir string, pair sandbox.KeyPair) {
	s.t.Helper()
	s.Link(filepath.Join(dir, "ca.crt"), pair.CAFile)
	s.Link(filepath.Join(dir, "client.crt"), pair.CertFile)
	s.Link(filepath.Join(dir, "client.key"), pair.KeyFile)
}

// Run runs a script to its end, or to the first command that fails.
func (s Shell) Run(script string) Result {
	s.t.Helper()
	return s.spawn(script).Wait()
}

// Start starts one command, in the shell's place so that signals reach it.
func (s Shell) Start(command string) *Program {
	s.t.Helper()
	return s.spawn("exec " + command)
}

func (s Shell) spawn(script string) *Program {
	s.t.Helper()
	const mostQuestions = 16
	keyboard, terminal, err := pty.Open()
	Check(s.t, err)
	defer terminal.Close()
	s.t.Cleanup(func() { _ = keyboard.Close() })
	_, err = keyboard.WriteString(strings.Repeat("yes\n", mostQuestions))
	Check(s.t, err)

	// Entering a mount namespace resets the working directory.
	args := slices.Concat(s.via, []string{"sh", "-ec", "cd \"$0\"\n" + script, s.Dir})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Env = terminal, s.env
	return Spawn(s.t, cmd)
}
